"""A forward pass as a flat list of torch calls, without those that are constant, repeated or unused.

A CUDA graph's time goes by its number of kernels, and a network does much that is the same for every input.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import TreeSpec, tree_flatten, tree_leaves, tree_unflatten


class _Value(NamedTuple):
    """Stands for a tensor that depends on the input, which is step -1."""

    step: int
    position: int


class _Step(NamedTuple):
    function: Callable[..., Any]
    arguments: list[Any]
    layout: TreeSpec
    is_view: bool

    @property
    def sources(self) -> list[int]:
        return [argument.step for argument in self.arguments if isinstance(argument, _Value)]


class _Recorder(TorchFunctionMode):
    def __init__(self, example: Tensor) -> None:
        super().__init__()
        self.steps: list[_Step] = []
        self._values = {id(example): _Value(-1, 0)}
        self._results: dict[
            Any, Any
        ] = {}  # also keeps every tensor alive, so that no id is used twice

    def named(self, leaf: Any) -> Any:
        return self._values.get(id(leaf), leaf)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        leaves, layout = tree_flatten((args, kwargs or {}))
        arguments = [self.named(leaf) for leaf in leaves]
        key = (
            func,
            repr(layout),
            *(id(each) if isinstance(each, Tensor) else repr(each) for each in arguments),
        )
        if key in self._results:
            return self._results[key][0]
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        versions = [tensor._version for tensor in tensors]
        result = func(*args, **(kwargs or {}))
        changed = [
            tensor
            for tensor, version in zip(tensors, versions, strict=True)
            if tensor._version != version
        ]
        if not any(isinstance(argument, _Value) for argument in arguments):
            return result
        if any(tensor is not result or id(tensor) not in self._values for tensor in changed):
            raise RuntimeError(f"{func.__name__} writes into a tensor, which a tape cannot follow")
        outputs = tree_leaves(result)
        if outputs and all(isinstance(output, Tensor) for output in outputs):
            self._results[key] = result, leaves
            is_view = not changed and _memory(outputs[0]) in map(_memory, tensors)
            self._values |= {
                id(output): _Value(len(self.steps), i) for i, output in enumerate(outputs)
            }
            self.steps.append(_Step(func, arguments, layout, is_view))
        return result


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


class Tape:
    """Holds for inputs of the example's shape, and for a network whose calls do not depend on their values."""

    def __init__(self, network: Callable[[Tensor], Tensor], example: Tensor) -> None:
        with torch.no_grad(), _Recorder(example) as recorder:
            self._output = recorder.named(network(example))
        needed = {self._output.step}
        for number, step in reversed(list(enumerate(recorder.steps))):
            if number in needed:
                needed.update(step.sources)
        self.steps = {
            number: step for number, step in enumerate(recorder.steps) if number in needed
        }

    def __call__(self, batch: Tensor, streams: Sequence[torch.cuda.Stream] = ()) -> Tensor:
        """With `streams`, steps that do not need each other run side by side."""
        results: dict[int, list[Tensor]] = {-1: [batch]}
        lanes = _Lanes(streams) if streams else None

        def run(number: int, step: _Step) -> None:
            leaves = [
                results[each.step][each.position] if isinstance(each, _Value) else each
                for each in step.arguments
            ]
            args, kwargs = tree_unflatten(leaves, step.layout)
            results[number] = tree_leaves(step.function(*args, **kwargs))

        for number, step in self.steps.items():
            if lanes is None:
                run(number, step)
            else:
                lanes.run(number, step, run)
        if lanes is not None:
            lanes.join()
        return results[self._output.step][self._output.position]


class _Lanes:
    """A step follows on the stream that has just made one of its inputs, or else takes the longest idle."""

    def __init__(self, streams: Sequence[torch.cuda.Stream]) -> None:
        self._main = torch.cuda.current_stream()
        self._last: dict[torch.cuda.Stream, torch.cuda.Event] = {}
        self._done = {-1: self._main.record_event()}
        for stream in streams:
            stream.wait_event(self._done[-1])
            self._last[stream] = self._done[-1]

    def run(self, number: int, step: _Step, work: Callable[[int, _Step], None]) -> None:
        inputs = [self._done[source] for source in step.sources]
        if step.is_view:
            work(number, step)
            self._done[number] = inputs[0]
            return
        following = [stream for stream, event in self._last.items() if event in inputs]
        stream = following[-1] if following else next(iter(self._last))
        for event in inputs:
            stream.wait_event(event)
        with torch.cuda.stream(stream):
            work(number, step)
        del self._last[stream]
        self._done[number] = self._last[stream] = stream.record_event()

    def join(self) -> None:
        for stream in self._last:
            self._main.wait_stream(stream)
