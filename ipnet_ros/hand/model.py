"""The skinned right hand and forearm, in the wrist frame: x towards the middle knuckle, z out of the back."""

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
    mean_vertices: np.ndarray  # (V, 3) float32
    vertex_shapes: np.ndarray  # (shapes, V, 3) float32, metres per standard deviation
    bones: np.ndarray  # (V, influences), heaviest first
    weights: np.ndarray  # (V, influences) float32; each row sums to 1


class HandModel:
    """`angles` follow ANGLE_NAMES; `shape` is in standard deviations of adult hands."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self.rig = Rig(*(arrays[name] for name in Rig._fields))
        self.surface = Surface(*(arrays[name] for name in Surface._fields))
        self.faces = arrays["faces"]
        self.arm_faces = arrays["arm_faces"]
        self.hand_vertex_count = int(self.faces.max()) + 1
        self.shape_count = len(self.rig.joint_shapes)
        self.digest = hashlib.sha256(
            b"".join(arrays[name].tobytes() for name in sorted(arrays))
        ).hexdigest()[:16]

    def rest_joints(self, shape: np.ndarray) -> np.ndarray:
        return shaped_joints(self.rig, _checked(shape, (self.shape_count,), "shape"))

    def pose(self, angles: np.ndarray, shape: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Joint positions (21, 3) and orientations (21, 3, 3)."""
        return forward_kinematics(
            self.rig, self.rest_joints(shape), _checked(angles, (len(ANGLE_NAMES),), "angles")
        )

    def skin(
        self, angles: np.ndarray, shape: np.ndarray, wrist_from_forearm: np.ndarray | None = None
    ) -> np.ndarray:
        """float32 vertices (V, 3): the hand's, then the forearm's."""
        return skinned(
            self.rig,
            self.surface,
            _checked(angles, (len(ANGLE_NAMES),), "angles"),
            _checked(shape, (self.shape_count,), "shape"),
            _STRAIGHT_WRIST
            if wrist_from_forearm is None
            else _checked(wrist_from_forearm, (3, 3), "the wrist's bend"),
        )

    def spread_vertices(self, count: int) -> np.ndarray:
        """Indices of hand vertices, each as far as possible from those before it."""
        vertices = self.surface.mean_vertices[: self.hand_vertex_count].astype(np.float64)
        distances = np.full(len(vertices), np.inf)
        chosen = [int(vertices[:, 0].argmax())]
        while len(chosen) < min(count, len(vertices)):
            distances = np.minimum(
                distances, np.linalg.norm(vertices - vertices[chosen[-1]], axis=1)
            )
            chosen.append(int(distances.argmax()))
        return np.array(chosen[:count], dtype=np.int64)


@cache
def load_hand_model() -> HandModel:
    with np.load(ASSET, allow_pickle=False) as arrays:
        return HandModel({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def _checked(values: np.ndarray, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Kernels check no bounds, and compile again for each new array type."""
    array = np.array(values, dtype=np.float64, order="C")
    if array.shape != shape:
        raise InputError(f"{name} must be an array of size {shape}, not {array.shape}")
    return array


@kernel
def _bone_transforms(
    rig: Rig, angles: np.ndarray, shape: np.ndarray, bend: np.ndarray
) -> np.ndarray:
    hinges = hinge_transforms(rig, shaped_joints(rig, shape), angles).reshape(-1, 12)
    x, y, z = bend[2, 1] - bend[1, 2], bend[0, 2] - bend[2, 0], bend[1, 0] - bend[0, 1]
    twice_sine = max(np.sqrt(x * x + y * y + z * z), 1e-12)
    half_bend = np.empty((3, 3))
    angle = np.arctan2(twice_sine, bend[0, 0] + bend[1, 1] + bend[2, 2] - 1.0)
    turn_about(x / twice_sine, y / twice_sine, z / twice_sine, angle / 2, half_bend)

    transforms = np.zeros((FIRST_HINGE_BONE + len(hinges), 12), np.float32)
    for i in range(3):
        transforms[PALM_BONE, 5 * i] = 1.0
        for j in range(3):
            transforms[FOREARM_BONE, 4 * i + j] = bend[i, j]
            transforms[HALF_WRIST_BONE, 4 * i + j] = half_bend[i, j]
    for hinge in range(len(hinges)):
        for entry in range(12):
            transforms[FIRST_HINGE_BONE + hinge, entry] = hinges[hinge, entry]
    return transforms


@kernel
def skinned(
    rig: Rig, surface: Surface, angles: np.ndarray, shape: np.ndarray, bend: np.ndarray
) -> np.ndarray:
    vertices = surface.mean_vertices.copy()
    coordinates = vertices.reshape(-1)
    for component in range(len(shape)):
        amount, direction = (
            np.float32(shape[component]),
            surface.vertex_shapes[component].reshape(-1),
        )
        for i in range(len(coordinates)):
            coordinates[i] += amount * direction[i]

    moves, bones, weights = (
        _bone_transforms(rig, angles, shape, bend),
        surface.bones,
        surface.weights,
    )
    for vertex in range(len(vertices)):
        x, y, z = vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2]
        new_x = new_y = new_z = np.float32(0.0)
        for influence in range(weights.shape[1]):
            weight, bone = weights[vertex, influence], bones[vertex, influence]
            if weight == 0.0:
                break
            new_x += weight * (
                moves[bone, 0] * x + moves[bone, 1] * y + moves[bone, 2] * z + moves[bone, 3]
            )
            new_y += weight * (
                moves[bone, 4] * x + moves[bone, 5] * y + moves[bone, 6] * z + moves[bone, 7]
            )
            new_z += weight * (
                moves[bone, 8] * x + moves[bone, 9] * y + moves[bone, 10] * z + moves[bone, 11]
            )
        vertices[vertex, 0], vertices[vertex, 1], vertices[vertex, 2] = new_x, new_y, new_z
    return vertices
