"""Puts the arm, the gripper and the fingers behind one dead man's switch."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Generic, Literal, NamedTuple, TypeVar

import numpy as np

from ipnet_ros.teleop.arm import ArmTarget, Gripper
from ipnet_ros.teleop.clutch import Button, FollowedTrack
from ipnet_ros.teleop.fingers import Fingers
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.signals import Commands, HandsFrame, SeenHand, ToolPose, Unsafe, check_age

T = TypeVar("T")

# One command never covers more time than this, and a twist is never left standing for longer.
LONGEST_STEP_S = 0.1


class Status(NamedTuple):
    state: Literal["stopped", "paused", "engaged"]
    reason: str


@dataclass
class _Latest(Generic[T]):
    """An input's newest value, or why there is none."""

    what: str
    timeout: float
    received_at: float = -math.inf
    value: T | None = None
    fault: str = ""

    def put(self, read: Callable[[], T], age: float, max_age: float, now: float) -> None:
        self.received_at = now
        try:
            check_age(self.what, age, max_age)
            self.value = read()
        except Unsafe as fault:
            self.value, self.fault = None, str(fault)

    def peek(self, now: float) -> T | None:
        return self.value if now - self.received_at <= self.timeout else None

    def get(self, now: float) -> T:
        if now - self.received_at > self.timeout:
            raise Unsafe(f"{self.what} is not arriving")
        if self.value is None:
            raise Unsafe(self.fault)
        return self.value


class Teleoperator:
    """Feed it the inputs, and call `tick` every 20 ms or so.

    `now` is seconds on a steady clock, and `age` is the robot's clock minus the input's stamp. Frames and poses come
    as functions that may raise `Unsafe`, so that an unreadable message stops the robot like any other fault.
    """

    def __init__(
        self,
        options: TeleopOptions,
        send: Callable[[Commands], None],
        report: Callable[[Status], None],
    ) -> None:
        self._options, self._send, self._report = options, send, report
        self.fingers = Fingers(options) if options.retarget else None
        self._gripper = Gripper(options)
        self._button = Button(options.button_timeout)
        self._frame = _Latest[HandsFrame]("the tracker's output", options.tracker_timeout)
        self._tool = _Latest[ToolPose]("the tool pose", options.robot_timeout)
        self._joints = _Latest[np.ndarray]("the robot hand's state", options.robot_timeout)
        self._track: FollowedTrack | None = None
        self._arm: ArmTarget | None = None
        self._commanded_at = -math.inf
        self.status = Status("stopped", "waiting for the button to be released and then pressed")

    def on_button(self, held: bool, age: float, now: float) -> None:
        self.tick(now)
        try:
            check_age("the button's message", age, self._options.max_age)
        except Unsafe as fault:
            self.on_bad_button(str(fault), now)
            return
        if self._button.update(held, now) and self._track is None:
            with self._stopping_if_unsafe(now):
                self._engage(now)
        self.tick(now)

    def on_bad_button(self, fault: str, now: float) -> None:
        self._button.distrust()
        self.stop(fault, now)

    def on_tool(self, read: Callable[[], ToolPose], age: float, now: float) -> None:
        self.tick(now)
        self._tool.put(read, age, self._options.max_age, now)

    def on_joints(
        self, names: Sequence[str], positions: Sequence[float], age: float, now: float
    ) -> None:
        if self.fingers and (measured := self.fingers.pick(names, positions)) is not None:
            self._joints.put(lambda: measured, age, self._options.max_age, now)

    def on_hands(self, read: Callable[[], HandsFrame], age: float, now: float) -> None:
        self.tick(now)
        self._frame.put(read, age, self._options.max_age, now)
        if self._track is None:
            return
        with self._stopping_if_unsafe(now):
            if hand := self._track.update(self._frame.get(now), now):
                self._command(hand, min(now - self._commanded_at, LONGEST_STEP_S), now)
            elif self._track.is_lost:
                self._pause("the hand is out of sight")

    def tick(self, now: float) -> None:
        """Each input calls this first, so that messages which queued while this process stalled cannot hide a lapse."""
        if self._track is None:
            return
        with self._stopping_if_unsafe(now):
            self._button.check_held(now)
            self._track.check(now)
            if self._arm:
                self._tool.get(now)
            if now - self._commanded_at > LONGEST_STEP_S:
                self._pause("waiting for the tracker")

    def stop(self, reason: str, now: float) -> None:
        """The gripper and the fingers keep their last command, and so their grip."""
        arm, self._arm, self._track = self._arm, None, None
        if arm:
            # The target leads the tool; left standing, it would draw the arm on.
            tool = self._tool.peek(now)
            here = tool.pose if tool and tool.frame_id == arm.frame_id else None
            self._send(Commands(arm.frame_id, pose=here, twist=np.zeros(6)))
        self._set_status(Status("stopped", reason))

    def _engage(self, now: float) -> None:
        options = self._options
        if not (options.base_from_camera or self.fingers):
            raise Unsafe("set base_from_camera to drive an arm, or retarget to drive fingers")
        track = FollowedTrack(self._frame.get(now), self._frame.received_at, options)
        arm = (
            ArmTarget(self._tool.get(now), track.hand.wrist, options)
            if options.base_from_camera
            else None
        )
        if self.fingers:
            self.fingers.start(self._joints.peek(now))
        self._track, self._arm = track, arm
        self._command(track.hand, 0.0, now)

    def _command(self, hand: SeenHand, seconds: float, now: float) -> None:
        commands = Commands()
        if self._arm:
            tool = self._tool.get(now)
            self._arm.follow(hand.wrist, tool, seconds)
            commands = Commands(tool.frame_id, self._arm.pose, self._arm.twist(tool))
        if self.fingers:
            commands = replace(commands, fingers=self.fingers.follow(hand.keypoints, seconds))
        if self._arm:
            commands = replace(commands, gripper=self._gripper.follow(hand.pinch, seconds))
        self._commanded_at = now
        parts = " and ".join(
            name for name, part in (("arm", self._arm), ("fingers", self.fingers)) if part
        )
        self._set_status(Status("engaged", f"{parts} following {hand.side} hand {hand.track_id}"))
        self._send(commands)

    def _pause(self, reason: str) -> None:
        if self.status.state == "engaged":
            if self._arm:
                self._send(Commands(self._arm.frame_id, twist=np.zeros(6)))
            self._set_status(Status("paused", reason))

    def _set_status(self, status: Status) -> None:
        if status != self.status:
            self.status = status
            self._report(status)

    @contextmanager
    def _stopping_if_unsafe(self, now: float) -> Iterator[None]:
        try:
            yield
        except Unsafe as reason:
            self.stop(str(reason), now)
