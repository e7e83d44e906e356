"""The skinned model of a right hand and forearm.

It lies in the wrist frame: x points to the middle knuckle, and z out of the back of the hand.
"""

import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ipnet_ros.compiled import kernel
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.rotations import turn_about
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.kinematics import Rig, forward_kinematics, hinge_transforms, shaped_joints

ASSET = Path(__file__).parent.parent / "assets" / "hand_model.npz"

# The skin's bones: these three, then each finger's hinges in turn.
FOREARM_BONE, HALF_WRIST_BONE, PALM_BONE, FIRST_HINGE_BONE = range(4)
_STRAIGHT_WRIST = np.eye(3)


class Surface(NamedTuple):
    """The skin of the hand model, for linear blend skinning."""

    mean_vertices: np.ndarray  # (V, 3) float32
    vertex_shapes: np.ndarray  # (shapes, V, 3) float32, metres per standard deviation
    bones: np.ndarray  # (V, influences), heaviest first
    weights: np.ndarray  # (V, influences) float32; each row sums to 1


class HandModel:
    """Poses the model's joints and skin, in metres.

    `angles` are radians in the order of `ANGLE_NAMES`. `shape` is in standard deviations of adult
    hands.
    """

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.rig = Rig(*(arrays[name] for name in Rig._fields))
        self.surface = Surface(*(arrays[name] for name in Surface._fields))
        self.faces = arrays["faces"]
        self.arm_faces = arrays["arm_faces"]
        self.hand_vertex_count = int(self.faces.max()) + 1
        self.shape_count = len(self.rig.joint_shapes)
        content = b"".join(arrays[name].tobytes() for name in sorted(arrays))
        self.digest = hashlib.sha256(content).hexdigest()[:16]

    def rest_joints(self, shape: np.ndarray) -> np.ndarray:
        """The joints (21, 3) of the flat hand."""
        return shaped_joints(self.rig, _checked(shape, (self.shape_count,), "shape"))

    def pose(self, angles: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Joint positions (21, 3) and orientations (21, 3, 3)."""
        angles = _checked(angles, (len(ANGLE_NAMES),), "angles")
        return forward_kinematics(self.rig, self.rest_joints(shape), angles)

    def skin(
        self, angles: np.ndarray, shape: np.ndarray, wrist_from_forearm: np.ndarray | None = None
    ) -> np.ndarray:
        """float32 vertices (V, 3): the hand's, then the forearm's."""
        angles = _checked(angles, (len(ANGLE_NAMES),), "angles")
        shape = _checked(shape, (self.shape_count,), "shape")
        bend = _STRAIGHT_WRIST
        if wrist_from_forearm is not None:
            bend = _checked(wrist_from_forearm, (3, 3), "the wrist's bend")
        return skinned(self.rig, self.surface, angles, shape, bend)

    def spread_vertices(self, count: int) -> np.ndarray:
        """Indices of hand vertices, each as far as possible from those before it."""
        vertices = self.surface.mean_vertices[: self.hand_vertex_count].astype(np.float64)
        distances = np.full(len(vertices), np.inf)
        chosen = [int(vertices[:, 0].argmax())]
        while len(chosen) < min(count, len(vertices)):
            from_newest = np.linalg.norm(vertices - vertices[chosen[-1]], axis=1)
            distances = np.minimum(distances, from_newest)
            chosen.append(int(distances.argmax()))
        return np.array(chosen[:count], dtype=np.int64)


@cache
def load_hand_model() -> HandModel:
    with np.load(ASSET, allow_pickle=False) as arrays:
        return HandModel({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def _checked(values: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    """`values` as a contiguous float64 array of this shape.

    Kernels check no bounds, and would compile again for each other type of array.
    """
    array = np.array(values, dtype=np.float64, order="C")
    if array.shape != shape:
        raise InputError(f"{name} must be an array of size {shape}, not {array.shape}")
    return array


@kernel
def _bone_transforms(
    rig: Rig, angles: np.ndarray, shape: np.ndarray, bend: np.ndarray
) -> np.ndarray:
    """posed_from_flat for each bone of the skin: (bones, 3, 4) in float32."""
    hinges = hinge_transforms(rig, shaped_joints(rig, shape), angles).reshape(-1, 3, 4)
    x, y, z = bend[2, 1] - bend[1, 2], bend[0, 2] - bend[2, 0], bend[1, 0] - bend[0, 1]
    twice_sine = max(np.sqrt(x * x + y * y + z * z), 1e-12)
    half_bend = np.empty((3, 3))
    angle = np.arctan2(twice_sine, bend[0, 0] + bend[1, 1] + bend[2, 2] - 1.0)
    turn_about(x / twice_sine, y / twice_sine, z / twice_sine, angle / 2, half_bend)

    transforms = np.zeros((FIRST_HINGE_BONE + len(hinges), 3, 4), np.float32)
    for i in range(3):
        transforms[PALM_BONE, i, i] = 1.0
        for j in range(3):
            transforms[FOREARM_BONE, i, j] = bend[i, j]
            transforms[HALF_WRIST_BONE, i, j] = half_bend[i, j]
    for hinge in range(len(hinges)):
        for i in range(3):
            for j in range(4):
                transforms[FIRST_HINGE_BONE + hinge, i, j] = hinges[hinge, i, j]
    return transforms


@kernel
def skinned(
    rig: Rig, surface: Surface, angles: np.ndarray, shape: np.ndarray, bend: np.ndarray
) -> np.ndarray:
    """Linear blend skinning: the float32 vertices (V, 3). `bend` is wrist_from_forearm (3, 3)."""
    vertices = surface.mean_vertices.copy()
    coordinates = vertices.reshape(-1)
    for component in range(len(shape)):
        amount = np.float32(shape[component])
        direction = surface.vertex_shapes[component].reshape(-1)
        for i in range(len(coordinates)):
            coordinates[i] += amount * direction[i]

    transforms = _bone_transforms(rig, angles, shape, bend)
    bones, weights = surface.bones, surface.weights
    for vertex in range(len(vertices)):
        x, y, z = vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2]
        new_x = new_y = new_z = np.float32(0.0)
        for influence in range(weights.shape[1]):
            weight = weights[vertex, influence]
            if weight == 0.0:
                break
            bone = bones[vertex, influence]
            new_x += weight * _coordinate(transforms, bone, 0, x, y, z)
            new_y += weight * _coordinate(transforms, bone, 1, x, y, z)
            new_z += weight * _coordinate(transforms, bone, 2, x, y, z)
        vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2] = new_x, new_y, new_z
    return vertices


@kernel
def _coordinate(
    transforms: np.ndarray, bone: int, axis: int, x: float, y: float, z: float
) -> float:
    """One coordinate of the point (x, y, z) after the bone's transform."""
    return (
        transforms[bone, axis, 0] * x
        + transforms[bone, axis, 1] * y
        + transforms[bone, axis, 2] * z
        + transforms[bone, axis, 3]
    )
