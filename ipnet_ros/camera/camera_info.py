"""Intrinsics from a sensor_msgs CameraInfo, be it rclpy's or rosbags' of ROS 1 or 2."""

import re
from typing import Any

import numpy as np

from ipnet_ros.camera.intrinsics import DISTORTION_MODELS, Intrinsics
from ipnet_ros.errors import InputError

# What drivers and tools call each model, without case or punctuation. The digits are RealSense's
# enumeration. Its "modified" and "inverse" models order the terms differently, which moves a
# pixel by hundredths.
_MODEL_LABELS = {
    "plumb_bob": "plumbbob none pinhole radtan radialtangential opencv "
    "brownconrady modifiedbrownconrady inversebrownconrady 0 1 2 4",
    "rational_polynomial": "rationalpolynomial",
    "equidistant": "equidistant equi fisheye kannalabrandt kannalabrandt4 5",
}


def distortion_model(label: str) -> str:
    """Our name for a driver's or a tool's lens model. An unknown label comes back as it is."""
    plain = re.sub(r"^(rs2_)?distortion|[^a-z0-9]", "", label.lower()) or "none"
    return next((model for model, known in _MODEL_LABELS.items() if plain in known.split()), label)


def decode_intrinsics(info: Any, rectified: bool = False) -> Intrinsics:
    """The intrinsics of the image as it is sent, after its region of interest and binning.

    `rectified` is for an image that was undistorted after the driver, which P describes.
    """
    k, d, p = (_array_field(info, name) for name in "kdp")
    has_k, has_p = any(k[:6]), any(p[:8])
    if has_p and (rectified or not has_k):
        fx, cx, fy, cy = p[0], p[2], p[5], p[6]
    elif has_k:
        fx, cx, fy, cy = k[0], k[2], k[4], k[5]
    else:
        raise InputError("camera_info has neither K nor P: the camera is not calibrated")
    is_distorted = has_k and not rectified
    coefficients, model = _distortion(d if is_distorted else [], info.distortion_model)

    roi = info.roi
    binning_x, binning_y = info.binning_x or 1, info.binning_y or 1
    width, height = roi.width or info.width, roi.height or info.height
    intrinsics = Intrinsics(
        fx=fx / binning_x,
        fy=fy / binning_y,
        cx=(cx - roi.x_offset) / binning_x,
        cy=(cy - roi.y_offset) / binning_y,
        width=width // binning_x if width else None,
        height=height // binning_y if height else None,
        distortion=coefficients,
        distortion_model=model,
    )
    if intrinsics.cx == intrinsics.cy == 0:
        raise InputError(
            "camera_info puts the principal point at (0, 0): the camera is not calibrated"
        )
    return intrinsics


def _array_field(info: Any, name: str) -> list[float]:
    """ROS 1 spells these fields in upper case."""
    values = getattr(info, name) if hasattr(info, name) else getattr(info, name.upper())
    return np.ravel(values).tolist()


def _distortion(coefficients: list[float], label: str) -> tuple[tuple[float, ...], str]:
    """The coefficients and their model. Labels are often wrong, so no coefficient is dropped."""
    model = distortion_model(label)
    is_unknown = model not in DISTORTION_MODELS
    if not coefficients or (is_unknown and not any(coefficients)):
        return (), "plumb_bob"
    return tuple(coefficients), model
