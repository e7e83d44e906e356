"""The interface to the colour images that were recorded beside a source's depth."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import IO, NamedTuple

import numpy as np
from PIL import Image

from ipnet_ros.camera.depth import check_size
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError
from ipnet_ros.sources.source import Frame

LARGEST_OFFSET_S = 0.05  # between a depth image and its colour image


class ColourImage(NamedTuple):
    pixels: np.ndarray  # (H, W, 3) uint8 RGB
    intrinsics: Intrinsics | None = None  # None if it shows just what the depth image does
    colour_from_depth: np.ndarray = np.eye(4)  # between the two optical frames


class ColourSource(ABC):
    remarks: Sequence[str] = ()  # What was assumed, for the user to check.

    @abstractmethod
    def image_of(self, frame: Frame) -> ColourImage:
        """The image that was taken nearest in time to a depth frame. Ask in the order of time.

        Raises `InputError` if there is none within `LARGEST_OFFSET_S`, or if it is damaged.
        """

    def close(self) -> None:
        """Release the files."""
        return


def check_offset(seconds: float) -> None:
    """Raises unless a colour image this far from its depth image shows the same instant."""
    if abs(seconds) > LARGEST_OFFSET_S:
        raise InputError(f"the nearest colour image is {abs(seconds):.2f} s away")


def decode_picture(file: IO[bytes]) -> np.ndarray:
    """A JPEG, PNG or the like as (H, W, 3) uint8 RGB."""
    try:
        with Image.open(file) as picture:
            check_size(*picture.size)
            return np.asarray(picture.convert("RGB"))
    except InputError:
        raise
    except Exception as error:  # Pillow has no single type for bad data.
        raise InputError("the colour image is damaged") from error
