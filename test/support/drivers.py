"""The fields of depth messages as drivers and image_transport fill them in. Needs no ROS."""

import struct
from array import array
from itertools import groupby

import cv2
import numpy as np


def metres(millimetres, invalid=np.nan):
    return np.where(millimetres > 0, millimetres / 1000, invalid).astype(np.float32)


def raw(depth, encoding=None, padding=0, big_endian=False):
    height, width = depth.shape[:2]
    rows = (
        depth.astype(depth.dtype.newbyteorder(">" if big_endian else "<"))
        .reshape(height, -1)
        .view(np.uint8)
    )
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=0x7F)
    return {
        "width": width,
        "height": height,
        "encoding": encoding
        or {"uint16": "16UC1", "float32": "32FC1", "float64": "64FC1"}[depth.dtype.name],
        "is_bigendian": int(big_endian),
        "step": rows.shape[1],
        "data": array("B", rows.tobytes()),
    }


def compressed(depth, codec="png", depth_max=10.0, quantisation=100.0):
    """`codec` is how the format ends: "png", "rvl", or "" for the PNG of older versions."""
    scale = offset = 0.0
    encoding = "16UC1"
    if depth.dtype.kind == "f":
        encoding, scale = "32FC1", quantisation * (quantisation + 1)
        offset = 1 - scale / depth_max
        valid = (depth > 0) & (depth < depth_max)
        depth = (
            np.where(valid, scale / np.where(valid, depth, 1) + offset, 0)
            .clip(0, 65535)
            .astype(np.uint16)
        )
    payload = encode_rvl(depth) if codec == "rvl" else cv2.imencode(".png", depth)[1].tobytes()
    return {
        "format": f"{encoding}; compressedDepth {codec}".strip(),
        "data": array("B", struct.pack("<iff", 0, scale, offset) + payload),
    }


def encode_rvl(image):
    runs = [list(run) for _, run in groupby(image.ravel().tolist(), bool)]
    if runs[0][0]:
        runs.insert(0, [])
    numbers, previous = [], 0
    for zeros, measured in zip(runs[::2], [*runs[1::2], []], strict=False):
        numbers += [len(zeros), len(measured)]
        for value in measured:
            numbers.append(
                2 * (value - previous) if value >= previous else 2 * (previous - value) - 1
            )
            previous = value
    digits = []
    for number in numbers:
        while number > 7:
            digits.append("89abcdef"[number & 7])
            number >>= 3
        digits.append(str(number))
    words = np.frombuffer(bytes.fromhex("".join(digits) + "0" * (-len(digits) % 8)), ">u4")
    return struct.pack("<II", image.shape[1], image.shape[0]) + words.astype("<u4").tobytes()


def calibration(lens, **changes):
    fx, fy, cx, cy = lens.fx, lens.fy, lens.cx, lens.cy
    return {
        "width": lens.width,
        "height": lens.height,
        "distortion_model": lens.distortion_model,
        "d": list(lens.distortion or [0.0] * 5),
        "k": [fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0],
        "p": [fx, 0.0, cx, 0.0, 0.0, fy, cy, 0.0, 0.0, 0.0, 1.0, 0.0],
        "binning_x": 0,
        "binning_y": 0,
        "roi": region(),
    } | changes


def region(x_offset=0, y_offset=0, width=0, height=0, do_rectify=False):
    return {
        "x_offset": x_offset,
        "y_offset": y_offset,
        "width": width,
        "height": height,
        "do_rectify": do_rectify,
    }
