"""One hand over time, in the world frame."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ipnet_ros.estimators.hypothesis import Hypothesis
from ipnet_ros.hand.skeleton import Side, centre_of
from ipnet_ros.tracking.camera import Camera
from ipnet_ros.tracking.clock import SHORTEST_PERIOD_S
from ipnet_ros.tracking.config import CONFIG
from ipnet_ros.tracking.evidence import Evidence
from ipnet_ros.tracking.fusion import View, fuse
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.joint_filter import low_pass_gain
from ipnet_ros.tracking.measurement import Measurement
from ipnet_ros.tracking.pose import Pose, first_pose, next_pose

if TYPE_CHECKING:
    from ipnet_ros.hand.mano import ManoModel

_ids = itertools.count(1)


class _Estimate(NamedTuple):
    """The fused joints at one time, before any filter."""

    time: float
    joints: np.ndarray  # (21, 3)
    errors: np.ndarray  # (21,)
    velocity: np.ndarray  # (3,) of the centre


class Track:
    """A track is tentative until it is confirmed, and only then has an id.

    It moves in steps, each of which takes at most one frame from each camera. Every further camera
    does the step again with one more view, so that a step is as long with four cameras as with one.
    """

    def __init__(self, measurement: Measurement) -> None:
        self.id: int | None = None
        self.views: dict[Camera, View] = {}  # of the cameras that saw it in their latest frame
        self.reading: Hypothesis = measurement.best  # the latest that it took in
        self._born_at = measurement.time
        self._evidence = Evidence(measurement)
        self._cameras_in_step: set[Camera] = set()
        self._estimate = _Estimate(
            self._born_at, self.reading.joints, self.reading.errors, np.zeros(3)
        )
        self._estimate_before: _Estimate | None = None
        self._pose: Pose | None = None  # fitted only when the hand is reported
        self._pose_before: Pose | None = None
        self.update(measurement)

    @property
    def is_confirmed(self) -> bool:
        return self.id is not None

    @property
    def is_seen(self) -> bool:
        return bool(self.views)

    @property
    def seen_at(self) -> float:
        return self._estimate.time

    @property
    def side(self) -> Side:
        return self._evidence.side

    @property
    def side_is_sure(self) -> bool:
        return self._evidence.side_is_sure

    @property
    def doubts_side(self) -> bool:
        return abs(self._evidence.right) < CONFIG.side_threshold

    @property
    def error(self) -> float:
        """The mean expected error of its joints."""
        return sum(self._estimate.errors.tolist()) / len(self._estimate.errors)

    @property
    def speed(self) -> float:
        return math.hypot(*self._estimate.velocity)

    @property
    def confidence(self) -> float:
        """The probability that it is a hand of its side, lowered as the expected error grows."""
        relative_error = self.error / CONFIG.half_confidence_error
        return self._evidence.probability / (1 + relative_error**4)

    @property
    def is_well_read(self) -> bool:
        """If it is not, it may have locked on wrongly, and a fresh crop could do better."""
        return self.is_seen and self.error < CONFIG.half_confidence_error * 2 / 3

    def predict(self, time: float) -> np.ndarray:
        """Where its joints (21, 3) will be."""
        ahead = min(time - self.seen_at, CONFIG.view_lifetime)
        return self._estimate.joints + self._estimate.velocity * ahead

    def has_ended(self, now: float) -> bool:
        waited = CONFIG.max_age + SHORTEST_PERIOD_S
        if not self.is_seen and now - self.seen_at > waited:
            return True
        if self.is_confirmed:
            return self._evidence.existence < -CONFIG.confirmation_threshold
        return self._evidence.existence < 0 or self.seen_at - self._born_at > waited

    def forget_views(self, camera: Camera, now: float) -> None:
        """Drops that camera's view, which its new frame outdates, and any that are too old."""
        self.views = {
            other: view
            for other, view in self.views.items()
            if other is not camera and now - view.time <= CONFIG.view_lifetime
        }

    def update(self, measurement: Measurement) -> None:
        """Takes in a measurement. One that was not read as the track's side only votes on that."""
        side_before = self.side
        self._evidence.add_side(measurement)
        if self.side != side_before:
            self.views = {}
            self._pose = self._pose_before = None
        reading = measurement.readings.get(self.side)
        if reading is None:
            return
        self.reading = reading
        self._evidence.add_reading(measurement, reading)
        if not self.is_confirmed and self._evidence.existence >= CONFIG.confirmation_threshold:
            self.id = next(_ids)

        if measurement.camera in self._cameras_in_step:
            self._begin_step()
        self._cameras_in_step.add(measurement.camera)
        view = View(measurement.time, reading.joints, reading.errors, measurement.line_of_sight)
        self.views[measurement.camera] = view
        self._estimate = self._fused()
        self._pose = None

    def hand(self, smoothing: bool, mano_model: ManoModel | None) -> Hand | None:
        """The hand to report, or None if its fit is not finite."""
        assert self.id is not None
        time, joints, errors, _ = self._estimate
        if self._pose:
            pose = self._pose
        elif self._pose_before:
            pose = next_pose(self._pose_before, time, joints, errors, smoothing)
        else:
            pose = first_pose(time, self.side, joints, errors)
        if not np.isfinite(pose.state.joints).all():
            self._pose_before = None
            return None
        self._pose = pose
        return Hand(
            track_id=self.id,
            state=pose.state,
            confidence=self.confidence,
            joint_errors=errors.copy(),
            side_is_sure=self.side_is_sure,
            pinching=pose.pinching,
            linear_velocity=pose.linear_velocity.copy(),
            angular_velocity=pose.angular_velocity.copy(),
            mano_model=mano_model,
            holding=self._evidence.holding,
        )

    def _begin_step(self) -> None:
        self._cameras_in_step = set()
        self._estimate_before = self._estimate
        self._pose_before = self._pose or self._pose_before

    def _fused(self) -> _Estimate:
        before = self._estimate_before
        time = max(view.time for view in self.views.values())
        velocity = np.zeros(3) if before is None else before.velocity
        joints, errors = fuse(list(self.views.values()), time, velocity)
        if before is not None:
            elapsed = max(time - before.time, SHORTEST_PERIOD_S)
            new_velocity = (centre_of(joints) - centre_of(before.joints)) / elapsed
            gain = low_pass_gain(CONFIG.derivative_cutoff, elapsed)
            velocity = velocity + gain * (new_velocity - velocity)
        return _Estimate(time, joints, errors, velocity)
