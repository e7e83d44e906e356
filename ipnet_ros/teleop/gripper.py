"""A parallel gripper's opening, from 0 (closed) to 1 (open), which follows the operator's grip."""

import numpy as np

from ipnet_ros.teleop.last_command import LastCommand
from ipnet_ros.teleop.measured_joints import MeasuredJoints
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.status import Unsafe

# The share of the stroke by which a measured opening may be off.
_TOLERANCE = 0.1


class Gripper:
    """Lives across engagements, so that a new press continues the last grip.

    After a press the gripper waits until the operator's hand is at least as closed as it is.
    A gripper that has neither been measured nor commanded is taken to be closed on something.
    """

    def __init__(self, options: TeleopOptions) -> None:
        self._options = options
        self.joints = MeasuredJoints([options.gripper_joint], options)
        self._last_command = LastCommand(_TOLERANCE)
        self._opening: np.ndarray = np.zeros(1)
        self.is_waiting = True

    def start(self, now: float) -> None:
        """Prepares for an engagement, or raises `Unsafe` if the gripper's state is bad."""
        self._opening = self._last_command.resume(self.measure(now), default=np.zeros(1))
        self.is_waiting = True

    def follow(self, goal: float | None, seconds: float, now: float) -> float | None:
        """Returns the opening to send, or None while the gripper must be left as it is.

        Without a `goal`, it keeps its opening.
        """
        measured = self.measure(now)
        if goal is not None and goal <= self._opening.item():
            self.is_waiting = False

        if goal is not None and not self.is_waiting:
            step = self._options.max_gripper_speed * seconds
            self._opening = np.clip([goal], self._opening - step, self._opening + step)
        elif not self._last_command.equals(self._opening):
            # Even its measured opening would relax a grip that another program had made.
            return None
        self._last_command.remember(self._opening, measured)
        return self._opening.item()

    def joint_position(self, opening: float | None) -> float | None:
        """Returns an opening in the joint's own units, or None if those are not known."""
        if opening is None or not self._options.gripper_positions:
            return None
        closed, opened = self._options.gripper_positions
        return closed + opening * (opened - closed)

    def measure(self, now: float) -> np.ndarray | None:
        """Returns the measured opening as (1,), or None without a joint. May raise `Unsafe`."""
        name = self._options.gripper_joint
        if not name:
            return None
        closed, opened = self._options.gripper_positions
        opening = (self.joints.get(now) - closed) / (opened - closed)
        if not -_TOLERANCE <= opening.item() <= 1 + _TOLERANCE:
            raise Unsafe(f"the robot has {name} outside gripper_positions")
        return np.clip(opening, 0, 1)
