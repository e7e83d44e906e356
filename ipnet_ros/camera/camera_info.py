"""Intrinsics from a sensor_msgs CameraInfo, be it rclpy's or rosbags' of ROS 1 or 2."""

from typing import Any

import numpy as np

from ipnet_ros.camera.intrinsics import DISTORTION_MODELS, Intrinsics
from ipnet_ros.errors import InputError

_MODEL_ALIASES = {"": "plumb_bob", "fisheye": "equidistant", "kannala_brandt": "equidistant"}


def decode_intrinsics(info: Any, rectified: bool = False) -> Intrinsics:
    """Those of the image as it is sent, after its region of interest and binning.

    `rectified` is for an image that was undistorted after the driver: P describes it, and K and D do not.
    """
    k, d, p = (
        np.ravel(getattr(info, name if hasattr(info, name) else name.upper())).tolist()
        for name in "kdp"
    )
    has_k, has_p = any(k[:6]), any(p[:8])
    coefficients: tuple[float, ...]
    if has_p and (rectified or not has_k):
        (fx, cx, fy, cy), coefficients, model = (p[0], p[2], p[5], p[6]), (), "plumb_bob"
    elif has_k:
        fx, cx, fy, cy = k[0], k[2], k[4], k[5]
        coefficients, model = (
            ((), "plumb_bob") if rectified else _distortion(d, info.distortion_model)
        )
    else:
        raise InputError("camera_info has neither K nor P: the camera is not calibrated")
    roi, across, down = info.roi, info.binning_x or 1, info.binning_y or 1
    width, height = roi.width or info.width, roi.height or info.height
    intrinsics = Intrinsics(
        fx / across,
        fy / down,
        (cx - roi.x_offset) / across,
        (cy - roi.y_offset) / down,
        width // across if width else None,
        height // down if height else None,
        coefficients,
        model,
    )
    if intrinsics.cx == intrinsics.cy == 0:
        raise InputError(
            "camera_info puts the principal point at (0, 0): the camera is not calibrated"
        )
    return intrinsics


def _distortion(coefficients: list[float], label: str) -> tuple[tuple[float, ...], str]:
    """Labels are often wrong, so they only tell a fisheye from the rest; every coefficient is applied."""
    model = _MODEL_ALIASES.get(label.lower(), label.lower())
    if not coefficients or (model not in DISTORTION_MODELS and not any(coefficients)):
        return (), "plumb_bob"
    return tuple(coefficients), model
