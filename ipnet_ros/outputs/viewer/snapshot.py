"""What the viewer keeps of one moment."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ipnet_ros.outputs.camera_view import CameraView


class Snapshot(NamedTuple):
    number: int  # counted from 0
    seconds: float  # since the first; it rises even where the stamps do not
    views: Mapping[str, CameraView]  # each camera's latest, thinned
    newest: CameraView | None  # the one with this moment's hands
    body_poses: Mapping[str, np.ndarray]  # the robot's
    status: str
