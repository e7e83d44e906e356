"""Serialises a message once, and afterwards only overwrites its stamps and numbers.

From frame to frame, a message keeps its strings and lengths, and so the place of every number.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ipnet_ros.cdr import serialise
from ipnet_ros.outputs.messages.geometry import Header, Time

# These stand for the stamp and, with its index in the lower half, for each number. They are not
# valid UTF-8, so no string can hold them.
_STAMP_TAG = 0xFEFEFEFE
_NUMBER_TAG = 0xFFEEFFEE
_PREAMBLE_BYTES = 4  # CDR aligns each value to its size, counted from here.


class _Template(NamedTuple):
    serialised: bytes
    stamp_places: np.ndarray  # (stamps, 2) of the seconds and nanoseconds, in 4-byte words
    number_places: np.ndarray  # in 8-byte words
    number_indices: np.ndarray  # which number goes to each place


def serialise_by_template(
    build: Callable[..., Any], header: Any, arrays: Sequence[np.ndarray], *constants: Hashable
) -> bytes:
    """The same as `serialise(build(header, arrays, *constants))`, many times faster.

    `build` must only copy the arrays' numbers into float64 fields, and not compute with them.
    """
    shapes = tuple(array.shape for array in arrays)
    template = _template(build, header.frame_id, shapes, constants)
    serialised = bytearray(template.serialised)
    _words(serialised, "<i4")[template.stamp_places] = header.stamp.sec, header.stamp.nanosec
    if arrays:
        numbers = np.concatenate(arrays, axis=None)
        _words(serialised, "<f8")[template.number_places] = numbers[template.number_indices]
    return bytes(serialised)


@lru_cache(maxsize=64)
def _template(
    build: Callable[..., Any],
    frame_id: str,
    shapes: tuple[tuple[int, ...], ...],
    constants: tuple[Hashable, ...],
) -> _Template:
    arrays, count = [], 0
    for shape in shapes:
        indices = np.arange(count, count + math.prod(shape), dtype=np.uint64)
        arrays.append((indices | np.uint64(_NUMBER_TAG << 32)).view(np.float64).reshape(shape))
        count += len(indices)
    serialised = serialise(build(Header(Time(0, _STAMP_TAG), frame_id), arrays, *constants))

    nanosecond_places = np.flatnonzero(_words(serialised, "<u4") == _STAMP_TAG)
    indices, tags = _words(serialised, "<u8").view("<u4").reshape(-1, 2).T
    number_places = np.flatnonzero(tags == _NUMBER_TAG)
    stamp_places = nanosecond_places[:, None] + (-1, 0)
    return _Template(serialised, stamp_places, number_places, indices[number_places].astype(int))


def _words(serialised: bytes | bytearray, dtype: str) -> np.ndarray:
    """A view of the message as aligned values of one type."""
    count = (len(serialised) - _PREAMBLE_BYTES) // np.dtype(dtype).itemsize
    return np.frombuffer(serialised, dtype, count, _PREAMBLE_BYTES)
