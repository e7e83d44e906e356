"""The one hand that drives the robot: whether it is still the same, and how well it is seen."""

import math

import numpy as np

from ipnet_ros.hand.skeleton import INDEX_TIP, JOINT_COUNT, PALM, THUMB_TIP, wrist_to_knuckle
from ipnet_ros.teleop.inputs import HandsReport, SeenHand
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.pose import Pose, separation
from ipnet_ros.teleop.status import Unsafe

# The most that a real hand changes between two frames: the tracker's noise, plus a top speed.
_WRIST_NOISE_M, _WRIST_SPEED_M_S = 0.08, 2.0
_TURN_NOISE_RAD, _TURN_SPEED_RAD_S = 0.35, 16.0
_FINGER_NOISE_M, _FINGER_SPEED_M_S = 0.03, 2.0
_PALM_LENGTH_NOISE_M = 0.015

# The tracker gives at least this error to a joint outside the image.
_OUT_OF_IMAGE_ERROR_M = 0.03
# A finger's four joints can be this uncertain behind an object. More of them mean a leaving hand.
_MOST_JOINTS_OUT_OF_IMAGE = 4
_LARGEST_MEAN_PALM_ERROR_M = 0.015
# The tracker's filter takes this long to forget a wrong guess after the doubt has cleared.
_SETTLING_S = 0.25
_PINCHING_TIPS = [THUMB_TIP, INDEX_TIP]


class FollowedHand:
    """Follows one track for one engagement. Raises `Unsafe` once it may be another hand."""

    def __init__(self, frame: HandsReport, received_at: float, options: TeleopOptions) -> None:
        side = options.followed_side
        candidates = [hand for hand in frame.hands if hand.side == side]
        if not candidates:
            raise Unsafe(f"no {side} hand is in view")
        if len(candidates) > 1:
            raise Unsafe(f"{len(candidates)} {side} hands are in view")
        self.hand = candidates[0]
        self._options = options
        if doubt := self._doubt_about(self.hand):
            raise Unsafe(doubt)

        self._frame = frame
        self._frame_at = received_at
        self._seen_at = received_at
        self._seen_stamp = frame.stamp
        self._is_missing = False
        self._doubt = ""
        self._doubted_at = -math.inf
        # What came before the press is not known, so each joint has to settle first.
        self._joints_doubted_at = np.full(JOINT_COUNT, received_at)
        self._grasp_point = _grasp_point(self.hand)

    @property
    def pause_reason(self) -> str:
        """Why the newest frame must not drive the robot. Empty if it may."""
        if self._is_missing:
            return "the hand is out of sight"
        return self._doubt if self._seen_at - self._doubted_at < _SETTLING_S else ""

    @property
    def clear_joints(self) -> np.ndarray:
        """(21,) bool: the joints that are clearly seen, and have been for a moment."""
        return self._seen_at - self._joints_doubted_at >= _SETTLING_S

    @property
    def lead_point(self) -> Pose:
        """What the tool moves with: the point that `follow` names, with the wrist's rotation."""
        wrist = self.hand.wrist
        if self._options.follow == "wrist":
            return wrist
        return Pose(wrist.position + wrist.rotation.apply(self._grasp_point), wrist.rotation)

    def update(self, frame: HandsReport, now: float) -> bool:
        """Takes in a frame. Returns False if it only repeats the last one."""
        if frame.frame_id != self._frame.frame_id:
            raise Unsafe(
                f"the camera's frame changed from {self._frame.frame_id!r} to {frame.frame_id!r}"
            )
        if frame.stamp < self._frame.stamp:
            raise Unsafe("the camera's time went back")
        matches = [hand for hand in frame.hands if hand.track_id == self.hand.track_id]
        if len(matches) > 1:
            raise Unsafe("two hands have the same id")
        # A tracker whose camera has gone silent repeats the last stamp, with no hands.
        self._is_missing = self._is_missing or not matches
        elapsed = frame.stamp - self._seen_stamp
        self._check_gap(max(elapsed, now - self._seen_at))
        if frame.stamp == self._frame.stamp:
            return False

        self._frame = frame
        self._frame_at = now
        if matches:
            self._check_continuity(self.hand, matches[0], elapsed)
            self._accept(matches[0], now)
        return True

    def check_timeouts(self, now: float) -> None:
        if now - self._frame_at > self._options.tracker_timeout:
            raise Unsafe("the tracker went silent")
        self._check_gap(now - self._seen_at)

    def _check_gap(self, seconds: float) -> None:
        if self._is_missing and seconds >= self._options.max_gap:
            raise Unsafe("the hand was lost")

    def _check_continuity(self, before: SeenHand, after: SeenHand, elapsed: float) -> None:
        """Raises `Unsafe` for a change that no hand could make in `elapsed` seconds."""
        if after.side != before.side:
            raise Unsafe("the hand's side changed")
        distance, angle = separation(before.wrist, after.wrist)
        if distance > _WRIST_NOISE_M + _WRIST_SPEED_M_S * elapsed:
            raise Unsafe("the hand jumped, and may be another one")

        # A pose that the tracker itself doubts may flip about. It drives nothing, so it may.
        if self._doubt_about(before) or self._doubt_about(after):
            return
        if angle > _TURN_NOISE_RAD + _TURN_SPEED_RAD_S * elapsed:
            raise Unsafe("the wrist turned faster than a hand can")
        if abs(_palm_length(after) - _palm_length(before)) > _PALM_LENGTH_NOISE_M:
            raise Unsafe("the hand changed size, and may be another one")
        is_clear = self.clear_joints & ~self._uncertain_joints(after)
        joint_steps = np.linalg.norm(after.keypoints - before.keypoints, axis=1)
        if (joint_steps[is_clear] > _FINGER_NOISE_M + _FINGER_SPEED_M_S * elapsed).any():
            raise Unsafe("the hand changed shape faster than a hand can")

    def _accept(self, hand: SeenHand, now: float) -> None:
        before, self.hand = self.hand, hand
        self._is_missing = False
        self._seen_at = now
        self._seen_stamp = self._frame.stamp
        self._joints_doubted_at[self._uncertain_joints(hand)] = now
        if doubt := self._doubt_about(hand):
            self._doubt = doubt
            self._doubted_at = now
            self._joints_doubted_at[:] = now
        # What the fingertips do while they are hidden is dropped, so they never move the arm late.
        if self.clear_joints[_PINCHING_TIPS].all():
            self._grasp_point += _grasp_point(hand) - _grasp_point(before)

    def _uncertain_joints(self, hand: SeenHand) -> np.ndarray:
        return hand.joint_errors > self._options.max_joint_error

    def _doubt_about(self, hand: SeenHand) -> str:
        """Returns why the hand as a whole cannot be trusted, or an empty string."""
        is_out = hand.joint_errors >= _OUT_OF_IMAGE_ERROR_M
        if is_out[list(PALM)].any() or is_out.sum() > _MOST_JOINTS_OUT_OF_IMAGE:
            return "the hand is leaving the image, or is largely hidden"
        if hand.confidence < self._options.min_confidence:
            return "the tracker's confidence in the hand is low"
        if hand.joint_errors[list(PALM)].mean() > _LARGEST_MEAN_PALM_ERROR_M:
            return "the palm is not clearly seen"
        return ""


def _grasp_point(hand: SeenHand) -> np.ndarray:
    """Midway between the tips of the thumb and the index finger, in the wrist's frame."""
    x, y, z = hand.keypoints[_PINCHING_TIPS].mean(axis=0)
    return np.array([z, y, -x])  # Keypoints have z along the hand, and x out of the palm.


def _palm_length(hand: SeenHand) -> float:
    return float(np.linalg.norm(wrist_to_knuckle(hand.keypoints)))
