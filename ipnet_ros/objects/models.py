"""Meshes from the YCB Object and Model Set (Calli et al., CC BY 4.0).

The simulator uses all the scans. Eleven of them can be tracked by name.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.errors import OptionError

ASSET = Path(__file__).parent.parent / "assets" / "objects.npz"
# How many turns about z count as the same pose, as the Keypoint Transformer's paper has it.
_TURNS = {
    "cracker_box": 2,
    "sugar_box": 2,
    "mustard_bottle": 2,
    "potted_meat_can": 2,
    "banana": 1,
    "pitcher_base": 72,
    "bleach_cleanser": 2,
    "bowl": 72,
    "mug": 72,
    "power_drill": 1,
    "scissors": 1,
}
OBJECT_NAMES = tuple(_TURNS)
_CORNER_BITS = np.indices((2, 2, 2)).reshape(3, 8).T
BOX_EDGES = np.array(
    [(corner, corner | bit) for corner in range(8) for bit in (1, 2, 4) if not corner & bit]
)


class Scan(NamedTuple):
    """A scanned object, in metres."""

    ycb_name: str
    vertices: np.ndarray
    faces: np.ndarray
    distances: np.ndarray  # signed, on a grid that spans the mesh's box
    grips: np.ndarray  # rows of centre, closing direction, direction of approach, and width


@dataclass(frozen=True, eq=False)
class ObjectModel:
    """An object that can be tracked, in metres, in YCB-Video's frame for it."""

    name: str
    ycb_name: str
    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3), anticlockwise from outside
    corners: np.ndarray  # (8, 3) of the box; z changes fastest, then y
    symmetries: np.ndarray  # (S, 3, 3), the identity first


@cache
def load_scans() -> dict[str, Scan]:
    """Every scan by its name, which has no YCB number unless several share the name."""
    with np.load(ASSET, allow_pickle=False) as arrays:
        names = arrays["names"].tolist()
        vertex_ends = arrays["vertex_counts"].cumsum()
        face_ends = arrays["face_counts"].cumsum()
        vertices = np.split(arrays["vertices"].astype(np.float64), vertex_ends[:-1])
        faces = np.split(arrays["faces"].astype(np.int32), face_ends[:-1])
        distances = arrays["distances_mm"] / 1000
        grips = arrays["grips"].astype(np.float64)
    scans = map(Scan, names, vertices, faces, distances, grips)
    return {_short_name(scan.ycb_name): scan for scan in scans}


def _short_name(ycb_name: str) -> str:
    """`025_mug` becomes `mug`, but `065-a_cups` stays as it is."""
    number, _, name = ycb_name.partition("_")
    return name if number.isdigit() else ycb_name


@cache
def load_object(name: str) -> ObjectModel:
    if name not in _TURNS:
        raise OptionError(f"object {name!r} is not one of {', '.join(OBJECT_NAMES)}")
    scan = load_scans()[name]
    corners = np.where(_CORNER_BITS, scan.vertices.max(axis=0), scan.vertices.min(axis=0))
    angles = np.linspace(0, 2 * np.pi, _TURNS[name], endpoint=False)
    symmetries = Rotation.from_rotvec(angles[:, None] * (0, 0, 1)).as_matrix()
    return ObjectModel(name, scan.ycb_name, scan.vertices, scan.faces, corners, symmetries)
