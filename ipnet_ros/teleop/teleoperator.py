"""Puts the arm, the gripper and the fingers behind one dead man's switch."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.geometry.transform_buffer import TransformBuffer, TransformError
from ipnet_ros.teleop.arm import Arm, ImplausibleTool
from ipnet_ros.teleop.button import Button
from ipnet_ros.teleop.fingers import Fingers
from ipnet_ros.teleop.followed_hand import FollowedHand
from ipnet_ros.teleop.grip import Grip
from ipnet_ros.teleop.gripper import Gripper
from ipnet_ros.teleop.inputs import (
    ButtonReport,
    GripButtonReport,
    HandsReport,
    JointsReport,
    Latest,
    Report,
    SeenHand,
    ToolReport,
    check_age,
)
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.status import Status, Unsafe

if TYPE_CHECKING:
    from ipnet_ros.tracking.hand import Hand

# One command never covers more time than this, and a twist is never left standing for longer.
LONGEST_STEP_S = 0.1


@dataclass(eq=False)
class Commands:
    """What to send to the robot now. A part whose command is None keeps its last one."""

    frame_id: str = ""  # of the pose and the twist: the frame of the tool's measured pose
    pose: np.ndarray | None = None  # (4, 4) base_from_tool
    twist: np.ndarray | None = None  # (6,) m/s and then rad/s
    gripper: float | None = None  # 0 closed to 1 open
    gripper_position: float | None = None  # the same in the joint's units, with gripper_positions
    fingers: np.ndarray | None = None  # joint positions, in the order of `finger_names`


class Teleoperator:
    """Turns tracked hands into robot commands while a button is held.

    Call `step` or `update` every 50 ms or sooner, with or without new input, and send on what it
    returns. Bad input raises nothing: it stops the robot, and `status` says why.

    Without `base_from_camera`, the static `transforms` must join the hands' frame to the tool's.
    """

    def __init__(self, options: TeleopOptions, transforms: TransformBuffer | None = None) -> None:
        self._options = options
        self._transforms = transforms or TransformBuffer()
        self._grip = Grip(options)
        self._gripper = Gripper(options) if options.drives_arm else None
        self._fingers = Fingers(options) if options.retarget else None
        self._end_effectors = [part for part in (self._gripper, self._fingers) if part]
        self._button = Button(options.button_timeout)
        self._button_report = ButtonReport(held=False)
        self._hands = Latest[HandsReport](
            "the tracker's output", options.tracker_timeout, options.max_age
        )
        self._tool = Latest[ToolReport]("the tool pose", options.robot_timeout, options.max_age)
        self._implausible_tool: ToolReport | None = None

        # These two live for one engagement.
        self._followed: FollowedHand | None = None
        self._arm: Arm | None = None
        self._now = -math.inf
        self._commanded_at = -math.inf
        self.status = Status("stopped", "waiting for the button to be released and then pressed")

    @property
    def finger_names(self) -> list[str]:
        """The driver's name for each position in `Commands.fingers`."""
        return list(self._fingers.names) if self._fingers else []

    def step(
        self,
        now: float,
        hands: Sequence[Hand] | None = None,
        tool_pose: np.ndarray | None = None,
        button: bool | None = None,
        joints: Mapping[str, float] | None = None,
        grip_button: bool | None = None,
    ) -> Commands:
        """Takes in what was measured just now, and returns the commands. None means no news.

        Args:
            now: Seconds on a steady clock.
            hands: What `HandTracker.track` returned for a new frame.
            tool_pose: The measured base_from_tool, 4 x 4, in metres.
            button: Whether the dead man's switch is held.
            joints: The measured joints of the gripper or the robot hand, by name.
            grip_button: Whether the grip's button is held, where `grip_input` is "button".
        """
        reports: list[Report] = []
        if hands is not None:
            reports.append(HandsReport([SeenHand.from_hand(hand) for hand in hands], stamp=now))
        if tool_pose is not None:
            reports.append(ToolReport.from_matrix(tool_pose))
        if button is not None:
            reports.append(ButtonReport(bool(button)))
        if joints is not None:
            reports.append(JointsReport(list(joints), list(joints.values())))
        if grip_button is not None:
            reports.append(GripButtonReport(bool(grip_button)))
        return self.update(now, *reports)

    def update(self, now: float, *reports: Report) -> Commands:
        """Like `step`, for reports that carry their own age and frame. Give one of each at most."""
        went_back = now < self._now
        self._now = now
        if went_back or not math.isfinite(now):
            self._button.distrust()
            return self.stop("the clock went back, or is not a number")

        # This comes first, so that input which queued during a stall cannot hide the lapse.
        commands = self._guarded(self._check_timeouts, now)
        for report in reports:
            self._store(report, now)
        # The hands come last, so that they drive nothing if the robot or the button says stop.
        for kind, handler in (
            (ToolReport, self._on_tool),
            (ButtonReport, self._on_button),
            (HandsReport, self._on_hands),
        ):
            if any(isinstance(report, kind) for report in reports):
                commands = self._guarded(handler, now) or commands
        return commands or Commands()

    def distrust_button(self, reason: str) -> Commands:
        """Stops for a button that cannot be read. The next press needs a release before it."""
        self._button.distrust()
        return self.stop(reason)

    def stop(self, reason: str = "the program asked for a stop") -> Commands:
        """Ends the engagement and returns the commands that halt the arm. Any grip is kept."""
        return self._stop(reason) or Commands()

    def _stop(self, reason: str) -> Commands | None:
        halt = self._halt_arm()
        self._followed = None
        self._arm = None
        self.status = Status("stopped", reason)
        return halt

    def _pause(self, reason: str, now: float) -> Commands | None:
        was_paused = self.status.state == "paused"
        self.status = Status("paused", reason)
        if was_paused:
            return None
        self._commanded_at = now
        return self._halt_arm()

    def _halt_arm(self) -> Commands | None:
        if self._arm is None:
            return None
        self._arm.halt()
        return Commands(self._arm.frame_id, self._arm.target.as_matrix(), twist=np.zeros(6))

    def _guarded(self, handler: Callable[[float], Commands | None], now: float) -> Commands | None:
        """Runs a handler, and stops the robot if it finds something unsafe."""
        try:
            return handler(now)
        except Unsafe as reason:
            return self._stop(str(reason))

    def _store(self, report: Report, now: float) -> None:
        if isinstance(report, HandsReport):
            self._hands.put(report, now)
        elif isinstance(report, ToolReport):
            self._tool.put(report, now)
        elif isinstance(report, ButtonReport):
            self._button_report = report
        elif isinstance(report, GripButtonReport):
            self._grip.put(report, now)
        else:
            for part in self._end_effectors:
                part.joints.put(report, now)

    def _check_timeouts(self, now: float) -> Commands | None:
        if self._followed is None:
            return None
        self._button.check_held(now)
        self._followed.check_timeouts(now)
        if self._arm:
            self._tool.get(now)
        self._check_joints(now)
        if self.status.state == "engaged" and now - self._commanded_at > LONGEST_STEP_S:
            return self._pause("waiting for the tracker", now)
        return None

    def _check_joints(self, now: float) -> None:
        for part in self._end_effectors:
            part.measure(now)

    def _on_tool(self, now: float) -> None:
        if self._arm is None:
            return
        tool = self._tool.get(now)
        try:
            self._arm.measure(tool, now)
        except ImplausibleTool:
            self._implausible_tool = tool
            raise

    def _on_button(self, now: float) -> Commands | None:
        try:
            check_age("the button's message", self._button_report.age, self._options.max_age)
        except Unsafe:
            self._button.distrust()
            raise
        try:
            if self._button.update(self._button_report.held, now):
                return self._engage(now)
        except Unsafe as reason:
            raise Unsafe(f"the press was ignored: {reason}") from reason
        if self._followed:
            self._button.check_held(now)
        return None

    def _on_hands(self, now: float) -> Commands | None:
        if self._followed is None:
            return None
        is_new = self._followed.update(self._hands.get(now), now)
        if self._followed.pause_reason:
            if self._arm:
                self._arm.forget_wrist()
            return self._pause(self._followed.pause_reason, now)
        if not is_new:
            return None
        return self._follow(self._followed, min(now - self._commanded_at, LONGEST_STEP_S), now)

    def _engage(self, now: float) -> Commands:
        options = self._options
        hands = self._hands.get(now)
        followed = FollowedHand(hands, self._hands.received_at, options)
        arm = None
        if options.drives_arm:
            tool = self._believable_tool(now)
            arm = Arm(tool, self._base_from_hands(tool.frame_id, hands.frame_id), now, options)
        for part in self._end_effectors:
            part.start(now)
        self._grip.start()
        self._followed = followed
        self._arm = arm
        return self._follow(followed, 0.0, now)

    def _base_from_hands(self, base_frame: str, hands_frame: str) -> Rotation:
        """The rotation from the frame that the hands come in to that of the tool's pose."""
        if hands_frame.lstrip("/") == base_frame.lstrip("/"):
            return Rotation.identity()
        if self._options.base_from_camera:
            return Rotation.from_quat(self._options.base_from_camera)
        try:
            # Only a static one will do: a camera that the robot moves sees a still hand move too.
            return Rotation.from_matrix(self._transforms.lookup(base_frame, hands_frame)[:3, :3])
        except TransformError as error:
            raise Unsafe(
                f"no static transform joins the hands' frame {hands_frame!r} to {base_frame!r}; "
                f"publish one, set base_from_camera, or set the tracker's target_frame"
            ) from error

    def _believable_tool(self, now: float) -> ToolReport:
        """Returns the tool's pose, unless its driver is stuck on one that caused a stop."""
        tool = self._tool.get(now)
        if self._implausible_tool and tool.has_same_pose(self._implausible_tool):
            raise Unsafe("the tool pose has not changed since it jumped; check the arm's driver")
        return tool

    def _follow(self, followed: FollowedHand, seconds: float, now: float) -> Commands:
        """Returns the commands for the newest sighting of the hand, `seconds` after the last."""
        # A grip must not advance unless its command goes out, so all that can fail comes first.
        self._check_joints(now)
        hand = followed.hand
        commands = Commands()
        if self._arm:
            commands.twist = self._arm.follow(followed.lead_point, seconds)
            commands.pose = self._arm.target.as_matrix()
            commands.frame_id = self._arm.frame_id
        clear_joints = followed.clear_joints
        grip = self._grip
        grip.update(hand, clear_joints, seconds, now)
        if self._fingers:
            commands.fingers = self._fingers.follow(
                hand, clear_joints, grip.is_closed, seconds, now
            )
        if self._gripper:
            commands.gripper = self._gripper.follow(grip.opening, seconds, now)
            commands.gripper_position = self._gripper.joint_position(commands.gripper)
        self._commanded_at = now
        self.status = Status("engaged", self._describe_engagement(hand))
        return commands

    def _describe_engagement(self, hand: SeenHand) -> str:
        parts = [name for name, part in (("arm", self._arm), ("fingers", self._fingers)) if part]
        text = f"{' and '.join(parts)} following {hand.side} hand {hand.track_id}"
        # Beside a robot hand, there is only a gripper if its joint is described.
        gripper = self._gripper if self._options.gripper_positions or not self._fingers else None
        if any(part and part.is_waiting for part in (gripper, self._fingers)):
            return f"{text}; close your hand to take over the grip"
        if gripper and self._grip.doubt:
            return f"{text}; the gripper holds while {self._grip.doubt}"
        return text
