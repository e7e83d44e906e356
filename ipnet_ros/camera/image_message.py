"""Depth from a sensor_msgs Image or CompressedImage, be it rclpy's or rosbags'."""

import io
import math
import struct
from typing import Any

import numpy as np
from PIL.PngImagePlugin import PngImageFile

from ipnet_ros.camera.depth import check_size
from ipnet_ros.camera.rvl import decode_rvl
from ipnet_ros.errors import InputError

DEPTH_ENCODINGS = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4", "64FC1": "f8"}
_QUANTISATION = struct.Struct("<4xff")  # compressedDepth's header: a format, scale and offset.


def decode_depth(message: Any) -> np.ndarray:
    """The image as uint16 millimetres or floating-point metres, maybe in the message's memory."""
    data = memoryview(message.data)
    if hasattr(message, "format"):
        return _decode_compressed(message.format, data)
    return _decode_raw(message, data)


def stamp_seconds(stamp: Any) -> float:
    return stamp.sec + stamp.nanosec * 1e-9


def header_stamp_ns(message: Any) -> int:
    """The stamp in a message's header, in nanoseconds."""
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def _pixel_type(encoding: str) -> np.dtype:
    if encoding not in DEPTH_ENCODINGS:
        raise InputError(
            f"the encoding {encoding[:40]!r} is not depth ({', '.join(DEPTH_ENCODINGS)}); "
            "use the camera's depth topic, such as depth/image_raw, "
            "rather than a colour, infrared or colourised one"
        )
    return np.dtype(DEPTH_ENCODINGS[encoding])


def _decode_raw(message: Any, data: memoryview) -> np.ndarray:
    native = _pixel_type(message.encoding)
    width, height, step = message.width, message.height, message.step
    check_size(width, height)
    if step < width * native.itemsize:
        raise InputError(
            f"the image's step is {step} bytes, too few for {width} pixels of {message.encoding}"
        )
    if len(data) < step * height:
        raise InputError(
            f"the image has {len(data)} bytes of data, "
            f"but {height} rows of {step} need {step * height}"
        )
    sent = native.newbyteorder(">" if message.is_bigendian else "<")
    image = np.ndarray((height, width), sent, data, strides=(step, sent.itemsize))
    return image.astype(native, copy=False)


def _decode_compressed(label: str, data: memoryview) -> np.ndarray:
    """`label` is the message's format, such as "16UC1; compressedDepth png"."""
    encoding, separator, transport = (part.strip() for part in label.partition(";"))
    is_float = _pixel_type(encoding).kind == "f"
    if transport == "compressedDepth rvl":
        decode = decode_rvl
    elif not separator or transport in ("compressedDepth", "compressedDepth png"):
        decode = _decode_png
    else:
        raise InputError(
            f"the format {label[:60]!r} is not compressedDepth png or rvl; use .../compressedDepth"
        )
    if len(data) <= _QUANTISATION.size:
        raise InputError(f"the compressedDepth image has only {len(data)} bytes")
    values = decode(data[_QUANTISATION.size :])
    return _from_inverse_depth(values, *_QUANTISATION.unpack_from(data)) if is_float else values


def _from_inverse_depth(values: np.ndarray, scale: float, offset: float) -> np.ndarray:
    """Floating-point depth is sent as integers, with metres = scale / (value - offset)."""
    if not (0 < scale < math.inf and math.isfinite(offset)):
        raise InputError(
            f"the compressedDepth header holds an impossible quantisation, {scale:g} and {offset:g}"
        )
    with np.errstate(divide="ignore", over="ignore"):
        metres = np.float32(scale) / (values.astype(np.float32) - np.float32(offset))
    metres[values == 0] = 0
    return metres


def _decode_png(data: bytes | memoryview) -> np.ndarray:
    # Pillow tells the size before it unpacks anything, and unlike OpenCV it prints nothing
    # for each damaged frame.
    try:
        image = PngImageFile(io.BytesIO(data))
        check_size(*image.size)
        if image.mode != "I;16":
            raise InputError(f"the PNG holds {image.mode} pixels, not one channel of 16 bits")
        return np.asarray(image)
    except InputError:
        raise
    except Exception as error:  # Pillow has no single type for bad data.
        raise InputError(f"the compressedDepth PNG is damaged: {error}") from error
