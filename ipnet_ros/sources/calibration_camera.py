"""One camera of a calibration file: its intrinsics and the unit of its depth."""

from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.camera_info import decode_intrinsics, distortion_model
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError
from ipnet_ros.sources.calibration_keys import COEFFICIENTS, Fields

_ROI_KEYS = ("x_offset", "y_offset", "width", "height")


class Camera(NamedTuple):
    intrinsics: Intrinsics
    depth_unit: float | None  # Metres per unit, if the file says.
    is_cropped: bool  # It has a region of interest.


def read_camera(fields: Fields, rectified: bool) -> Camera:
    """Read the fields as the node reads a CameraInfo message."""
    fields.check_unknown_keys()
    width, height = image_size(fields)
    model = fields.text("distortion_model") or fields.text("camera_model")
    if fields.number("fisheye_model"):
        model = "equidistant"
    roi = {key: _whole(f"roi's {key}", fields.roi(key)) for key in _ROI_KEYS}
    info = SimpleNamespace(
        k=_camera_matrix(fields),
        d=_distortion(fields, distortion_model(model) == "equidistant"),
        p=fields.numbers("projection_matrix", 12),
        distortion_model=model,
        width=width,
        height=height,
        binning_x=_whole("binning_x", fields.number("binning_x")),
        binning_y=_whole("binning_y", fields.number("binning_y")),
        roi=SimpleNamespace(**roi),
    )
    return Camera(decode_intrinsics(info, rectified), _depth_unit(fields), any(roi.values()))


def image_size(fields: Fields) -> tuple[int, int]:
    """The calibrated width and height; 0 where the file does not say."""
    separate = (fields.number("image_width"), fields.number("image_height"))
    width, height = fields.numbers("resolution", 2) or separate
    return _whole("the image's width", width), _whole("the image's height", height)


def _whole(name: str, number: float) -> int:
    if not (0 <= number < 2**32 and number.is_integer()):
        raise InputError(f"{name} must be a whole number of pixels, not {number:g}")
    return int(number)


def _camera_matrix(fields: Fields) -> list[float]:
    """K's nine numbers, row by row. Empty if the file has only a projection matrix."""
    field = "camera_matrix" if "camera_matrix" in fields else "intrinsic_matrix"
    numbers = fields.numbers(field, 9, 4, 12, 16)
    if not numbers and "fx" in fields:
        names = ("fx", "fy", "cx", "cy")
        if missing := [name for name in names if name not in fields]:
            raise InputError(f"it has fx, but no {missing[0]}")
        numbers = [fields.number(name) for name in names]
    if not any(numbers):
        return []
    if len(numbers) == 4:
        fx, fy, cx, cy = numbers
        return [fx, 0, cx, 0, fy, cy, 0, 0, 1]

    columns = 3 if len(numbers) == 9 else 4
    matrix = np.reshape(numbers, (-1, columns))[:3, :3]
    if field == "intrinsic_matrix" and not matrix[:2, 2].any():
        matrix = matrix.T  # Open3D and MATLAB list it column by column.
    if matrix[1, 0] or matrix[2].tolist() != [0, 0, 1]:
        raise InputError(f"{field} must be [fx, 0, cx, 0, fy, cy, 0, 0, 1], not {numbers}")
    return matrix.ravel().tolist()


def _distortion(fields: Fields, is_fisheye: bool) -> list[float]:
    """The coefficients in OpenCV's order, from a list or from keys such as k1."""
    listed = fields.numbers("distortion_coefficients", 0, 4, 5, 8, 12, 14)
    names = ("k1", "k2", "k3", "k4", "k5", "k6", "p1", "p2") if is_fisheye else COEFFICIENTS
    named = [fields.number(name) for name in names]
    if not any(named):
        return listed
    if any(listed) and np.trim_zeros(listed, "b") != np.trim_zeros(named, "b"):
        raise InputError("its list of distortion coefficients differs from its k1, k2 and so on")
    if "k4" in fields and "p1" not in fields and not is_fisheye:
        raise InputError("k1 to k4 look like a fisheye's; add `distortion_model: equidistant`")
    return named


def _depth_unit(fields: Fields) -> float | None:
    """Metres per unit. Tools mean three things by a depth scale, whose values never overlap."""
    scale = fields.number("depth_scale")
    if scale >= 100:  # Units per metre: Open3D and ScanNet.
        return 1 / scale
    if scale > 0.01:  # Millimetres per unit: BOP.
        return scale / 1000
    return scale if scale > 0 else None  # Metres per unit: RealSense.
