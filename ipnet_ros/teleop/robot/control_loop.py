"""Joins a `Teleoperator` to a simulated robot, on the clock of the camera's frames."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.robot.simulated_robot import SimulatedRobot
from ipnet_ros.teleop.status import Status
from ipnet_ros.teleop.teleoperator import Teleoperator

if TYPE_CHECKING:
    from ipnet_ros.tracking.hand import Hand

# A longer gap between frames has stopped the robot, so the rest of it is not worth simulating.
_LONGEST_SIMULATED_GAP_S = 1.0


class ControlLoop:
    """For each frame: runs the physics up to its time, measures the robot, and commands it."""

    def __init__(self, robot: SimulatedRobot, options: TeleopOptions) -> None:
        self.robot = robot
        self.teleoperator = Teleoperator(options)
        self.options = options
        self._now: float | None = None
        self._held_at = -math.inf
        self._was_released = False

    @property
    def status(self) -> Status:
        return self.teleoperator.status

    def step(
        self,
        now: float,
        hands: Sequence[Hand],
        button: bool | None = None,
        grip_button: bool | None = None,
    ) -> None:
        """Takes in a frame's hands, `now` seconds into the run.

        Without a `button`, the switch is held, and is pressed anew after each stop.
        """
        robot = self.robot
        if self._now is not None and now > self._now:
            robot.advance(min(now - self._now, _LONGEST_SIMULATED_GAP_S))
        self._now = now
        if button is None:
            button = self._automatic_button(now, hands)
        commands = self.teleoperator.step(
            now, hands, robot.tool_pose, button, robot.joints, grip_button
        )
        fingers = None
        if commands.fingers is not None:
            fingers = dict(zip(self.teleoperator.finger_names, commands.fingers, strict=True))
        robot.command(commands.pose, commands.gripper, fingers)

    def _automatic_button(self, now: float, hands: Sequence[Hand]) -> bool:
        options = self.options
        has_hand = any(hand.side_is_sure and hand.side == options.followed_side for hand in hands)
        has_waited = self._was_released and abs(now - self._held_at) >= options.button_timeout
        is_held = self.status.state != "stopped" or (has_hand and has_waited)
        self._was_released = not is_held
        if is_held:
            self._held_at = now
        return is_held
