"""A folder of depth images, as `ipnet track` reads it."""

from pathlib import Path

import cv2
import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError
from ipnet_ros.sources.calibration import CALIBRATION_NAME, write_calibration


class FolderWriter:
    """Writes `000000.png`, `000001.png`, ... and `camera_info.yaml` into a folder that holds no other images."""

    def __init__(self, path: Path, intrinsics: Intrinsics) -> None:
        self._path, self._intrinsics = path, intrinsics
        self._count = 0
        path.mkdir(parents=True, exist_ok=True)

    def write(self, millimetres: np.ndarray) -> None:
        if millimetres.dtype != np.uint16 or millimetres.ndim != 2:
            raise InputError(
                f"a depth PNG takes one channel of uint16, not {millimetres.dtype} {millimetres.shape}"
            )
        if self._count == 0:
            height, width = millimetres.shape
            write_calibration(self._path / CALIBRATION_NAME, self._intrinsics, width, height)
        (self._path / f"{self._count:06d}.png").write_bytes(
            cv2.imencode(".png", millimetres)[1].tobytes()
        )
        self._count += 1
