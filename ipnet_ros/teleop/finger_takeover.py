"""Decides when the operator may take over a robot finger that could be gripping something.

A finger's closure is 0 in a flat hand, and 1 in a hand with all its fingertips at the thumb.
"""

from typing import NamedTuple

import numpy as np

from ipnet_ros.hand.angles import angles_from_degrees
from ipnet_ros.hand.measures import retargeting_keypoints
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import FINGERS, Side, wrist_to_knuckle
from ipnet_ros.hand.state import HandState

_CLOSED_HAND_DEGREES = {
    "thumb_cmc_flexion": 17,
    "thumb_cmc_abduction": 31,
    "thumb_mcp_flexion": 16,
    "thumb_ip_flexion": 20,
    **{f"{finger}_mcp_flexion": 49 for finger in FINGERS[1:]},
    **{f"{finger}_pip_flexion": 47 for finger in FINGERS[1:]},
    **{f"{finger}_dip_flexion": 25 for finger in FINGERS[1:]},
}
# These are closures.
_LEAST_GRIP = 0.2  # a robot finger that is less closed holds nothing
_MEETING_TOLERANCE = 0.02
_CLEARLY_CLOSED = 0.8
_CLEAR_OPENING = 0.2


class Stroke(NamedTuple):
    """Some values in the flat hand, and how they change from there to the closed hand."""

    flat: np.ndarray
    change: np.ndarray

    def closure(self, values: np.ndarray, chosen: list[int]) -> float:
        """Returns the share of the stroke that the chosen rows of `values` have made."""
        change = self.change[chosen].ravel()
        travel = (values - self.flat)[chosen].ravel()
        return float(travel @ change / (change @ change)) if change.any() else 0.0


def flat_and_closed_keypoints(side: Side) -> tuple[np.ndarray, np.ndarray]:
    """Returns the (21, 3) keypoints of an average hand at closures 0 and 1."""

    def keypoints(**degrees: float) -> np.ndarray:
        shape = np.zeros(load_hand_model().shape_count)
        hand = HandState(side, np.eye(3), np.zeros(3), angles_from_degrees(**degrees), shape)
        return retargeting_keypoints(hand)

    return keypoints(), keypoints(**_CLOSED_HAND_DEGREES)


class FingerTakeover:
    """One robot finger: the `joints` that follow the same `keypoints` of the operator's hand."""

    def __init__(
        self, joints: list[int], keypoints: list[int], robot: Stroke, human: Stroke
    ) -> None:
        self.joints = joints
        self.keypoints = keypoints
        self._robot = robot
        self._human = human
        self.is_waiting = False
        self._grip = 0.0  # the robot finger's closure at the press
        self._most_closed = 0.0  # the operator's largest closure since

    def closure(self, positions: np.ndarray) -> float:
        """The robot finger's closure, given the positions of all the hand's joints."""
        return self._robot.closure(positions, self.joints)

    def start(self, command: np.ndarray) -> None:
        """Begins to wait if the finger is not open in `command`, which holds all the joints."""
        self._grip = self.closure(command)
        self.is_waiting = self._grip >= _LEAST_GRIP
        self._most_closed = 0.0

    def update(self, goal: np.ndarray, keypoints: np.ndarray) -> None:
        """Ends the wait once `goal`, the joints that the (21, 3) keypoints ask for, grips too."""
        has_met = self.closure(goal) >= self._grip - _MEETING_TOLERANCE

        # The robot may be closed farther than a hand can ask for. Closing and opening frees it.
        closure = self._human.closure(self._at_average_size(keypoints), self.keypoints)
        self._most_closed = max(self._most_closed, closure)
        was_closed = self._most_closed >= _CLEARLY_CLOSED
        has_reopened = was_closed and closure < self._most_closed - _CLEAR_OPENING
        if has_met or has_reopened:
            self.is_waiting = False

    def _at_average_size(self, keypoints: np.ndarray) -> np.ndarray:
        own, average = (np.linalg.norm(wrist_to_knuckle(k)) for k in (keypoints, self._human.flat))
        return keypoints * (average / own) if own else keypoints
