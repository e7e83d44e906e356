"""Wilson's run-length, variable-length (RVL) depth code, as compressed_depth_image_transport frames it."""

import struct

import numpy as np

from ipnet_ros.camera.depth import check_size
from ipnet_ros.compiled import kernel
from ipnet_ros.errors import InputError

_SIZE = struct.Struct("<II")


def decode_rvl(data: bytes | memoryview) -> np.ndarray:
    """A uint16 image from its width, height and 32-bit words of code."""
    if len(data) < _SIZE.size:
        raise InputError(f"the RVL image has {len(data)} bytes, too few for its size")
    width, height = _SIZE.unpack_from(data)
    check_size(width, height)
    words = np.frombuffer(data, "<u4", (len(data) - _SIZE.size) // 4, _SIZE.size).astype(np.int64)
    image = np.zeros((height, width), np.uint16)
    if not _unpack(words, image.reshape(-1)):
        raise InputError(
            f"the RVL data is cut short or damaged: it is not a {width} x {height} image"
        )
    return image


@kernel
def _read_number(words: np.ndarray, nibble: int) -> tuple[int, int]:
    """The number at a nibble, or -1, and the nibble after it. Each has 3 bits of value under a "more" bit."""
    number = 0
    for shift in range(0, 33, 3):
        if nibble >= 8 * len(words):
            break
        code = words[nibble >> 3] >> (28 - 4 * (nibble & 7))
        nibble += 1
        number |= (code & 7) << shift
        if not code & 8:
            return number, nibble
    return -1, nibble


@kernel
def _unpack(words: np.ndarray, pixels: np.ndarray) -> bool:
    nibble = filled = value = 0
    while filled < len(pixels):
        zeros, nibble = _read_number(words, nibble)
        measured, nibble = _read_number(words, nibble)
        if zeros < 0 or measured < 0 or filled + zeros + measured > len(pixels):
            return False
        filled += zeros
        for _ in range(measured):
            zigzag, nibble = _read_number(words, nibble)
            if zigzag < 0:
                return False
            value += (zigzag >> 1) ^ -(zigzag & 1)
            pixels[filled] = value & 0xFFFF
            filled += 1
    return True
