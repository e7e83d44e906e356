"""Wilson's run-length, variable-length (RVL) depth code, as compressedDepth frames it."""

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
    word_count = (len(data) - _SIZE.size) // 4
    words = np.frombuffer(data, "<u4", word_count, _SIZE.size).astype(np.int64)
    image = np.zeros((height, width), np.uint16)
    if not _unpack(words, image.reshape(-1)):
        raise InputError(
            f"the RVL data is cut short or damaged: it is not a {width} x {height} image"
        )
    return image


@kernel
def _read_number(words: np.ndarray, nibble: int) -> tuple[int, int]:
    """The number that starts at a nibble, or -1 if it is damaged, and the nibble after it.

    Each nibble has three bits of the number, lowest first, and a top bit that says more follow.
    """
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
    """Fill `pixels`, and return whether the code was whole.

    The code repeats: a count of zeros, a count of measured pixels, and for each of those its
    difference from the one before, with the sign in the lowest bit.
    """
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
