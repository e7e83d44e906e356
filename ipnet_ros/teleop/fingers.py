"""A robot hand's joint commands, which follow the operator's fingers one by one."""

import numpy as np

from ipnet_ros.errors import OptionError
from ipnet_ros.hand.skeleton import JOINT_COUNT, Side
from ipnet_ros.teleop.finger_takeover import FingerTakeover, Stroke, flat_and_closed_keypoints
from ipnet_ros.teleop.inputs import SeenHand
from ipnet_ros.teleop.joint_map import JointMap
from ipnet_ros.teleop.last_command import LastCommand
from ipnet_ros.teleop.measured_joints import MeasuredJoints
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.retargeting import Retargeter
from ipnet_ros.teleop.squeeze import gripping_keypoints, squeezed
from ipnet_ros.teleop.status import Unsafe

_CALLS_TO_CONVERGE = 4


class Fingers:
    """Lives across engagements, so that a new press continues the last grip.

    After a press, a robot finger that may be gripping waits until the operator's is as closed as
    it is. A finger holds its command while the keypoints that drive it are uncertain. The fingers
    that take part in a grip squeeze, and can only close further until it ends.
    Positions are in the driver's order and units.
    """

    def __init__(self, options: TeleopOptions) -> None:
        self._retargeter = Retargeter(options.retarget, options.urdf_dir, options.followed_side)
        self._map = JointMap(self._retargeter, options)
        self.names = self._map.names
        self.joints = MeasuredJoints(self.names, options)
        self._home = np.array(options.joint_home, float)
        if options.joint_home and (fault := self._map.describe_out_of_range(self._home)):
            raise OptionError(f"joint_home puts {fault}")
        self._fingers = self._find_fingers(options.followed_side)
        self._last_command = LastCommand(self._map.tolerance)
        self._command = self._home
        self._keypoints = np.zeros((JOINT_COUNT, 3))
        self._was_ever_clear = np.zeros(JOINT_COUNT, bool)
        self._is_gripping = np.zeros(JOINT_COUNT, bool)
        self._squeeze = options.squeeze

    @property
    def is_waiting(self) -> bool:
        """Whether the operator has yet to take over some finger."""
        return any(finger.is_waiting for finger in self._fingers)

    def start(self, now: float) -> None:
        """Prepares for an engagement, or raises `Unsafe` if the joints' state is bad."""
        self._command = self._last_command.resume(self.measure(now), default=self._home)
        self._retargeter.start_from(self._map.urdf_indices, self._map.to_urdf(self._command))
        self._was_ever_clear[:] = False
        self._is_gripping[:] = False
        for finger in self._fingers:
            finger.start(self._command)

    def follow(
        self, hand: SeenHand, clear_joints: np.ndarray, grips: bool, seconds: float, now: float
    ) -> np.ndarray:
        """Returns the positions to send, given which of the hand's 21 keypoints are clear."""
        measured = self.measure(now)
        self._take_in(hand, clear_joints, grips)
        scale = self._retargeter.scale
        goal = self._retarget(squeezed(self._keypoints, self._is_gripping, scale, self._squeeze))
        if not np.isfinite(goal).all():
            raise Unsafe("retargeting gave no finite answer")

        step = self._map.max_speeds * seconds
        stepped = np.clip(goal, self._command - step, self._command + step)
        command = self._command.copy()
        for finger in self._fingers:
            if self._is_gripping[finger.keypoints].any():
                finger.is_waiting = False
                may_move = finger.closure(goal) >= finger.closure(command)
            elif clear_joints[finger.keypoints].all():
                finger.update(goal, hand.keypoints)
                may_move = not finger.is_waiting
            else:
                may_move = False
            if may_move:
                command[finger.joints] = stepped[finger.joints]
        self._command = command
        self._last_command.remember(command, measured)
        return command.copy()

    def measure(self, now: float) -> np.ndarray | None:
        """Returns the measured positions, or None if there never were any. May raise `Unsafe`."""
        if not self.joints.were_ever_reported:
            if not self._home.size:
                raise Unsafe("the robot hand's joints are not arriving, and joint_home is not set")
            return None
        measured = self.joints.get(now)
        if fault := self._map.describe_out_of_range(measured):
            raise Unsafe(f"the robot has {fault}")
        return measured

    def _take_in(self, hand: SeenHand, clear_joints: np.ndarray, grips: bool) -> None:
        """Updates the keypoints to retarget, and which of them take part in a grip."""
        if not grips:
            self._is_gripping[:] = False
        # What is held hides the fingers behind it, so a grip starts from the tracker's best guess.
        is_starting = grips and not self._is_gripping.any()
        joining = gripping_keypoints(hand.keypoints, hand.holding) & grips
        joining &= clear_joints | is_starting
        self._is_gripping |= joining

        # Retargeting can couple the fingers, so an uncertain keypoint stays where it was last seen.
        self._was_ever_clear |= clear_joints | joining
        is_usable = clear_joints | joining | ~self._was_ever_clear
        self._keypoints[is_usable] = hand.keypoints[is_usable]

    def _retarget(self, keypoints: np.ndarray) -> np.ndarray:
        positions = self._map.to_driver(self._retargeter(keypoints))
        return np.clip(positions, self._map.lower, self._map.upper)

    def _find_fingers(self, side: Side) -> list[FingerTakeover]:
        flat_hand, closed_hand = flat_and_closed_keypoints(side)
        human = Stroke(flat_hand, closed_hand - flat_hand)
        closed = self._settled_positions(closed_hand)
        flat = self._settled_positions(flat_hand)
        # A joint that hardly moves as the hand closes grips nothing.
        is_gripping = np.abs(closed - flat) >= self._map.tolerance
        robot = Stroke(flat, np.where(is_gripping, closed - flat, 0.0))

        joints_by_keypoints: dict[frozenset[int], list[int]] = {}
        for joint, urdf_index in enumerate(self._map.urdf_indices):
            keypoints = self._retargeter.driving_keypoints[urdf_index]
            joints_by_keypoints.setdefault(keypoints, []).append(joint)
        return [
            FingerTakeover(joints, sorted(keypoints), robot, human)
            for keypoints, joints in joints_by_keypoints.items()
        ]

    def _settled_positions(self, keypoints: np.ndarray) -> np.ndarray:
        """Returns where the joints end up, from rest, for a hand that holds these keypoints."""
        self._retargeter.start_from([], np.zeros(0))
        for _ in range(_CALLS_TO_CONVERGE):
            positions = self._retarget(keypoints)
        return positions
