"""Readers for the kinds of file that data sets share. Errors name the damaged file."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from ipnet_ros.errors import InputError

_LONGEST_REASON = 160  # characters of a parser's own message


class Line(NamedTuple):
    number: int  # in its file, from 1
    text: str


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong in parsing the file into an `InputError` that names it."""
    try:
        yield
    except (InputError, FileNotFoundError, MemoryError):
        raise
    except Exception as error:  # The parsers of these formats share no narrower base.
        message = " ".join(str(error).split())[:_LONGEST_REASON]
        reason = f"it has no {error}" if isinstance(error, KeyError) else message
        raise InputError(f"cannot read {path}: {reason}") from error


def read_image(path: Path, flags: int = cv2.IMREAD_UNCHANGED) -> np.ndarray:
    content = np.fromfile(path, np.uint8)
    image = cv2.imdecode(content, flags) if content.size else None
    if image is None:
        raise InputError(f"{path} is damaged or is not an image")
    return image


def read_rgb(path: Path) -> np.ndarray:
    bgr = read_image(path, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def read_16_bits(path: Path) -> np.ndarray:
    image = read_image(path)
    if image.dtype != np.uint16 or image.ndim != 2:
        raise InputError(
            f"{path} should have one 16-bit channel, but is {image.dtype} of size {image.shape}"
        )
    return image


def read_two_channels(path: Path, high: str, low: str) -> np.ndarray:
    """Reads a 16-bit image whose `high` and `low` bytes are two of the channels r, g and b."""
    image = read_image(path)
    if image.dtype != np.uint8 or image.ndim != 3:
        raise InputError(
            f"{path} should have three 8-bit channels, but is {image.dtype} of size {image.shape}"
        )
    high_byte = image[..., "bgr".index(high)].astype(np.uint16)
    low_byte = image[..., "bgr".index(low)]
    return high_byte << 8 | low_byte


def read_json(path: Path, each_object: Callable[[Any], Any] | None = None) -> Any:
    with reading(path):
        return json.loads(path.read_bytes(), object_hook=each_object)


def read_lines(path: Path) -> list[Line]:
    """Returns the lines of a text file, without blank lines and comments."""
    with reading(path):
        content = path.read_bytes().decode("utf-8-sig")
    # Only a line feed ends a line, because ICVL's lines end in CR CR LF.
    lines = (Line(number, text.strip()) for number, text in enumerate(content.split("\n"), 1))
    return [line for line in lines if line.text and not line.text.startswith("#")]


def parse_rows(path: Path, lines: Iterable[Line], count: int) -> np.ndarray:
    """Returns (lines, count) numbers, which spaces or commas separate.

    A file name at the start of a line is dropped. `path` is for error messages.
    """
    rows = []
    for number, line in lines:
        fields = line.replace(",", " ").split()
        starts_with_a_name = len(fields) == count + 1 and fields[0][-1].isalpha()
        if starts_with_a_name:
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
