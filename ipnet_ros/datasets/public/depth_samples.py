"""IPNet's training samples from a data set, cropped and augmented as in its paper."""

import math
from pathlib import Path

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.datasets.public.dataset import Labels
from ipnet_ros.datasets.public.epochs import Draw, Epochs
from ipnet_ros.datasets.simulated import Sample
from ipnet_ros.hand.fit import fit_hand
from ipnet_ros.hand.mano import ManoParameters, load_mano, spread_mano_vertices
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import JOINT_COUNT, WRIST
from ipnet_ros.hand.state import HandState

# The paper's augmentation: each sample gets one of these, at random.
_AUGMENTATIONS = ("turn", "shift", "scale", "none")
_MOST_SHIFT_M = 0.01
_SCALES = (0.8, 1.2)

_GUESSED_JOINT_ERROR_M = 0.02
_MOST_MANO_ERROR_M = 0.005  # A set's MANO parameters are used if they give its joints this well.


def image_up(turn: float = 0.0) -> np.ndarray:
    """Returns the image's upward direction (3,) in the camera frame, turned by so many radians."""
    return np.array([math.sin(turn), -math.cos(turn), 0.0])


class DepthSamples:
    """Maps a sample's index to a crop of `size` pixels, with joints and vertices in cube space.

    The mesh is MANO's if there is a path to it, and else our model's. `vertices` may be 0.
    """

    def __init__(
        self, epochs: Epochs, size: int, half_m: float, vertices: int, mano_path: Path | None = None
    ) -> None:
        self._epochs = epochs
        self._size = size
        self._half_m = half_m
        self._mano = load_mano(mano_path) if mano_path else None
        spread_vertices = spread_mano_vertices if mano_path else load_hand_model().spread_vertices
        self._vertices = spread_vertices(vertices)

    def __call__(self, index: int) -> Sample:
        draw = self._epochs.draw(index, _is_fully_labelled)
        crop = self._crop(draw)
        frame = DepthFrame(draw.dataset.depth(draw.frame), draw.labels.intrinsics)
        vertices = self._mesh(draw)[self._vertices] if len(self._vertices) else np.zeros((0, 3))
        sample = {
            "crop": crop.cut(frame, self._size),
            "joints": crop.to_cube(draw.labels.joints[0]),
            "vertices": crop.to_cube(vertices),
            "present": 1,
            "pose_weight": 1,
        }
        return {name: np.asarray(value, np.float32) for name, value in sample.items()}

    def _crop(self, draw: Draw) -> Crop:
        """Returns an upright crop round the labelled joints, augmented if it is for training."""
        centre = draw.labels.joints[0].mean(axis=0)
        turn = 0.0
        scale = 1.0
        if (rng := draw.rng) is not None:
            augmentation = _AUGMENTATIONS[rng.integers(len(_AUGMENTATIONS))]
            if augmentation == "turn":
                turn = rng.uniform(-math.pi, math.pi)
            elif augmentation == "shift":
                centre = centre + rng.uniform(-_MOST_SHIFT_M, _MOST_SHIFT_M, 3)
            elif augmentation == "scale":
                scale = rng.uniform(*_SCALES)
        return Crop(centre, image_up(turn), draw.labels.sides[0] == "left", self._half_m * scale)

    def _mesh(self, draw: Draw) -> np.ndarray:
        """Returns all vertices (V, 3): from the set's MANO parameters, or else fitted to joints."""
        if self._mano is None:
            return _fit_our_model(draw).vertices
        side = draw.labels.sides[0]
        true_joints = draw.labels.joints[0]
        label = draw.dataset.mano(draw.frame)
        if label is not None:
            fingers = self._mano.flat_fingers(label.fingers, label.basis, side)
            pose = np.concatenate([label.turn, fingers])
            vertices, joints = self._mano.skin(ManoParameters(pose, label.shape, np.zeros(3)), side)
            shift = true_joints[WRIST] - joints[WRIST]
            if np.linalg.norm(joints + shift - true_joints, axis=1).mean() < _MOST_MANO_ERROR_M:
                return vertices + shift
        vertices, _ = self._mano.skin(self._mano.fit(_fit_our_model(draw)), side)
        return vertices


def _is_fully_labelled(labels: Labels) -> bool:
    is_in_front = labels.joints[..., 2] > 0
    return bool(np.isfinite(labels.joints).all() and is_in_front.all())


def _fit_our_model(draw: Draw) -> HandState:
    """Fits our hand model to the labels, trusting little the joints that the set lacks."""
    skeleton = draw.dataset.skeleton
    _, labelled_joints = skeleton.shared
    errors = np.full(JOINT_COUNT, _GUESSED_JOINT_ERROR_M)
    errors[labelled_joints] = 0
    return fit_hand(skeleton.to_ours(draw.labels.joints[0]), draw.labels.sides[0], errors)
