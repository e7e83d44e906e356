"""The dead man's switch, and the one track that it is engaged on. `now` is seconds on a steady clock."""

import math

import numpy as np

from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.signals import HandsFrame, SeenHand, Unsafe

# A wrist that moves farther than this between two sightings is another hand that took over the track.
_JUMP_M, _FASTEST_WRIST_M_S = 0.08, 2.0


class Button:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._held_at = -math.inf
        self._released = False

    def update(self, held: bool, now: float) -> bool:
        """Whether this is a fresh press.

        One needs a release before it, so a taped button or a publisher that comes back starts nothing. It also needs
        a whole timeout without "held", which a bouncing contact or two publishers that disagree never leave.
        """
        fresh = held and self._released and now - self._held_at >= self._timeout
        self._released = not held
        if held:
            self._held_at = now
        return fresh

    def distrust(self) -> None:
        self._released = False

    def check_held(self, now: float) -> None:
        if self._released:
            raise Unsafe("the button was released")
        if now - self._held_at > self._timeout:
            raise Unsafe("the button's messages stopped")


class FollowedTrack:
    """Raises `Unsafe` as soon as it is not certain that the frames still show the hand that was chosen."""

    def __init__(self, frame: HandsFrame, received_at: float, options: TeleopOptions) -> None:
        side = options.followed_side
        candidates = [hand for hand in frame.hands if hand.side == side]
        if len(candidates) != 1:
            raise Unsafe(
                f"{len(candidates)} {side} hands are in view"
                if candidates
                else f"no {side} hand is in view"
            )
        self.hand = candidates[0]
        self.is_lost = False
        self._options = options
        self._frame = frame
        self._frame_at = self._seen_at = received_at
        self._seen_stamp = frame.stamp

    def update(self, frame: HandsFrame, now: float) -> SeenHand | None:
        """The hand, unless the frame lacks it or is a repeat."""
        if frame.frame_id != self._frame.frame_id:
            raise Unsafe(
                f"the camera's frame changed from {self._frame.frame_id!r} to {frame.frame_id!r}"
            )
        if frame.stamp < self._frame.stamp:
            raise Unsafe("the camera's time went back")
        is_repeat = frame.stamp == self._frame.stamp
        if not is_repeat:
            self._frame, self._frame_at = frame, now
        hand = next((hand for hand in frame.hands if hand.track_id == self.hand.track_id), None)
        self.is_lost = self.is_lost or hand is None
        self._check_gap(max(now - self._seen_at, frame.stamp - self._seen_stamp))
        if hand is None or is_repeat:
            return None
        if hand.side != self.hand.side:
            raise Unsafe("the hand's side changed")
        step = np.linalg.norm(hand.wrist.position - self.hand.wrist.position)
        if step > _JUMP_M + _FASTEST_WRIST_M_S * (frame.stamp - self._seen_stamp):
            raise Unsafe("the hand jumped, and may be another one")
        self.hand, self.is_lost = hand, False
        self._seen_at, self._seen_stamp = now, frame.stamp
        return hand

    def check(self, now: float) -> None:
        if now - self._frame_at > self._options.tracker_timeout:
            raise Unsafe("the tracker went silent")
        self._check_gap(now - self._seen_at)

    def _check_gap(self, gap: float) -> None:
        if self.is_lost and gap >= self._options.max_gap:
            raise Unsafe("the hand was lost")
