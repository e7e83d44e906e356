"""The motions of one hand, each a pure function of the time in seconds."""

import math
from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np

from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.simulation.hands.poses import ENDS, KNUCKLES, MIDDLES, SPREADS, THUMB, pinched

# "gestures" holds each for half a second, and takes another half to reach the next.
GESTURES = ("open", "fist", "open", "pinch", "open", "point", "victory")
SWEEP_SPEED = 0.5  # metres a second
FASTEST_TURN = math.radians(30) * 30  # radians a second: 30 degrees a frame at 30 Hz

# "pinches" rests at each of these shifts of the wrist in turn: the corners of a box.
PINCH_PLACES = tuple(product((-0.06, 0.07), (-0.08, 0.16), (-0.08, 0.1)))
PINCH_PERIOD_S = 2.5
_PINCH_TRAVEL_S = 1.0

_PALM_FORWARDS = -1.3  # the forearm's roll

Poses = dict[str, np.ndarray]  # joint angles by name


class Posture(NamedTuple):
    """A right arm at one instant, in metres and radians."""

    angles: np.ndarray  # of the hand's joints
    shift: tuple[float, float, float] = (0.0, 0.0, 0.0)  # of the wrist, from its usual place
    roll: float = _PALM_FORWARDS  # of the forearm
    flexion: float = -0.5  # of the wrist
    deviation: float = 0.0


def named_poses(rest: np.ndarray) -> Poses:
    """The poses of `GESTURES`, for a hand whose joints are `rest` when it is flat."""

    def pose(thumb_degrees: tuple[float, ...], curls: tuple[float, ...]) -> np.ndarray:
        curl = np.array(curls)
        degrees = np.zeros(len(ANGLE_NAMES))
        degrees[THUMB] = thumb_degrees
        degrees[SPREADS] = (1 - curl) * (11, 0, -9, -20)
        degrees[KNUCKLES] = 4 + 80 * curl
        degrees[MIDDLES] = 4 + 96 * curl
        degrees[ENDS] = 2 + 62 * curl
        return np.radians(degrees)

    over_the_fingers = (8, 34, 8, 36, -4, 62)
    return {
        "open": pose((-5, 12, 0, 0, 0, 0), (0, 0, 0, 0)),
        "fist": pose(over_the_fingers, (1, 1, 1, 1)),
        "pinch": pinched(rest, pose((17, 31, 2, 16, -4, 20), (0.5, 0.15, 0.1, 0.1)), 1, 0.005),
        "point": pose(over_the_fingers, (0, 1, 1, 1)),
        "victory": pose((28, 36, 8, 40, 0, 45), (0, 0, 1, 1)),
    }


def _swing(seconds: float, period: float) -> float:
    return math.sin(2 * math.pi * seconds / period)


def _still(poses: Poses, seconds: float) -> Posture:
    return Posture(poses["open"])


def _wave(poses: Poses, seconds: float) -> Posture:
    curl = 0.2 * (1 + _swing(seconds, 2.6))
    return Posture(
        angles=poses["open"] + curl * (poses["fist"] - poses["open"]),
        shift=(0.02 * _swing(seconds, 5), 0.04 * _swing(seconds, 2), 0.02 * _swing(seconds, 3)),
        deviation=0.25 * _swing(seconds, 2),
    )


def _gestures(poses: Poses, seconds: float) -> Posture:
    number = math.floor(seconds)
    current = poses[GESTURES[number % len(GESTURES)]]
    following = poses[GESTURES[(number + 1) % len(GESTURES)]]
    progress = math.sin(math.pi * max(seconds % 1 - 0.5, 0)) ** 2
    turned_over = math.sin(math.pi * seconds / 23) ** 6
    return Posture(
        angles=current + progress * (following - current),
        shift=(
            0.03 * _swing(seconds, 6.1),
            0.03 * _swing(seconds, 4.3),
            0.02 * _swing(seconds, 3.7),
        ),
        roll=_PALM_FORWARDS + 2.3 * turned_over,
        flexion=-0.5 + 0.25 * _swing(seconds, 5.3),
    )


def _sweep(poses: Poses, seconds: float) -> Posture:
    sideways = abs(SWEEP_SPEED * seconds % 0.6 - 0.3) - 0.03
    return Posture(poses["open"], shift=(0.0, sideways, 0.0))


def _turns(poses: Poses, seconds: float) -> Posture:
    """Each second the hand rests, and then flicks over or back."""
    angle = 2.4
    duration = angle * math.pi / 2 / FASTEST_TURN
    progress = math.sin(math.pi / 2 * max(seconds % 1 - (1 - duration), 0) / duration) ** 2
    is_turning_back = math.floor(seconds) % 2 == 1
    turned = 1 - progress if is_turning_back else progress
    return Posture(poses["open"], roll=_PALM_FORWARDS + angle * turned)


def _grasp(poses: Poses, seconds: float) -> Posture:
    return Posture(
        angles=poses["grip"],
        shift=(0.03 * _swing(seconds, 5), 0.04 * _swing(seconds, 3), 0.03 * _swing(seconds, 4)),
        roll=0.3 + 0.6 * _swing(seconds, 6),
        flexion=-0.1,
    )


def _roam(poses: Poses, seconds: float) -> Posture:
    """An open hand moves through all the space in reach, as for calibrating cameras."""
    return Posture(
        angles=poses["open"],
        shift=(
            0.09 * _swing(seconds, 3.1),
            0.04 + 0.15 * _swing(seconds, 4.7),
            0.12 * _swing(seconds, 3.8),
        ),
        roll=_PALM_FORWARDS + 0.4 * _swing(seconds, 5.9),
    )


def _pinches(poses: Poses, seconds: float) -> Posture:
    """The hand pinches a robot's tool, which takes it from place to place."""
    number, within_s = divmod(seconds, PINCH_PERIOD_S)
    here = np.array(PINCH_PLACES[int(number) % len(PINCH_PLACES)])
    following = np.array(PINCH_PLACES[int(number + 1) % len(PINCH_PLACES)])
    travelled_s = max(within_s - (PINCH_PERIOD_S - _PINCH_TRAVEL_S), 0)
    progress = math.sin(math.pi / 2 * travelled_s / _PINCH_TRAVEL_S) ** 2
    x, y, z = here + progress * (following - here)
    return Posture(poses["pinch"], shift=(x, y, z), roll=_PALM_FORWARDS + 0.7)


ONE_HAND_SCRIPTS: dict[str, Callable[[Poses, float], Posture]] = {
    "wave": _wave,
    "gestures": _gestures,
    "still": _still,
    "sweep": _sweep,
    "turns": _turns,
    "grasp": _grasp,
    "roam": _roam,
    "pinches": _pinches,
}
