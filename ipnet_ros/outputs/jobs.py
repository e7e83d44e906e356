"""Runs one job for each recording, on this machine's cores or on a Dask cluster.

Both are a `concurrent.futures.Executor`, and on both a job that fails or kills its worker leaves
the others running.
"""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, TypeVar

from ipnet_ros.errors import Error, OptionError
from ipnet_ros.extras import needs_extra

Job = TypeVar("Job", bound=Callable[[], Any])

_MOST_DEFAULT_JOBS = 8  # Each has a tracker, and perhaps LeRobot, in memory.
_CONNECT_TIMEOUT_S = 10
_WORKER_DIED = "its worker was killed or crashed"
# Jobs share out the cores, so their libraries must not each start a thread on every one.
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


@dataclass(frozen=True)
class Failure:
    reason: str


@contextmanager
def open_executor(jobs: int | None, scheduler: str | None) -> Iterator[Executor]:
    """Yields `jobs` local processes or, given its scheduler's address, a Dask cluster."""
    if scheduler and jobs:
        raise OptionError("give --jobs for this machine or --scheduler for a cluster, not both")
    if scheduler:
        with needs_extra("cluster", "--scheduler"):
            from distributed import Client
        try:
            client = Client(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OptionError(f"there is no Dask scheduler at {scheduler}: {error}") from error
        with client:
            yield client.get_executor(pure=False)
    else:
        executor = LocalExecutor(jobs or min(_usable_cores(), _MOST_DEFAULT_JOBS))
        try:
            yield executor
        except BaseException:
            executor.shutdown(cancel_futures=True)
            raise
        executor.shutdown()


def run_jobs(executor: Executor, jobs: Iterable[Job]) -> Iterator[tuple[Job, Any]]:
    """Calls each job, and yields it as it ends, with what it returned or with a `Failure`."""
    futures = {executor.submit(_attempt, job): job for job in jobs}
    for future in as_completed(futures):
        try:
            outcome = future.result()
        except Exception as error:
            # Dask gives up on a job once it has been on several workers that died.
            has_died = type(error).__name__ in ("KilledWorker", "ChildProcessError")
            outcome = _failure(Error(_WORKER_DIED) if has_died else error)
        yield futures[future], outcome


class LocalExecutor(Executor):
    """Worker processes that are replaced one by one.

    In a `ProcessPoolExecutor`, one worker's death fails every job. Here each worker has a thread
    that hands it one job at a time.
    """

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)
        self._workers: dict[int, _Worker] = {}  # by thread
        self._lock = threading.Lock()
        self._is_cancelled = False
        for name in _THREAD_LIMITS:
            os.environ.setdefault(name, "1")

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        return self._threads.submit(self._run, function, args, kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """`cancel_futures` also ends the jobs that are running. Without it, they are waited for."""
        if cancel_futures:
            self._threads.shutdown(wait=False, cancel_futures=True)
            with self._lock:
                self._is_cancelled = True
                for worker in self._workers.values():
                    worker.process.kill()
        self._threads.shutdown()
        for worker in self._workers.values():
            worker.pipe.close()
        for worker in self._workers.values():
            worker.process.join()

    def _run(self, *call: Any) -> Any:
        thread = threading.get_ident()
        with self._lock:
            if self._is_cancelled:
                raise ChildProcessError(_WORKER_DIED)
            if thread not in self._workers or not self._workers[thread].process.is_alive():
                self._workers[thread] = _Worker()
        return self._workers[thread].run(call)


class _Worker:
    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, far_end = context.Pipe()
        self.process: BaseProcess = context.Process(target=_serve, args=(far_end,))
        self.process.start()
        far_end.close()

    def run(self, call: tuple[Any, ...]) -> Any:
        try:
            self.pipe.send(call)
            result, error = self.pipe.recv()
        except (EOFError, ConnectionError) as cause:
            self.process.join()
            raise ChildProcessError(_WORKER_DIED) from cause
        if error:
            raise error
        return result


def _serve(pipe: Connection) -> None:
    """A worker's life: it makes the calls that come through the pipe, until that closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C does.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    while True:
        try:
            function, args, kwargs = pipe.recv()
        except EOFError:
            gc.freeze()  # Otherwise exiting spends a second on collecting torch's objects.
            return
        try:
            pipe.send((function(*args, **kwargs), None))
        except Exception as error:
            pipe.send((None, error))


def _exit_with_parent() -> None:
    """An orphan would go on writing files that the next run is writing too."""
    parent = multiprocessing.parent_process()
    assert parent
    wait([parent.sentinel])
    os._exit(1)


def _attempt(job: Callable[[], Any]) -> Any:
    """Errors come back as text, since not every library's exceptions can be pickled."""
    try:
        return job()
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> Failure:
    kind = "" if isinstance(error, (Error, OSError)) else f"{type(error).__name__}: "
    return Failure(kind + " ".join(str(error).split()))


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
