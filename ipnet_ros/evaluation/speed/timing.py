"""The stopwatch, and the figures of time and memory that every speed table has."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Rows = list[dict[str, Any]]


class Stopwatch:
    """Adds up the seconds that each step takes within a frame."""

    def __init__(self) -> None:
        self._frame: dict[str, float] = defaultdict(float)

    def timed(self, step: str, function: Callable[..., Any]) -> Callable[..., Any]:
        """Wraps `function`, so that its calls count towards `step`."""

        def call(*arguments: Any) -> Any:
            started = time.perf_counter()
            result = function(*arguments)
            self._frame[step] += time.perf_counter() - started
            return result

        return call

    def end_frame(self, times: dict[str, list[float]]) -> None:
        """Appends the total of each step that ran to its list in `times`, and starts afresh."""
        for step, seconds in self._frame.items():
            times[step].append(seconds)
        self._frame.clear()


def percentiles_ms(seconds: Sequence[float]) -> dict[str, float]:
    median, worst = (1000 * np.percentile(seconds, [50, 99])).tolist()
    return {"median_ms": median, "p99_ms": worst}


def peak_memory_mb(process: int | str = "self") -> float | None:
    """A process's peak resident memory, or None without Linux's /proc.

    `getrusage` would count the memory that the parent had when it forked.
    """
    status = Path(f"/proc/{process}/status")
    for line in status.read_text().splitlines() if status.exists() else []:
        if line.startswith("VmHWM"):
            return int(line.split()[1]) * 1024 / 1e6
    return None
