"""Depth images in files: PNG, PGM, TIFF, and NumPy's arrays of one frame or a stack of them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import cv2
import numpy as np
from numpy.lib import format as npy
from PIL import Image

from ipnet_ros.camera.depth import check_size
from ipnet_ros.errors import InputError

ARRAY_SUFFIXES = (".npy", ".npz")
IMAGE_SUFFIXES = (".png", ".pgm", ".tif", ".tiff", *ARRAY_SUFFIXES)
_SHORTEST_SIDE = 8  # A narrower array holds poses, joints or colour channels.


@dataclass(frozen=True)
class ImageFile:
    """A file, or one array of an NPZ, with one channel in each of its frames."""

    name: str  # Relative to the recording's folder; "take.npz:depth" for an array of an NPZ.
    path: Path
    member: str | None = None  # The array's file inside an NPZ.
    frame_count: int = 1
    bits: int | None = None  # Per pixel; None if the header is damaged.

    def read(self) -> Iterator[np.ndarray]:
        """Yield each frame as (height, width), in the type in which it is stored."""
        try:
            is_array = self.path.suffix.lower() in ARRAY_SUFFIXES
            for image in _read_array(self) if is_array else [_read_picture(self.path)]:
                yield image.astype(image.dtype.newbyteorder("="), copy=False)
        except InputError:
            raise
        except Exception as error:  # No library here has a single type for bad data.
            raise InputError(f"the file is damaged: {error}") from error


def one_channel_images(path: Path, name: str) -> list[ImageFile]:
    """What in a file could be depth, judged by headers alone. A damaged file could be."""
    file = ImageFile(name, path)
    try:
        if path.suffix.lower() == ".npy":
            return _described_array(file)
        if path.suffix.lower() == ".npz":
            with ZipFile(path) as archive:
                members = archive.namelist()
            arrays = [ImageFile(f"{name}:{Path(each).stem}", path, each) for each in members]
            return [described for array in arrays for described in _described_array(array)]
        with Image.open(path) as picture:
            bits = {"L": 8, "I": 16, "F": 32}.get(picture.mode.partition(";")[0])
        return [replace(file, bits=bits)] if bits else []
    except Exception:
        return [file]


def _described_array(file: ImageFile) -> list[ImageFile]:
    with _open_array(file) as stream:
        shape, _, dtype = _read_header(stream)
    stack_shape = _as_stack(shape)
    if stack_shape is None or dtype.kind not in "uif":
        return []
    return [replace(file, frame_count=stack_shape[0], bits=8 * dtype.itemsize)]


def _as_stack(shape: tuple[int, ...]) -> tuple[int, int, int] | None:
    """(frames, height, width), or None if an array of this shape holds no depth images."""
    sides = [side for side in shape if side != 1]
    if len(sides) not in (2, 3) or min(sides[-2:]) < _SHORTEST_SIDE:
        return None
    return math.prod(sides[:-2]), sides[-2], sides[-1]


@contextmanager
def _open_array(file: ImageFile) -> Iterator[IO[bytes]]:
    if file.member is None:
        with file.path.open("rb") as stream:
            yield stream
    else:
        with ZipFile(file.path) as archive, archive.open(file.member) as member:
            yield member


def _read_header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """An array's shape, whether it is in Fortran order, and its type."""
    is_first_version = npy.read_magic(stream) == (1, 0)
    read = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
    return read(stream)


def _read_array(file: ImageFile) -> Iterator[np.ndarray]:
    """Reads a frame at a time, since `np.load` would unpack all of an NPZ's stack at once."""
    with _open_array(file) as stream:
        shape, is_fortran, dtype = _read_header(stream)
        count, height, width = _as_stack(shape) or (1, 0, 0)
        check_size(width, height)
        if is_fortran:  # Its frames are interleaved.
            stack = np.frombuffer(stream.read(), dtype).reshape(count, height, width, order="F")
            yield from map(np.ascontiguousarray, stack)
            return
        for _ in range(count):
            data = stream.read(height * width * dtype.itemsize)
            yield np.frombuffer(data, dtype).reshape(height, width)


def _read_picture(path: Path) -> np.ndarray:
    with Image.open(path) as picture:
        check_size(*picture.size)
        if getattr(picture, "n_frames", 1) > 1:
            raise InputError("the file holds several images; save one in each file")
        if picture.format != "PPM":
            return np.asarray(picture)
    # Pillow stretches a PGM's values from its declared maximum to 65535, changing the distances.
    depth = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    if depth is None:
        raise InputError("the file is damaged or cut short")
    return depth
