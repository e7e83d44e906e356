"""Reads the arrays out of a pickle without running any of it.

Each object is unpickled into an inert record, and arrays are then built from the records' bytes.
"""

import io
import pickle
from collections.abc import Mapping
from typing import Any

import numpy as np

# What to call in place of each class or function that a pickle names, by package and name.
StandIns = Mapping[tuple[str, str], Any]

# NumPy's codes for the kinds of data that may be read. Object arrays are not among them.
_NUMBERS = "fiub"
_TEXT = "U"


class Record:
    """An inert object that only keeps the arguments and state that the pickle gives it."""

    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Array(Record): ...


class _BufferedArray(Record): ...


class _Scalar(Record): ...


_NUMPY: StandIns = {
    ("numpy", "_reconstruct"): _Array,
    ("numpy", "_frombuffer"): _BufferedArray,
    ("numpy", "scalar"): _Scalar,
    ("numpy", "ndarray"): Record,
    ("numpy", "dtype"): Record,
    ("_codecs", "encode"): lambda text, _encoding: text,
    ("__builtin__", "bytes"): lambda: b"",  # An empty array's content, up to protocol 2.
}


class _InertUnpickler(pickle.Unpickler):
    stand_ins: StandIns

    def find_class(self, module: str, name: str) -> Any:
        key = (module.partition(".")[0], name)
        if key not in self.stand_ins:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return self.stand_ins[key]


def load_records(content: bytes, stand_ins: StandIns | None = None) -> Any:
    """Unpickles data from Python 2 or 3, with a `Record` in place of each NumPy object.

    A pickle that names anything else, and has no stand-in for it, is refused. A damaged one may
    raise any kind of exception, here or in `realised`.
    """
    unpickler = _InertUnpickler(io.BytesIO(content), encoding="latin1")
    unpickler.stand_ins = {**_NUMPY, **(stand_ins or {})}
    return unpickler.load()


def realised(value: Any) -> Any:
    """Returns the array or scalar that a record stands for. Lists are converted throughout."""
    if isinstance(value, _Array):
        _version, shape, kind, is_fortran, content = value.state
        return _array(content, kind, shape, "F" if is_fortran else "C")
    if isinstance(value, _BufferedArray):
        return _array(*value.arguments)
    if isinstance(value, _Scalar):
        kind, content = value.arguments
        return _array(content, kind, (), "C", allowed=_NUMBERS + _TEXT).item()
    if isinstance(value, list | tuple):
        return [realised(entry) for entry in value]
    return value


def _array(
    content: Any, kind: Record, shape: tuple[int, ...], order: Any, allowed: str = _NUMBERS
) -> np.ndarray:
    """Builds an array from its bytes and the record of its dtype."""
    type_code, byte_order = kind.arguments[0], kind.state[1]
    dtype = np.dtype(type_code).newbyteorder(byte_order)
    if dtype.kind not in allowed:
        raise ValueError(f"it holds an array of {dtype}, and only numbers can be read")
    content = content.encode("latin1") if isinstance(content, str) else content
    return np.frombuffer(content, dtype).reshape(shape, order=order).copy()
