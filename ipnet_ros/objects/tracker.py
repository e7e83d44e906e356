"""Tracks a known object's pose.

Rough poses are refined against the depth, the best is followed from frame to frame, and it is
reported only while the depth bears it out.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.state import HandState, Mesh
from ipnet_ros.objects.evidence import Evidence, evidence
from ipnet_ros.objects.fit import best_shift, refine
from ipnet_ros.objects.models import load_object
from ipnet_ros.objects.surface import load_surface
from ipnet_ros.objects.view import View, view_of

_SEARCH_M = 0.04  # How far beyond the object its view reaches.
_NEAREST_M = 0.1
_MEMORY_S = 0.5  # How long the last pose remains a start.
# At the first, under 2% of simulated objects of a similar size pass for the named one.
_CONFIDENCE_TO_START, _CONFIDENCE_TO_KEEP = 0.85, 0.25
# However well a patch fits, it does not tell which object it is part of.
_LEAST_OUTLINE_TO_START = 0.15
# A sliver fits at many poses, so with less than this share in view the pose would drift unnoticed.
_LEAST_SEEN = 0.1
# A pose's score is multiplied by this for each likelier pose before it. The order must count, as
# depth alone cannot tell a box from itself upside down.
_RANK_DISCOUNT = 0.92
_WITH_A_HANDLE = ("mug", "pitcher_base")
_BASE_THICKNESS_M = 0.008

# The search tries these tilts: none, and 24 degrees about each corner of an icosahedron.
_GOLDEN = (1 + math.sqrt(5)) / 2
_ICOSAHEDRON = unit(
    np.array([np.roll((0, a, b * _GOLDEN), k) for a in (1, -1) for b in (1, -1) for k in range(3)])
)
_TILTS = Rotation.from_rotvec(np.vstack([np.zeros(3), 0.42 * _ICOSAHEDRON])).as_matrix()
_TILTS_REFINED, _SPINS_REFINED = 4, 3
# The scale of each ICP step, in units of the view's noise.
_COARSE, _FINE = np.geomspace(2, 1, 8), np.ones(6)
# How many surface points each stage uses.
_GRID_POINTS, _COARSE_POINTS, _FINE_POINTS = 160, 200, 600
_TILT_RANKING_POINTS, _SPIN_RANKING_POINTS, _EVIDENCE_POINTS = 500, 1000, 1500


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
        is_in_view = self.evidence.clear >= _LEAST_SEEN * self.evidence.silhouette
        return self.evidence.confidence if is_in_view else 0.0

    @property
    def identifies_object(self) -> bool:
        """Whether this fit is enough to report an object that is not being followed."""
        shows_outline = self.evidence.outline_seen >= _LEAST_OUTLINE_TO_START
        return shows_outline and self.confidence >= _CONFIDENCE_TO_START


class ObjectTracker:
    """Follows one object, named as in `OBJECT_NAMES`, through one camera's frames."""

    def __init__(self, name: str) -> None:
        self._model = load_object(name)
        self._surface = load_surface(name)
        self._middle = self._model.corners.mean(axis=0)
        points = self._surface.points
        self._reach = float(np.linalg.norm(points, axis=1).max()) + _SEARCH_M
        # A vessel's axis goes through the middle of its base; a handle moves the box's off it.
        base = points[points[:, 2] < points[:, 2].min() + _BASE_THICKNESS_M]
        self._base_centre = (base.min(axis=0) + base.max(axis=0)) / 2
        self._warm_up()
        self.reset()

    def reset(self) -> None:
        self._last_pose = np.eye(4)
        self._last_stamp = -math.inf
        self._frame_count = 0

    def update(
        self,
        frame: DepthFrame,
        stamp: float,
        guesses: Sequence[np.ndarray],
        hands: Sequence[HandState],
    ) -> HeldObject | None:
        """The object in this frame, if it is seen. `stamp` is in seconds.

        `guesses` are rough 4 x 4 poses, the likeliest first. An object that was just seen is
        followed without any.
        """
        guesses = [pose for pose in guesses if np.isfinite(pose).all() and pose[2, 3] > _NEAREST_M]
        self._frame_count += 1
        accepted = []
        if 0 <= stamp - self._last_stamp <= _MEMORY_S:
            followed = self._follow(frame, hands)
            if followed.confidence >= _CONFIDENCE_TO_KEEP:
                accepted.append(followed)
                # One guess a frame may challenge it, so that a wrong pose does not last.
                guesses = [guesses[self._frame_count % len(guesses)]] if guesses else []
            guesses = [self._nearest_symmetry(guess) for guess in guesses]
        fits = [self.fit(frame, hands, guess) for guess in guesses]
        accepted += [fit for fit in fits if fit.identifies_object]
        if not accepted:
            return None
        scores = [fit.evidence.score * _RANK_DISCOUNT**rank for rank, fit in enumerate(accepted)]
        best = accepted[int(np.argmax(scores))]
        self._last_pose = best.pose
        self._last_stamp = stamp
        return HeldObject(self._model.name, best.pose.copy(), best.confidence)

    def fit(
        self, frame: DepthFrame, hands: Sequence[HandState], start: np.ndarray, search: bool = True
    ) -> Fit:
        """Refines the 4 x 4 pose `start` against the depth.

        With `search`, it may be about 3 cm and 25 degrees off; without, about 1 cm.
        """
        centre = start[:3, :3] @ self._middle + start[:3, 3]
        view, camera_from_view = view_of(frame, centre, self._reach, hands)
        pose = camera_from_view.T @ np.column_stack([start[:3, :3], centre])
        if search:
            pose = self._search_tilts(view, pose)
            if self._model.name in _WITH_A_HANDLE:
                pose = self._search_for_handle(view, pose)
        pose = refine(pose, self._surface, view, _COARSE * view.noise, _COARSE_POINTS)
        pose = refine(pose, self._surface, view, _FINE * view.noise, _FINE_POINTS)
        camera_from_object = np.vstack([camera_from_view @ pose, (0, 0, 0, 1)])
        camera_from_object[:3, 3] -= camera_from_object[:3, :3] @ self._middle
        return Fit(camera_from_object, evidence(pose, self._surface, view, _EVIDENCE_POINTS))

    def _follow(self, frame: DepthFrame, hands: Sequence[HandState]) -> Fit:
        """Refines the last pose, and searches about it too if that leaves doubt."""
        refined = self.fit(frame, hands, self._last_pose, search=False)
        if refined.confidence >= _CONFIDENCE_TO_START:
            return refined
        searched = self.fit(frame, hands, self._last_pose)
        return max(refined, searched, key=lambda fit: fit.evidence.score)

    def _nearest_symmetry(self, pose: np.ndarray) -> np.ndarray:
        """Of the poses that count as the same as `pose`, the nearest to the last one."""
        rotations = pose[:3, :3] @ self._model.symmetries
        likeness = (rotations * self._last_pose[:3, :3]).sum(axis=(1, 2))
        nearest = pose.copy()
        nearest[:3, :3] = rotations[likeness.argmax()]
        return nearest

    def _search_tilts(self, view: View, pose: np.ndarray) -> np.ndarray:
        """Tries each tilt on a grid of shifts, refines the best few, and returns the best."""
        tilted = [np.column_stack([tilt @ pose[:, :3], pose[:, 3]]) for tilt in _TILTS]
        scored = [best_shift(each, self._surface, view, _GRID_POINTS) for each in tilted]
        scored.sort(key=lambda score_and_pose: -score_and_pose[0])
        refined = [
            refine(shifted, self._surface, view, _COARSE * view.noise, _COARSE_POINTS)
            for _, shifted in scored[:_TILTS_REFINED]
        ]
        return self._best_first(view, refined, _TILT_RANKING_POINTS)[0]

    def _search_for_handle(self, view: View, pose: np.ndarray) -> np.ndarray:
        """Spins a vessel about its axis, as a guess says nothing of where its handle is."""
        base_centre = pose[:, 3] + pose[:, :3] @ self._base_centre
        spun = [
            np.column_stack([rotation, base_centre - rotation @ self._base_centre])
            for rotation in pose[:, :3] @ self._model.symmetries[::3]
        ]
        refined = [
            refine(each, self._surface, view, _FINE[:4] * view.noise, _FINE_POINTS)
            for each in self._best_first(view, spun, _SPIN_RANKING_POINTS)[:_SPINS_REFINED]
        ]
        return self._best_first(view, refined, _EVIDENCE_POINTS)[0]

    def _best_first(self, view: View, poses: list[np.ndarray], points: int) -> list[np.ndarray]:
        return sorted(poses, key=lambda pose: -evidence(pose, self._surface, view, points).score)

    def _warm_up(self) -> None:
        """Runs each compiled loop once, so that the first frame is as quick as the rest."""
        ahead = np.eye(4)
        ahead[2, 3] = 0.5
        mean_shape = np.zeros(load_hand_model().shape_count)
        hand = HandState("right", np.eye(3), ahead[:3, 3], np.zeros(len(ANGLE_NAMES)), mean_shape)
        wall = DepthFrame(np.full((48, 64), 500, np.uint16), Intrinsics(60, 60, 32, 24))
        self.fit(wall, [hand], ahead)
