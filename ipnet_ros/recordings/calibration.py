"""`camera_info.yaml`, in the format of ROS's camera_calibration_parsers."""

from pathlib import Path
from typing import Any

import yaml

from ipnet_ros.camera.intrinsics import Intrinsics

CALIBRATION_NAME = "camera_info.yaml"


def write_calibration(path: Path, intrinsics: Intrinsics, width: int, height: int) -> None:
    fx, fy, cx, cy = intrinsics.fx, intrinsics.fy, intrinsics.cx, intrinsics.cy
    distortion = intrinsics.distortion or (0,) * 5

    def matrix(rows: int, *numbers: float) -> dict[str, Any]:
        return {"rows": rows, "cols": len(numbers) // rows, "data": [float(number) for number in numbers]}

    calibration = {
        "image_width": width,
        "image_height": height,
        "camera_name": "depth",
        "camera_matrix": matrix(3, fx, 0, cx, 0, fy, cy, 0, 0, 1),
        "distortion_model": intrinsics.distortion_model,
        "distortion_coefficients": matrix(1, *distortion),
        "rectification_matrix": matrix(3, 1, 0, 0, 0, 1, 0, 0, 0, 1),
        "projection_matrix": matrix(3, fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0),
    }
    path.write_text(yaml.safe_dump(calibration, sort_keys=False, default_flow_style=None, width=200), "utf-8")
