"""A folder of depth images with their calibration, as `ipnet track` reads it."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml
from numpy.typing import ArrayLike

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError
from ipnet_ros.sources.folder_layout import CALIBRATION_NAME


class FolderWriter:
    """Writes `000000.png`, `000001.png` and so on, and `camera_info.yaml`."""

    def __init__(self, path: Path, intrinsics: Intrinsics) -> None:
        self._path = path
        self._intrinsics = intrinsics
        self._count = 0
        path.mkdir(parents=True, exist_ok=True)

    def write(self, millimetres: np.ndarray) -> None:
        if millimetres.dtype != np.uint16 or millimetres.ndim != 2:
            raise InputError(
                "a depth PNG takes one channel of uint16, "
                f"not {millimetres.dtype} {millimetres.shape}"
            )
        if self._count == 0:
            height, width = millimetres.shape
            write_calibration(self._path / CALIBRATION_NAME, self._intrinsics, width, height)
        # Not cv2.imwrite, which does not raise on a full disk.
        _, png = cv2.imencode(".png", millimetres)
        (self._path / f"{self._count:06d}.png").write_bytes(png.tobytes())
        self._count += 1


def write_calibration(path: Path, intrinsics: Intrinsics, width: int, height: int) -> None:
    """Write the YAML of ROS's camera_calibration_parsers."""
    calibration = {
        "image_width": width,
        "image_height": height,
        "camera_name": "depth",
        "camera_matrix": _matrix_entry(intrinsics.matrix),
        "distortion_model": intrinsics.distortion_model,
        "distortion_coefficients": _matrix_entry([intrinsics.distortion or (0,) * 5]),
        "rectification_matrix": _matrix_entry(np.eye(3)),
        "projection_matrix": _matrix_entry(intrinsics.matrix @ np.eye(3, 4)),
    }
    text = yaml.safe_dump(calibration, sort_keys=False, default_flow_style=None, width=200)
    path.write_text(text, "utf-8")


def _matrix_entry(values: ArrayLike) -> dict[str, Any]:
    matrix = np.asarray(values, np.float64)
    rows, columns = matrix.shape
    return {"rows": rows, "cols": columns, "data": matrix.ravel().tolist()}
