"""What a training run is told."""

import fcntl
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ipnet_ros.errors import OptionError

PATHS = ("root", "ho3d_root", "mano_path")


@dataclass(frozen=True)
class Recipe:
    """All that decides what a run learns. It is kept in the checkpoint, so a resumed run goes on as it began."""

    network: str = "ipnet"
    config: dict[str, Any] = field(default_factory=dict)
    batch_size: int = 64
    rate: float = 0.008
    weight_decay: float = 0.05
    optimiser: str = "muon"
    paper_loss: bool = False
    warmup_steps: int = 100
    decay: bool = False  # the rate falls linearly to zero over the run's budget
    seed: int = 0  # of the initial weights; a sample is decided by its index alone
    drop_at: float = 1.0  # the share of the run's budget from which the rate is a tenth
    backbone_rate_share: float = 1.0
    dataset: str = ""  # without one, samples are simulated
    setup: str = ""
    # Where the data are; these alone may change when a run is resumed.
    root: str = ""
    ho3d_root: str = ""
    mano_path: str = ""

    def __post_init__(self) -> None:
        _require(
            self.optimiser in ("muon", "adamw"),
            f"unknown optimiser {self.optimiser!r}; choose from muon, adamw",
        )
        _require(
            self.batch_size >= 2,
            f"batch norm needs a batch size of 2 or more, not {self.batch_size}",
        )
        _require(0 < self.rate < 1, f"the rate must be between 0 and 1, not {self.rate}")
        _require(
            0 <= self.weight_decay < 1,
            f"the weight decay must be from 0 to 1, not {self.weight_decay}",
        )
        _require(
            bool(self.root) or not self.dataset, "--dataset needs --root, the folder that holds it"
        )
        has_paths = bool(self.root or self.setup or self.mano_path)
        _require(
            bool(self.dataset) or not has_paths, "--root, --setup and --mano-path need --dataset"
        )
        _require(
            self.dataset == "h2o3d" or not self.ho3d_root, "--ho3d-root goes with --dataset h2o3d"
        )
        _require(
            self.network == "ipnet" or not self.mano_path, "only IPNet holds MANO; drop --mano-path"
        )


@dataclass(frozen=True)
class Budget:
    """The run ends at whichever comes first. All count from its start, over all its sittings."""

    samples: int | None = None
    minutes: float | None = None
    epochs: float | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.samples, self.minutes, self.epochs) if limit is not None]
        _require(bool(limits), "say when to stop: --samples, --minutes or both")
        _require(
            all(0 < limit < math.inf for limit in limits),
            "--samples, --minutes and --epochs must be above 0",
        )

    def in_samples(self, frames: int) -> "Budget":
        """With its epochs, of so many frames each, counted as samples."""
        if self.epochs is None:
            return self
        _require(
            frames > 0,
            "simulated samples never repeat, so they have no epochs; use --samples or --minutes",
        )
        samples = math.ceil(self.epochs * frames)
        return replace(self, samples=min(samples, self.samples or samples), epochs=None)

    def spent(self, samples: int, seconds: float) -> float:
        """From 0 to 1."""
        return min(
            1.0,
            max(samples / (self.samples or math.inf), seconds / 60 / (self.minutes or math.inf)),
        )


@dataclass(frozen=True)
class Machine:
    """How a sitting runs; this may change when a run is resumed."""

    device: str = "auto"
    threads: int | None = None
    workers: int = 0
    validation_samples: int = 1024
    pool: int = 0  # samples kept for reuse; with 0 each is used once
    compiled: bool = False

    def __post_init__(self) -> None:
        _require(
            self.threads is None or self.threads >= 1,
            f"--threads must be 1 or more, not {self.threads}",
        )
        _require(self.workers >= 0, f"--workers must be 0 or more, not {self.workers}")
        _require(self.pool >= 0, f"--pool must be 0 or more, not {self.pool}")
        _require(self.validation_samples >= 0, "--validation-samples must be 0 or more")


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def log(self) -> Path:
        return self.path / "log.jsonl"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    def remove_earlier_run(self) -> None:
        """Delete what an earlier run wrote, so that none of it can pass for the next run's."""
        plots = self.tensorboard.glob("events.out.tfevents.*")
        for path in (self.weights, self.log, *plots, self.checkpoint):
            path.unlink(missing_ok=True)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Two trainers in one folder would overwrite each other's checkpoints."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise OptionError(f"another process is training in {self.path}") from None
            yield


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise OptionError(complaint)
