"""IPNet's samples from a data set: an upright crop about the labelled joints, with the paper's augmentation."""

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

_SHIFT_M, _SCALES = 0.01, (0.8, 1.2)
_GUESSED_JOINT_M = 0.02
_AGREEMENT_M = 0.005


def image_up(turn: float = 0.0) -> np.ndarray:
    return np.array([math.sin(turn), -math.cos(turn), 0.0])


class DepthSamples:
    def __init__(
        self, epochs: Epochs, size: int, half_m: float, vertices: int, mano_path: Path | None = None
    ) -> None:
        """`vertices` of MANO, if there is a path to it, or else of our model. With 0, none are computed."""
        self._epochs, self._size, self._half_m = epochs, size, half_m
        self._mano = load_mano(mano_path) if mano_path else None
        self._vertices = (spread_mano_vertices if mano_path else load_hand_model().spread_vertices)(
            vertices
        )

    def __call__(self, index: int) -> Sample:
        draw = self._epochs.draw(index, _is_whole)
        joints, crop = draw.labels.joints[0], self._crop(draw)
        vertices = self._mesh(draw)[self._vertices] if len(self._vertices) else np.zeros((0, 3))
        sample = {
            "crop": crop.cut(
                DepthFrame(draw.dataset.depth(draw.frame), draw.labels.intrinsics), self._size
            ),
            "joints": crop.to_cube(joints),
            "vertices": crop.to_cube(vertices),
            "present": 1,
            "pose_weight": 1,
        }
        return {name: np.asarray(value, np.float32) for name, value in sample.items()}

    def _crop(self, draw: Draw) -> Crop:
        """With one of four treatments: a turn, a shift, a change of size, or none."""
        centre, turn, scale, rng = draw.labels.joints[0].mean(axis=0), 0.0, 1.0, draw.rng
        if rng is not None:
            treatment = rng.integers(4)
            turn = rng.uniform(-math.pi, math.pi) if treatment == 0 else turn
            centre = centre + rng.uniform(-_SHIFT_M, _SHIFT_M, 3) if treatment == 1 else centre
            scale = rng.uniform(*_SCALES) if treatment == 2 else scale
        return Crop(centre, image_up(turn), draw.labels.sides[0] == "left", self._half_m * scale)

    def _mesh(self, draw: Draw) -> np.ndarray:
        """From the set's MANO parameters where they give its joints, and otherwise from a fit to the joints."""
        if self._mano is None:
            return _fitted(draw).vertices
        side, labelled = draw.labels.sides[0], draw.labels.joints[0]
        if (label := draw.dataset.mano(draw.frame)) is not None:
            pose = np.concatenate(
                [label.turn, self._mano.flat_fingers(label.fingers, label.basis, side)]
            )
            vertices, joints = self._mano.skin(ManoParameters(pose, label.shape, np.zeros(3)), side)
            shift = labelled[WRIST] - joints[WRIST]
            if np.linalg.norm(joints + shift - labelled, axis=1).mean() < _AGREEMENT_M:
                return vertices + shift
        return self._mano.skin(self._mano.fit(_fitted(draw)), side)[0]


def _is_whole(labels: Labels) -> bool:
    return bool(np.isfinite(labels.joints).all() and (labels.joints[..., 2] > 0).all())


def _fitted(draw: Draw) -> HandState:
    skeleton, errors = draw.dataset.skeleton, np.full(JOINT_COUNT, _GUESSED_JOINT_M)
    errors[skeleton.shared[1]] = 0
    return fit_hand(skeleton.to_ours(draw.labels.joints[0]), draw.labels.sides[0], errors)
