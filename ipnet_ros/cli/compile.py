"""`ipnet compile`: fills numba's cache when installing, so that the first start is quick.

Installers run it as `python -m ipnet_ros.cli.compile`.
"""

import os
import signal
import struct
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from multiprocessing import get_context
from multiprocessing.sharedctypes import Synchronized
from typing import Any

from ipnet_ros.cli.options import ExitStatus, progress_bar, say
from ipnet_ros.errors import Error
from ipnet_ros.offline_cores import check_onnxruntime_starts

_REDRAW_S = 0.2


def _run_tracker() -> None:
    from ipnet_ros.camera.rvl import decode_rvl
    from ipnet_ros.tracking.tracker import HandTracker

    HandTracker(device="cpu")  # Its constructor runs each of its loops.
    one_empty_pixel = struct.pack("<III", 1, 1, 0x1000_0000)
    decode_rvl(one_empty_pixel)


def _run_simulator() -> None:
    from ipnet_ros.simulation.sequence import Sequence

    Sequence(script="gestures").frame(0)


def _run_object_tracker() -> None:
    from ipnet_ros.objects.tracker import ObjectTracker

    ObjectTracker("mug")


def _run_painter() -> None:
    import numpy as np

    from ipnet_ros.outputs.mesh_painting import paint_mesh

    image, triangle = np.zeros((2, 2, 3), np.uint8), np.array([[0, 1, 2]], np.int64)
    paint_mesh(image, np.eye(3, 2), np.eye(3), triangle, np.ones(3))


# numba compiles one loop at a time, so each of these gets a process. The longest come first.
PARTS = (_run_tracker, _run_simulator, _run_object_tracker, _run_painter)


def compile_loops() -> None:
    """Compile the tracker and the simulator now, and not when they first start."""
    check_onnxruntime_starts()
    started = time.monotonic()
    say("Compiling for this computer, which can take a minute.")
    count = run_in_parallel(PARTS)
    seconds = time.monotonic() - started
    say(f"Compiled {count} loops in {seconds:.0f} s." if count else "All was compiled already.")


def run_in_parallel(parts: Sequence[Callable[[], None]]) -> int:
    """Runs the parts in processes of their own, and returns how many loops they compiled."""
    context = get_context("spawn")
    saved = context.Value("i", 0)
    workers = min(len(parts), os.cpu_count() or 1)
    with (
        ProcessPoolExecutor(workers, context, _prepare_worker, (saved,)) as pool,
        progress_bar("Compiling", len(parts)) as advance,
    ):
        running = {pool.submit(_run_part, part) for part in parts}
        while running:
            finished, running = wait(running, _REDRAW_S, FIRST_COMPLETED)
            for future in finished:
                try:
                    future.result()
                except BrokenProcessPool as error:
                    raise Error("a compiling process was killed; is memory short?") from error
            advance(len(finished), f"{saved.get_obj().value} loops")
    return saved.get_obj().value


def _prepare_worker(saved: Synchronized) -> None:
    """Makes the workers take turns at writing to the cache, and count what they write.

    numba does not lock a loop's index, so two variants saved at once could get the same file.
    """
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    from numba.core.caching import FunctionCache

    save = FunctionCache.save_overload

    def save_in_turn(*arguments: Any) -> None:
        with saved.get_lock():
            save(*arguments)
            saved.value += 1

    FunctionCache.save_overload = save_in_turn  # type: ignore[method-assign, assignment]


def _run_part(part: Callable[[], None]) -> None:
    from ipnet_ros.compiled import is_cache_temporary

    part()
    if is_cache_temporary():
        raise Error(
            "the compiled code cannot be kept, as neither the package's folder nor ~/.cache can be "
            "written to; run this as the user who installed it, or set NUMBA_CACHE_DIR"
        )


if __name__ == "__main__":
    try:
        compile_loops()
    except Error as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(ExitStatus.INTERRUPTED)
