"""One hand over time: whether it is real, which side it is, where it will be, and its fitted state."""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING

import numpy as np

from ipnet_ros.estimators.observation import Observation, Region
from ipnet_ros.geometry.rotations import quaternions, rotation_vector
from ipnet_ros.hand.fit import fit_hand
from ipnet_ros.hand.measures import is_pinching, pinch_distance
from ipnet_ros.hand.state import HandState
from ipnet_ros.log_odds import probability
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.smoothing import JointFilter, gain

if TYPE_CHECKING:
    from ipnet_ros.hand.mano import ManoModel

# The log odds of being a hand, and the confidence in its pose, that a candidate needs in its first, second, ... frame.
# After the last it is dropped.
_TO_CONFIRM = ((4.0, 0.93), (2.5, 0.85), (1.5, 0.5), (1.5, 0.0))
# A track whose running presence falls below this has slid onto something else.
_LEAST_RUNNING_PRESENCE, _PRESENCE_MEMORY_FRAMES = 1.0, 4
# Summed log odds. Frames are far from independent, so each may add only so much, and the sum is capped.
_SIDE_STEP, _SIDE_SURE, _SIDE_CAP = 4.0, 10.0, 40.0
_SIDE_TRUST = 0.8
# The shape is the mean over a track's first frames. It then counts as so many that a poor start fades, but slowly.
_FRAMES_TO_LEARN_SHAPE, _SETTLED_SHAPE_FRAMES = 28, 600
# The network states its own error. On simulated scenes, a steady crop, the filter and the fit leave this much of it.
_ERROR_LEFT_AFTER_FIT = 0.85
_LONGEST_PREDICTION_S = 0.07
# Crops keep to a grid. Otherwise a rounding shifts the next crop onto other pixels, and a CPU and a GPU drift apart.
_CENTRE_GRID_M, _DIRECTION_GRID_M = 0.008, 0.012
_VELOCITY_CUTOFF_HZ, _DRIFT_CUTOFF_HZ = 5.0, 7.0

_ids = itertools.count(1)


class Track:
    def __init__(
        self, observation: Observation, mirrored: Observation | None, now: float, prior: float
    ) -> None:
        """`mirrored` is the reading as the less likely side; `prior` is the log odds that the detector adds."""
        self.observation, self.seen_at, self._prior = observation, now, prior
        self.id: int | None = None
        self.side_is_sure = False
        self._side_lead = self._presence = 0.0
        self._frames = 0
        self._frames_alone, self._had_partner = 0, False
        self._drift = np.zeros(3)
        self._pose: _FittedPose | None = None
        self.update(self.vote_on_side(observation, mirrored), now)

    @property
    def centre(self) -> np.ndarray:
        return self.observation.region.centre

    @property
    def confidence(self) -> float:
        """A hand read as the wrong side has a plausible pose that is far off."""
        return self.observation.confidence * probability(self._side_lead * _SIDE_TRUST)

    @property
    def doubts_side(self) -> bool:
        return self._side_lead < _SIDE_SURE

    @property
    def is_given_up(self) -> bool:
        if self.id is None:
            return self._presence + self._prior < 0 or self._frames >= len(_TO_CONFIRM)
        return self._presence < _LEAST_RUNNING_PRESENCE

    @property
    def _is_time_to_seek_partner(self) -> bool:
        """That is slow: once for a new hand, and at doubling intervals for one whose partner has gone."""
        return self._frames_alone == 1 or (
            self._had_partner and self._frames_alone.bit_count() == 1
        )

    def expected_region(self, now: float, has_free_slot: bool) -> Region:
        ahead = min(now - self.seen_at, _LONGEST_PREDICTION_S)
        centre = np.rint((self.centre + self._drift * ahead) / _CENTRE_GRID_M) * _CENTRE_GRID_M
        up = np.rint(self.observation.region.up / _DIRECTION_GRID_M) * _DIRECTION_GRID_M
        return Region(
            centre, up, self.observation.side, has_free_slot and self._is_time_to_seek_partner
        )

    def vote_on_side(self, own: Observation, mirrored: Observation | None) -> Observation:
        """Weighs this frame's reading as the track's side against the other, and returns the one that leads."""
        evidence = (
            own.side_evidence
            if mirrored is None
            else (own.side_evidence - mirrored.side_evidence) / 2
        )
        self._side_lead = min(
            self._side_lead + min(max(evidence, -_SIDE_STEP), _SIDE_STEP), _SIDE_CAP
        )
        if mirrored is not None and self._side_lead < 0:
            self._side_lead, self.side_is_sure, own = -self._side_lead, False, mirrored
        self.side_is_sure |= not self.doubts_side
        return own

    def update(self, observation: Observation, now: float) -> None:
        if now > self.seen_at:
            elapsed = now - self.seen_at
            speed = (observation.region.centre - self.centre) / elapsed
            self._drift += gain(_DRIFT_CUTOFF_HZ, elapsed) * (speed - self._drift)
        self.observation, self.seen_at = observation, now
        self._frames += 1
        self._presence += (observation.presence - self._presence) / min(
            self._frames, _PRESENCE_MEMORY_FRAMES
        )
        odds, confidence = _TO_CONFIRM[min(self._frames, len(_TO_CONFIRM)) - 1]
        if (
            self.id is None
            and self._presence + self._prior >= odds
            and self.confidence >= confidence
        ):
            self.id = next(_ids)
        self._had_partner |= observation.partner is not None
        self._frames_alone = 0 if observation.partner or self.id is None else self._frames_alone + 1

    def hand(self, smoothing: bool, mano_model: ManoModel | None) -> Hand | None:
        """Fits the latest observation. None if the fit is not finite."""
        assert self.id is not None
        observation, pose = self.observation, self._pose
        if pose is None or pose.state.side != observation.side:
            pose = _FittedPose(observation, self.seen_at)
        else:
            pose.update(observation, self.seen_at, smoothing)
        self._pose = pose if np.isfinite(pose.state.joints).all() else None
        if self._pose is None:
            return None
        return Hand(
            self.id,
            pose.state,
            self.confidence,
            _ERROR_LEFT_AFTER_FIT * observation.errors,
            self.side_is_sure,
            pose.pinching,
            pose.linear_velocity.copy(),
            pose.angular_velocity.copy(),
            mano_model,
        )


def compile_fit(observation: Observation) -> None:
    """Runs each compiled loop between an observation and a hand's messages."""
    pose = _FittedPose(observation, 0.0)
    pose.update(observation, 1.0, smoothing=True)
    _ = pose.state.vertices, quaternions(pose.state.rotations)


class _FittedPose:
    """Filters the joints and then fits them, so that bones stay rigid whatever the filter does."""

    def __init__(self, observation: Observation, now: float) -> None:
        self.state: HandState = fit_hand(observation.joints, observation.side, observation.errors)
        self.linear_velocity, self.angular_velocity = np.zeros((2, 3))
        self.pinching = is_pinching(pinch_distance(self.state), False)
        self._filter, self._time, self._frames = JointFilter(observation.joints), now, 1

    def update(self, observation: Observation, now: float, smoothing: bool) -> None:
        elapsed, before = now - self._time, self.state
        joints = (
            self._filter(observation.joints, observation.errors, elapsed)
            if smoothing
            else observation.joints
        )
        stiffness = self._frames if self._frames < _FRAMES_TO_LEARN_SHAPE else _SETTLED_SHAPE_FRAMES
        self.state = fit_hand(joints, observation.side, observation.errors, before, stiffness)
        share = gain(_VELOCITY_CUTOFF_HZ, elapsed)
        moved = self.state.position - before.position
        turned = rotation_vector(self.state.rotation @ before.rotation.T)
        self.linear_velocity = self.linear_velocity + share * (
            moved / elapsed - self.linear_velocity
        )
        self.angular_velocity = self.angular_velocity + share * (
            turned / elapsed - self.angular_velocity
        )
        self.pinching = is_pinching(pinch_distance(self.state), self.pinching)
        self._time, self._frames = now, self._frames + 1
