"""Records a forward pass as a flat list of torch calls, less the constant, repeated and unused.

A CUDA graph's time goes by its number of kernels, and a network does much that is the same for
every input. On a tape, no step changes what another step reads, so equal steps can be merged and
independent ones can run side by side.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import TreeSpec, tree_flatten, tree_leaves, tree_unflatten

_INPUT = -1  # The number of the step that stands for the network's input.


class _Value(NamedTuple):
    """Stands for a tensor that depends on the input: one of the outputs of a step."""

    step: int
    position: int


class _Step(NamedTuple):
    function: Callable[..., Any]
    arguments: list[Any]  # flattened; a tensor that depends on the input is a `_Value`
    layout: TreeSpec  # turns `arguments` back into args and kwargs
    viewed: int | None  # the index of the argument that the result is a view of
    written: int | None  # the index of the argument that is changed in place
    needs_copy: bool = False  # that argument is also read elsewhere, so a copy is changed

    @property
    def sources(self) -> list[int]:
        """The steps whose outputs this one reads."""
        return [argument.step for argument in self.arguments if isinstance(argument, _Value)]


class _Recorder(TorchFunctionMode):
    """Runs every torch call, and lists each distinct one that depends on the input."""

    def __init__(self, example: Tensor) -> None:
        super().__init__()
        self.steps: list[_Step] = []
        self._step_numbers: dict[tuple[Any, ...], int] = {}
        self._values = {id(example): _Value(_INPUT, 0)}
        # By id: each tensor, kept so that its id stays its own, and its count of in-place writes.
        self._versions = {id(example): (example, example._version)}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        leaves, layout = tree_flatten((args, kwargs or {}))
        tensors = {i: leaf for i, leaf in enumerate(leaves) if isinstance(leaf, Tensor)}
        versions = {i: tensor._version for i, tensor in tensors.items()}
        result = func(*args, **(kwargs or {}))
        if not any(id(tensor) in self._values for tensor in tensors.values()):
            return result

        changed = [i for i, tensor in tensors.items() if tensor._version != versions[i]]
        if any(tensors[i] is not result or id(result) not in self._values for i in changed):
            raise RuntimeError(f"{func.__name__} writes into a tensor, which a tape cannot follow")
        outputs = tree_leaves(result)
        if not outputs or not all(isinstance(output, Tensor) for output in outputs):
            return result

        for i, tensor in tensors.items():
            self._check_version(tensor, versions[i])
        sharing = [i for i, tensor in tensors.items() if _memory(tensor) == _memory(outputs[0])]
        step = _Step(
            func,
            [self._values.get(id(leaf), leaf) for leaf in leaves],
            layout,
            viewed=sharing[0] if sharing and not changed else None,
            written=changed[0] if changed else None,
        )
        number = self._add(step)
        for position, output in enumerate(outputs):
            self._values[id(output)] = _Value(number, position)
            self._versions[id(output)] = output, output._version
        return result

    def finish(self, output: Tensor) -> _Value:
        """The value that stands for the network's output."""
        self._check_version(output, output._version)
        for tensor, _ in self._versions.values():
            if id(tensor) not in self._values:  # A constant, which the tape holds as it is now.
                self._check_version(tensor, tensor._version)
        return self._values[id(output)]

    def _add(self, step: _Step) -> int:
        """The step's number, which is that of an equal earlier step if there is one."""
        arguments = (
            id(each) if isinstance(each, Tensor) else repr(each) for each in step.arguments
        )
        key = (step.function, repr(step.layout), *arguments)
        if key not in self._step_numbers:
            self._step_numbers[key] = len(self.steps)
            self.steps.append(step)
        return self._step_numbers[key]

    def _check_version(self, tensor: Tensor, version: int) -> None:
        _, known_version = self._versions.setdefault(id(tensor), (tensor, version))
        if version != known_version:
            raise RuntimeError(
                "the network changes a constant in place, or a tensor that shares its memory with "
                "another, which a tape cannot follow"
            )


def _memory(tensor: Tensor) -> int:
    return tensor.untyped_storage().data_ptr()


def _needed_for(output: _Value, steps: list[_Step]) -> dict[int, _Step]:
    """The steps that `output` depends on, by number and in order."""
    needed = {output.step}
    for number in reversed(range(len(steps))):
        if number in needed:
            needed.update(steps[number].sources)
    return {number: step for number, step in enumerate(steps) if number in needed}


def _with_safe_writes(steps: dict[int, _Step]) -> dict[int, _Step]:
    """Marks each in-place step whose target is memory that another step, or the caller, reads."""
    readers = Counter(source for step in steps.values() for source in step.sources)

    def is_shared(argument: Any) -> bool:
        if not isinstance(argument, _Value) or argument.step == _INPUT:
            return True
        maker = steps[argument.step]
        is_view_of_shared = maker.viewed is not None and is_shared(maker.arguments[maker.viewed])
        return readers[argument.step] > 1 or is_view_of_shared

    return {
        number: step._replace(
            needs_copy=step.written is not None and is_shared(step.arguments[step.written])
        )
        for number, step in steps.items()
    }


class Tape:
    """A recording of `network`, for inputs of the example's shape.

    Which calls the network makes must not depend on the input's values.
    """

    def __init__(self, network: Callable[[Tensor], Tensor], example: Tensor) -> None:
        with torch.no_grad(), _Recorder(example) as recorder:
            output = network(example)
        self._output = recorder.finish(output)
        self.steps = _with_safe_writes(_needed_for(self._output, recorder.steps))

    def __call__(self, batch: Tensor, streams: Sequence[torch.cuda.Stream] = ()) -> Tensor:
        """The network's output. With `streams`, independent steps run side by side."""
        results: dict[int, list[Tensor]] = {_INPUT: [batch]}

        def run(number: int, step: _Step) -> None:
            leaves = [
                results[each.step][each.position] if isinstance(each, _Value) else each
                for each in step.arguments
            ]
            if step.needs_copy and step.written is not None:
                leaves[step.written] = leaves[step.written].clone()
            args, kwargs = tree_unflatten(leaves, step.layout)
            results[number] = tree_leaves(step.function(*args, **kwargs))

        if streams:
            scheduler = _StreamScheduler(streams)
            for number, step in self.steps.items():
                scheduler.run(number, step, partial(run, number, step))
            scheduler.join()
        else:
            for number, step in self.steps.items():
                run(number, step)
        return results[self._output.step][self._output.position]


class _StreamScheduler:
    """Puts a step on the stream that has just made one of its inputs, or on the longest idle."""

    def __init__(self, streams: Sequence[torch.cuda.Stream]) -> None:
        self._main = torch.cuda.current_stream()
        self._step_events = {_INPUT: self._main.record_event()}
        # Each stream's newest event, with the longest idle stream first.
        self._stream_events: dict[torch.cuda.Stream, torch.cuda.Event] = {}
        for stream in streams:
            stream.wait_event(self._step_events[_INPUT])
            self._stream_events[stream] = self._step_events[_INPUT]

    def run(self, number: int, step: _Step, work: Callable[[], None]) -> None:
        inputs = [self._step_events[source] for source in step.sources]
        if step.viewed is not None:  # It launches no kernel.
            work()
            self._step_events[number] = inputs[0]
            return
        following = [stream for stream, event in self._stream_events.items() if event in inputs]
        stream = following[-1] if following else next(iter(self._stream_events))
        for event in inputs:
            stream.wait_event(event)
        with torch.cuda.stream(stream):
            work()
        del self._stream_events[stream]
        self._step_events[number] = self._stream_events[stream] = stream.record_event()

    def join(self) -> None:
        """Makes the caller's stream wait for all the others."""
        for stream in self._stream_events:
            self._main.wait_stream(stream)
