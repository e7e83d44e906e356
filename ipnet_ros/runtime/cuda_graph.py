"""Hundreds of small GPU operations launched as one."""

from collections.abc import Callable
from typing import Generic, TypeVar

import torch

Result = TypeVar("Result")
# Libraries choose their algorithms and allocate in the first calls, which must not be recorded.
REHEARSALS = 3


class CudaGraph(Generic[Result]):
    """Calls `work` as it is for the first few times, then records it, and replays it ever after.

    A replay runs no Python. It reads the same tensors that `work` read, and overwrites those that
    it returned.
    """

    def __init__(self, work: Callable[[], Result]) -> None:
        self._work = work
        self._calls = 0
        self._graph = torch.cuda.CUDAGraph()
        self._stream = torch.cuda.Stream()

    def __call__(self) -> Result:
        self._calls += 1
        if self._calls <= REHEARSALS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self._stream):
                result = self._work()
            torch.cuda.synchronize()
            return result
        if self._calls == REHEARSALS + 1:
            # Other threads, such as a data loader's, may go on using the GPU meanwhile.
            with torch.cuda.graph(
                self._graph, stream=self._stream, capture_error_mode="thread_local"
            ):
                self._result = self._work()
        self._graph.replay()
        return self._result
