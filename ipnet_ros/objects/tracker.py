"""A known object's pose: refined against the depth, followed from frame to frame, and reported only while seen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.state import HandState, Mesh
from ipnet_ros.objects.evidence import Evidence, evidence
from ipnet_ros.objects.fit import best_shift, refine
from ipnet_ros.objects.models import load_object
from ipnet_ros.objects.surface import load_surface
from ipnet_ros.objects.view import View, view_of

_SEARCH_M, _NEAREST_M = 0.04, 0.1
_MEMORY_S = 0.5
_CONFIDENCE_TO_START, _CONFIDENCE_TO_KEEP = 0.8, 0.25
# A sliver fits well at many poses, so with less than this share in plain view the pose would drift unnoticed.
_LEAST_SEEN = 0.1
# What a pose's merit counts for against a likelier one's. Depth alone cannot tell a box from itself upside down.
_NEXT_BEST = 0.92
_STARTS = 4
_COARSE, _FINE = np.geomspace(2, 1, 8), np.ones(6)
_GOLDEN = (1 + math.sqrt(5)) / 2
_ICOSAHEDRON = np.array(
    [np.roll((0, a, b * _GOLDEN), k) for a in (1, -1) for b in (1, -1) for k in range(3)]
)
_TILTS = Rotation.from_rotvec(
    np.vstack([np.zeros(3), 0.42 * _ICOSAHEDRON / math.hypot(1, _GOLDEN)])
).as_matrix()
_WITH_A_HANDLE = ("mug", "pitcher_base")


@dataclass(frozen=True, eq=False)
class HeldObject:
    name: str
    pose: np.ndarray = field(repr=False)  # 4 x 4 camera_from_object
    confidence: float  # 0 to 1, that the depth shows this object there

    @cached_property
    def mesh(self) -> Mesh:
        model = load_object(self.name)
        return Mesh(model.vertices @ self.pose[:3, :3].T + self.pose[:3, 3], model.faces)


class Fit(NamedTuple):
    pose: np.ndarray  # 4 x 4 camera_from_object
    evidence: Evidence

    @property
    def confidence(self) -> float:
        return (
            self.evidence.confidence
            if self.evidence.clear >= _LEAST_SEEN * self.evidence.outline
            else 0.0
        )


class ObjectTracker:
    def __init__(self, name: str) -> None:
        self._model, self._surface = load_object(name), load_surface(name)
        self._middle, points = self._model.corners.mean(axis=0), self._surface.points
        self._reach = float(np.linalg.norm(points, axis=1).max()) + _SEARCH_M
        base = points[points[:, 2] < points[:, 2].min() + 0.008]
        self._foot = (base.min(axis=0) + base.max(axis=0)) / 2
        self._warm_up()
        self.reset()

    def reset(self) -> None:
        self._last, self._last_stamp, self._frames = np.eye(4), -math.inf, 0

    def update(
        self,
        frame: DepthFrame,
        stamp: float,
        guesses: Sequence[np.ndarray],
        hands: Sequence[HandState],
    ) -> HeldObject | None:
        """`guesses` are rough 4 x 4 poses, the likeliest first. Without any, an object that was seen is followed."""
        guesses = [pose for pose in guesses if np.isfinite(pose).all() and pose[2, 3] > _NEAREST_M]
        self._frames += 1
        seen = []
        if 0 <= stamp - self._last_stamp <= _MEMORY_S:
            followed = self.fit(frame, hands, self._last, search=False)
            if followed.confidence < _CONFIDENCE_TO_START:
                followed = max(
                    followed, self.fit(frame, hands, self._last), key=lambda fit: fit.evidence.merit
                )
            if followed.confidence >= _CONFIDENCE_TO_KEEP:
                seen.append(followed)
                # One guess a frame may challenge it, so that a wrong pose does not last.
                guesses = [guesses[self._frames % len(guesses)]] if guesses else []
            guesses = [self._turned_like_the_last(guess) for guess in guesses]
        fits = (self.fit(frame, hands, guess) for guess in guesses)
        seen += [fit for fit in fits if fit.confidence >= _CONFIDENCE_TO_START]
        if not seen:
            return None
        best = seen[
            int(np.argmax([fit.evidence.merit * _NEXT_BEST**rank for rank, fit in enumerate(seen)]))
        ]
        self._last, self._last_stamp = best.pose, stamp
        return HeldObject(self._model.name, best.pose.copy(), best.confidence)

    def fit(
        self, frame: DepthFrame, hands: Sequence[HandState], start: np.ndarray, search: bool = True
    ) -> Fit:
        """With `search`, the start may be about 3 cm and 25 degrees off; without, about 1 cm."""
        surface, centre = self._surface, start[:3, :3] @ self._middle + start[:3, 3]
        view, axes = view_of(frame, centre, self._reach, hands)
        pose, coarse = axes.T @ np.column_stack([start[:3, :3], centre]), _COARSE * view.noise
        if search:
            tilted = (np.column_stack([tilt @ pose[:, :3], pose[:, 3]]) for tilt in _TILTS)
            shifted = sorted(
                (best_shift(each, surface, view, 160) for each in tilted), key=lambda each: -each[0]
            )
            refined = [refine(each, surface, view, coarse, 200) for _, each in shifted[:_STARTS]]
            pose = self._ranked(view, refined, 500)[0]
            if self._model.name in _WITH_A_HANDLE:
                pose = self._spun_to_its_handle(view, pose)
        pose = refine(
            refine(pose, surface, view, coarse, 200), surface, view, _FINE * view.noise, 600
        )
        in_camera = np.vstack([axes @ pose, (0, 0, 0, 1)])
        in_camera[:3, 3] -= in_camera[:3, :3] @ self._middle
        return Fit(in_camera, evidence(pose, surface, view, 1500))

    def _turned_like_the_last(self, pose: np.ndarray) -> np.ndarray:
        turned, pose = pose[:3, :3] @ self._model.symmetries, pose.copy()
        pose[:3, :3] = turned[(turned * self._last[:3, :3]).sum(axis=(1, 2)).argmax()]
        return pose

    def _ranked(self, view: View, poses: list[np.ndarray], points: int) -> list[np.ndarray]:
        return sorted(poses, key=lambda pose: -evidence(pose, self._surface, view, points).merit)

    def _spun_to_its_handle(self, view: View, pose: np.ndarray) -> np.ndarray:
        """About the vessel's own axis: a guess, made under the symmetry, says nothing of where the handle is."""
        rotations = pose[:, :3] @ self._model.symmetries[::3]
        spun = [
            np.column_stack([turned, pose[:, 3] + (pose[:, :3] - turned) @ self._foot])
            for turned in rotations
        ]
        best = [
            refine(each, self._surface, view, _FINE[:4] * view.noise, 600)
            for each in self._ranked(view, spun, 1000)[:3]
        ]
        return self._ranked(view, best, 1500)[0]

    def _warm_up(self) -> None:
        ahead, model = np.eye(4), load_hand_model()
        ahead[2, 3] = 0.5
        hand = HandState(
            "right",
            np.eye(3),
            ahead[:3, 3],
            np.zeros(len(ANGLE_NAMES)),
            np.zeros(model.shape_count),
        )
        self.fit(
            DepthFrame(np.full((48, 64), 500, np.uint16), Intrinsics(60, 60, 32, 24)), [hand], ahead
        )
