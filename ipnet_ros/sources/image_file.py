"""One depth image in a file."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from ipnet_ros.camera.depth import check_size
from ipnet_ros.errors import InputError

IMAGE_SUFFIXES = (".png", ".pgm", ".tif", ".tiff", ".npy")
_LARGEST_MATRIX = 4  # Smaller arrays beside the images are poses or intrinsics.


def holds_depth(path: Path) -> bool | None:
    """By its header alone: not colour, and not an 8-bit mask. None if the header is damaged."""
    try:
        if path.suffix.lower() == ".npy":
            array = np.load(path, mmap_mode="r")
            is_image = (
                array.ndim >= 2
                and array.shape[2:] in ((), (1,))
                and min(array.shape[:2]) > _LARGEST_MATRIX
            )
            return is_image and array.itemsize > 1
        with Image.open(path) as image:
            return image.mode.startswith(("I", "F"))
    except Exception:  # Neither library has a single type for bad data.
        return None


def read_depth(path: Path) -> np.ndarray:
    try:
        depth = _read_array(path) if path.suffix.lower() == ".npy" else _read_image(path)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"the file is damaged: {error}") from error
    return depth.astype(depth.dtype.newbyteorder("="), copy=False)


def _read_array(path: Path) -> np.ndarray:
    array = np.load(path, mmap_mode="r")
    check_size(array.shape[1], array.shape[0])
    return np.array(array, order="C")


def _read_image(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        check_size(*image.size)
        if getattr(image, "n_frames", 1) > 1:
            raise InputError("the file holds several images; save one in each file")
        if image.format != "PPM":
            return np.asarray(image)
    # Pillow stretches a PGM's values from its declared maximum to 65535, which would change the distances.
    depth = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    if depth is None:
        raise InputError("the file is damaged or cut short")
    return depth
