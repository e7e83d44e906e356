"""A `Teleoperator` on a clock that the test advances, with a robot that goes where it is told."""

from dataclasses import replace

import numpy as np
from made_up_hands import posed_hand
from scipy.spatial.transform import Rotation

from ipnet_ros.hand.measures import retargeting_keypoints
from ipnet_ros.teleop import Teleoperator, TeleopOptions
from ipnet_ros.teleop.inputs import (
    ButtonReport,
    GripButtonReport,
    HandsReport,
    JointsReport,
    SeenHand,
    ToolReport,
)
from ipnet_ros.teleop.pose import Pose

PERIOD = 1 / 30
SETTLING_FRAMES = 9
ALIGNED, HALF_ROUND = (0, 0, 0, 1), (0, 0, 1, 0)
WRIST = Pose(np.array([0.1, -0.05, 0.6]), Rotation.from_rotvec([0.3, -1.0, 0.5]))
TOOL = Pose(np.array([0.4, 0.1, 0.3]), Rotation.from_rotvec([2.0, 0.4, -0.3]))
PINCHED, OPEN = 0.01, 0.12


def moved(pose, shift=(0, 0, 0), turn=(0, 0, 0)):
    return Pose(pose.position + shift, Rotation.from_rotvec(turn) * pose.rotation)


def distance_between(first, second):
    return np.linalg.norm(first.position - second.position)


def angle_between(first, second):
    return (first.rotation * second.rotation.inv()).magnitude()


def as_pose(matrix):
    return Pose(matrix[:3, 3], Rotation.from_matrix(matrix[:3, :3]))


def keypoints_of(side="right", **degrees):
    return retargeting_keypoints(posed_hand(side, **degrees))


def bent(*fingers):
    angles = {"mcp": 70, "pip": 80, "dip": 50}
    return {f"{finger}_{joint}_flexion": angles[joint] for finger in fingers for joint in angles}


def errors_with(joints=(), error=0.02):
    """Expected errors of a clearly seen hand, but for these joints."""
    errors = np.full(21, 0.004)
    errors[list(joints)] = error
    return errors


def wrist_fields(wrist):
    return {"wrist_position": wrist.position, "wrist_quaternion": wrist.rotation.as_quat()}


class Bench:
    """Each input is an attribute, and None keeps it silent. Inputs arrive one by one, as in ROS.

    The arm follows `arm_follows`: the "pose", the "twist", or with None nothing.
    """

    def __init__(self, **options):
        self.commands = []
        self.options = TeleopOptions(**{"base_from_camera": ALIGNED, **options})
        self.teleoperator = Teleoperator(self.options)
        self.now, self.stamp = 100.0, 5000.0
        self.camera_frame, self.tool_frame = "camera", "base"
        self.held, self.tool, self.joints = False, TOOL, None
        self.grip_held = None
        side = self.options.followed_side
        self.hands = [
            SeenHand(
                track_id=7,
                side=side,
                confidence=1.0,
                keypoints=keypoints_of(side),
                joint_errors=errors_with(),
                pinch=PINCHED,
                **wrist_fields(WRIST),
            )
        ]
        self.ages = {"button": 0.0, "tool": 0.0, "hands": 0.0, "joints": 0.0}
        self.arm_follows = "pose"
        self.twist = np.zeros(6)

    @property
    def status(self):
        return str(self.teleoperator.status)

    @property
    def targets(self):
        return [as_pose(matrix) for matrix in self.sent("pose")]

    def sent(self, kind):
        return [value for command in self.commands if (value := getattr(command, kind)) is not None]

    def change_hand(self, wrist=None, **changes):
        if wrist is not None:
            changes |= wrist_fields(wrist)
        self.hands[0] = replace(self.hands[0], **changes)
        return self

    def run(self, frames=1, period=PERIOD):
        for _ in range(frames):
            self.now += period
            self.stamp += period
            if self.arm_follows == "twist":
                self.tool = moved(self.tool, self.twist[:3] * period, self.twist[3:] * period)
            self.give()
            for report in self._reports():
                self.give(report)
        return self

    def give(self, *reports):
        commands = self.teleoperator.update(self.now, *reports)
        if commands.pose is not None or commands.fingers is not None:
            self.commands.append(commands)
        if commands.pose is not None:
            self.twist = commands.twist
            if self.arm_follows == "pose" and self.tool is not None:
                self.tool = as_pose(commands.pose)
        return commands

    def release(self):
        self.held = False
        return self.run(9)

    def press(self):
        self.release().held = True
        return self.run()

    def engage(self):
        """Presses, and waits until the fingertips count as clearly seen."""
        return self.press().run(SETTLING_FRAMES)

    def glide(self, shift=(0, 0, 0), turn=(0, 0, 0), frames=30):
        """Moves the wrist evenly over so many frames."""
        start = self.hands[0].wrist
        for share in np.linspace(0, 1, frames + 1)[1:]:
            self.change_hand(moved(start, share * np.array(shift), share * np.array(turn))).run()
        return self

    def reshape(self, frames=30, **degrees):
        """Takes five frames to reach these joint angles, and holds them for `frames`."""
        end = keypoints_of(self.options.followed_side, **degrees)
        for keypoints in np.linspace(self.hands[0].keypoints, end, 6)[1:]:
            pinch = np.linalg.norm(keypoints[4] - keypoints[8])
            self.change_hand(keypoints=keypoints, pinch=pinch).run()
        return self.run(frames)

    def _reports(self):
        if self.tool is not None:
            quaternion = self.tool.rotation.as_quat()
            yield ToolReport(self.tool.position, quaternion, self.tool_frame, self.ages["tool"])
        if self.joints is not None:
            yield JointsReport(list(self.joints), list(self.joints.values()), self.ages["joints"])
        if self.grip_held is not None:
            yield GripButtonReport(self.grip_held)
        if self.hands is not None:
            yield HandsReport(self.hands[:], self.stamp, self.camera_frame, self.ages["hands"])
        if self.held is not None:
            yield ButtonReport(self.held, self.ages["button"])
