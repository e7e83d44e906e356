"""The kinds of file that several data sets share. A damaged one is named in an `InputError`."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ipnet_ros.errors import InputError

Line = tuple[int, str]


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (InputError, FileNotFoundError, MemoryError):
        raise
    except Exception as error:  # The parsers of these formats share no narrower base.
        reason = (
            f"it has no {error}"
            if isinstance(error, KeyError)
            else " ".join(str(error).split())[:160]
        )
        raise InputError(f"cannot read {path}: {reason}") from error


def read_image(path: Path, flags: int = cv2.IMREAD_UNCHANGED) -> np.ndarray:
    content = np.fromfile(path, np.uint8)
    image = cv2.imdecode(content, flags) if content.size else None
    if image is None:
        raise InputError(f"{path} is damaged or is not an image")
    return image


def read_rgb(path: Path) -> np.ndarray:
    return cv2.cvtColor(
        read_image(path, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION), cv2.COLOR_BGR2RGB
    )


def read_16_bits(path: Path) -> np.ndarray:
    image = read_image(path)
    if image.dtype != np.uint16 or image.ndim != 2:
        raise InputError(
            f"{path} should have one 16-bit channel, but is {image.dtype} of size {image.shape}"
        )
    return image


def read_two_channels(path: Path, high: str, low: str) -> np.ndarray:
    """16 bits out of two of the channels r, g and b."""
    image = read_image(path)
    if image.dtype != np.uint8 or image.ndim != 3:
        raise InputError(
            f"{path} should have three 8-bit channels, but is {image.dtype} of size {image.shape}"
        )
    return image[..., "bgr".index(high)].astype(np.uint16) << 8 | image[..., "bgr".index(low)]


def read_json(path: Path, each_object: Callable[[Any], Any] | None = None) -> Any:
    with reading(path):
        return json.loads(path.read_bytes(), object_hook=each_object)


def read_lines(path: Path) -> list[Line]:
    """Those that say something, with their numbers. Only a line feed counts, as ICVL's lines end in CR CR LF."""
    with reading(path):
        lines = (line.strip() for line in path.read_bytes().decode("utf-8-sig").split("\n"))
    return [
        (number, line) for number, line in enumerate(lines, 1) if line and not line.startswith("#")
    ]


def parse_rows(path: Path, lines: Iterable[Line], count: int) -> np.ndarray:
    """`count` numbers from each line, between spaces or commas. A file name before them is dropped."""
    rows = []
    for number, line in lines:
        fields = line.replace(",", " ").split()
        if len(fields) == count + 1 and fields[0][-1].isalpha():
            del fields[0]
        try:
            if len(fields) != count:
                raise ValueError(f"it has {len(fields)}")
            rows.append(np.array(fields, np.float64))
        except ValueError as error:
            raise InputError(
                f"{path}, line {number}: expected {count} numbers, but {error}"
            ) from error
    return np.array(rows).reshape(-1, count)
