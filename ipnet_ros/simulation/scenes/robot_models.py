"""Reduced meshes of real robot arms and tools, each with a table of poses."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ipnet_ros.hand.state import Mesh

ASSET = Path(__file__).parents[2] / "assets" / "robots.npz"


class RobotModel(NamedTuple):
    """An arm stands at the origin on the plane z = 0. A tool starts there, and points along z."""

    is_arm: bool
    links: list[Mesh]
    poses: np.ndarray  # (poses, links, 3, 4) base_from_link
    tips: np.ndarray  # (poses, 3, 4) an arm's flange or a tool's far end, with z pointing outwards


@cache
def load_robot_models() -> dict[str, RobotModel]:
    models = {}
    with np.load(ASSET, allow_pickle=False) as arrays:
        arms = arrays["arms"].tolist()
        for name in arms + arrays["tools"].tolist():
            vertex_ends, face_ends = arrays[f"{name}/counts"].cumsum(axis=0)[:-1].T
            vertices = np.split(arrays[f"{name}/vertices"].astype(np.float64), vertex_ends)
            faces = np.split(arrays[f"{name}/faces"].astype(np.int32), face_ends)
            models[name] = RobotModel(
                is_arm=name in arms,
                links=list(map(Mesh, vertices, faces)),
                poses=arrays[f"{name}/poses"].astype(np.float64),
                tips=arrays[f"{name}/tips"].astype(np.float64),
            )
    return models
