"""A person who picks something up with a teleoperated robot, and puts it down at a goal.

The operator faces the same way as the robot, so the two share their axes. They know nothing of the
tracker: they watch the robot, see it late, and correct what they see.
"""

import math
from collections import deque
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.geometry.rotations import rotation_vector, turn

SIGHT_DELAY_S = 0.2
# A practised operator does not correct again what is still on its way through the delays.
_EXPECTED_LAG_S = 0.4
_GAIN = 3.5  # of the corrections, per second
_TOP_SPEEDS = np.array([0.2, 0.7])  # m/s and rad/s
_MUSCLE_TIME_CONSTANT_S = 0.06
_AIM_ERROR_M = 0.002  # the standard deviation of where they judge things to be
_CLOSING_S = 0.5  # for the hand to open or close

_CLEARANCE_M = 0.06  # between the object's top and the tool, on the way to it
_GRASP_DEPTH_M = 0.03  # from the object's top to the tool
_CARRYING_HEIGHT_M = 0.08
_SQUARE_ENOUGH_RAD = 0.2  # The fingers turn a box by the rest.
_RELEASE_S, _PRESS_S = 0.35, 0.7  # of the button, when the robot has stopped
_PATIENCE_S = 2.5  # with a robot that does not follow, before the hand goes back to the middle
_REACH_M = 0.27  # from the middle


class Phase(Enum):
    APPROACH = auto()
    DESCEND = auto()
    CLOSE = auto()
    LIFT = auto()
    CARRY = auto()
    LOWER = auto()
    OPEN = auto()
    RETREAT = auto()
    DONE = auto()


_GRIPPING = (Phase.CLOSE, Phase.LIFT, Phase.CARRY, Phase.LOWER)
_NEXT = dict(zip(Phase, list(Phase)[1:], strict=False))


class Task(NamedTuple):
    """What the operator is told, in metres in the robot's base frame."""

    height: float  # of the object, which stands on the plane z = 0
    is_round: bool
    goal: tuple[float, float]


class Sight(NamedTuple):
    """What there is to see of the robot."""

    tool: np.ndarray  # (4, 4), with x towards the object and y along the closing direction
    item: np.ndarray  # (4, 4) of the object's centre
    contacts: int  # how many of the robot's parts touch the object
    state: str  # teleoperation's: stopped, paused or engaged


class Intent(NamedTuple):
    """What the operator does with their body."""

    shift: np.ndarray  # (3,) of the wrist, from the middle of its space
    turn: np.ndarray  # (3,) the hand's rotation vector, from its usual attitude
    closure: float  # 0 open to 1 closed
    button: bool


class Operator:
    """Reaches, closes, lifts, carries and lets go. After a miss, they try again."""

    def __init__(self, task: Task, start: np.ndarray, rng: np.random.Generator) -> None:
        """`start` is the wrist's first shift from the middle of its space."""
        self._task = task
        self._aim_errors = {phase: rng.normal(0, _AIM_ERROR_M, 3) for phase in Phase}
        self.phase = Phase.APPROACH
        self._now = self._phase_began = self._followed_at = self._button_changed_at = 0.0
        self._sights: deque[tuple[float, Sight]] = deque()
        self._recent_moves: deque[tuple[float, np.ndarray]] = deque()
        self._pose = np.array([start, np.zeros(3)])  # the shift and the turn
        self._velocity = np.zeros((2, 3))
        self._closure = 0.0
        self._touched_at = 0.0
        self._button = False
        self._is_recentring = False
        self._home_attitude: np.ndarray | None = None
        self._attitude = np.eye(3)  # wanted of the tool

    def act(self, now: float, sight: Sight) -> Intent:
        """Takes in how things stand `now` seconds from the start, to be seen after the delay."""
        seconds, self._now = now - self._now, now
        self._sights.append((now, sight))
        while len(self._sights) > 1 and self._sights[1][0] <= now - SIGHT_DELAY_S + 1e-6:
            self._sights.popleft()
        _, seen = self._sights[0]

        if seen.state == "engaged" or self._is_recentring:
            self._followed_at = now
        is_stuck = now - self._followed_at > _PATIENCE_S
        self._is_recentring |= is_stuck or math.hypot(*self._pose[0]) > _REACH_M
        if self._is_recentring:
            correction = -self._pose
            self._is_recentring = math.hypot(*self._pose[0]) > 0.02
        elif seen.state == "engaged":
            correction = self._pursue(seen) - self._moves_on_their_way()
        else:
            correction = np.zeros((2, 3))
        if seen.state != "engaged":
            self._phase_began += seconds
        self._move(correction, seconds)
        self._work_button(seen)

        step = seconds / _CLOSING_S if self.phase in _GRIPPING else -seconds / _CLOSING_S
        self._closure = min(max(self._closure + step, 0.0), 1.0)
        eased = math.sin(math.pi / 2 * self._closure) ** 2
        return Intent(self._pose[0].copy(), self._pose[1].copy(), eased, self._button)

    def _pursue(self, seen: Sight) -> np.ndarray:
        """Moves on to the next phase if it is time. Returns the tool's (2, 3) way to go."""
        if self.phase is Phase.APPROACH:
            self._attitude = self._grasping_attitude(seen)
        elif self.phase in (Phase.CARRY, Phase.LOWER):
            # An object that has tilted in the grip is set upright.
            upright = Rotation.from_rotvec(np.cross(seen.item[:3, 2], (0, 0, 1)))
            self._attitude = upright.as_matrix() @ seen.tool[:3, :3]
        way = self._way_to_go(seen) + self._aim_errors[self.phase]
        turning = rotation_vector(self._attitude @ seen.tool[:3, :3].T)
        if seen.contacts:
            self._touched_at = self._now
        has_lost_it = self.phase in _GRIPPING[1:] and self._now - self._touched_at > 0.3
        elapsed = self._now - self._phase_began
        if has_lost_it or (self.phase is Phase.CLOSE and elapsed > 2.5):
            self._begin(Phase.APPROACH)
        elif self.phase is Phase.OPEN and elapsed > 1.5:
            # The robot has not let go. They show their hand in the middle, and close it once more.
            self._is_recentring = True
            self._begin(Phase.LOWER)
        elif self._is_finished(seen, way, math.hypot(*turning)):
            self._begin(_NEXT[self.phase])
        return np.array([way, turning])

    def _way_to_go(self, seen: Sight) -> np.ndarray:
        """(3,) from where the tool, or the object that it holds, is to where it should be."""
        task, tool, item = self._task, seen.tool[:3, 3], seen.item[:3, 3]
        resting = np.array([*task.goal, task.height / 2])
        above = np.array([*item[:2], task.height + _CLEARANCE_M])
        match self.phase:
            case Phase.APPROACH:
                return above - tool
            case Phase.DESCEND:
                return np.array([*item[:2], task.height - _GRASP_DEPTH_M]) - tool
            case Phase.LIFT:
                return np.array([0, 0, resting[2] + _CARRYING_HEIGHT_M - item[2]])
            case Phase.CARRY:
                return resting + np.array([0, 0, _CARRYING_HEIGHT_M]) - item
            case Phase.LOWER:
                return resting - item
            case Phase.RETREAT:
                return np.array([0, 0, above[2] - tool[2]])
        return -self._aim_errors[self.phase]

    def _is_finished(self, seen: Sight, way: np.ndarray, angle: float) -> bool:
        across, up = math.hypot(*way[:2]), abs(way[2])
        elapsed = self._now - self._phase_began
        match self.phase:
            case Phase.APPROACH:
                return across < 0.008 and up < 0.04 and angle < 0.15 and not self._closure
            case Phase.DESCEND:
                return (across < 0.008 and up < 0.008) or elapsed > 2.5
            case Phase.CLOSE:
                return seen.contacts > 1 and elapsed > _CLOSING_S + 2 * SIGHT_DELAY_S
            case Phase.LIFT:
                return up < _CARRYING_HEIGHT_M / 2
            case Phase.CARRY:
                return across < 0.02
            case Phase.LOWER:
                return across < 0.012 and (up < 0.006 or elapsed > 2.0) and self._closure == 1
            case Phase.OPEN:
                return seen.contacts < 2 and elapsed > _CLOSING_S + 2 * SIGHT_DELAY_S
            case Phase.RETREAT:
                return up < 0.04
        return False

    def _grasping_attitude(self, seen: Sight) -> np.ndarray:
        """The tool's first attitude, turned about the vertical to face a box's nearest sides."""
        if self._home_attitude is None:
            self._home_attitude = seen.tool[:3, :3]
        if self._task.is_round:
            return self._home_attitude
        closing, side = self._home_attitude[:, 1], seen.item[:3, 0]
        angle = math.atan2(side[1], side[0]) - math.atan2(closing[1], closing[0])
        angle = math.remainder(angle, math.pi / 2)
        needed = math.copysign(max(abs(angle) - _SQUARE_ENOUGH_RAD, 0.0), angle)
        return turn(2, needed) @ self._home_attitude

    def _begin(self, phase: Phase) -> None:
        self.phase = phase
        self._phase_began = self._now

    def _moves_on_their_way(self) -> np.ndarray:
        while self._recent_moves and self._recent_moves[0][0] < self._now - _EXPECTED_LAG_S:
            self._recent_moves.popleft()
        return sum((move for _, move in self._recent_moves), np.zeros((2, 3)))

    def _move(self, correction: np.ndarray, seconds: float) -> None:
        wanted = _GAIN * correction
        wanted /= np.maximum(np.linalg.norm(wanted, axis=1) / _TOP_SPEEDS, 1.0)[:, None]
        self._velocity += (wanted - self._velocity) * -math.expm1(
            -seconds / _MUSCLE_TIME_CONSTANT_S
        )
        self._pose += self._velocity * seconds
        if self._button:
            self._recent_moves.append((self._now, self._velocity * seconds))

    def _work_button(self, seen: Sight) -> None:
        """Holds the button, and presses it anew when the robot is seen to have stopped."""
        elapsed = self._now - self._button_changed_at
        if self._is_recentring:
            wanted = False
        elif self._button:
            wanted = seen.state != "stopped" or elapsed < _PRESS_S
        else:
            wanted = elapsed >= _RELEASE_S
        if wanted != self._button:
            self._button, self._button_changed_at = wanted, self._now
