"""A `Teleoperator` on a clock that the test advances, with a robot that goes wherever it is told."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.signals import HandsFrame, Pose, SeenHand, ToolPose
from ipnet_ros.teleop.teleoperator import Teleoperator

PERIOD = 1 / 30
ALIGNED, HALF_ROUND = (0, 0, 0, 1), (0, 0, 1, 0)
WRIST = Pose(np.array([0.1, -0.05, 0.6]), Rotation.from_rotvec([0.3, -1.0, 0.5]))
TOOL = Pose(np.array([0.4, 0.1, 0.3]), Rotation.from_rotvec([2.0, 0.4, -0.3]))


def moved(pose, shift=(0, 0, 0), turn=(0, 0, 0)):
    return Pose(pose.position + shift, Rotation.from_rotvec(turn) * pose.rotation)


def angle_between(first, second):
    return (first.rotation * second.rotation.inv()).magnitude()


class Bench:
    """Each input is an attribute, and None keeps it silent."""

    def __init__(self, **options):
        self.commands = []
        self.options = TeleopOptions(**{"base_from_camera": ALIGNED, **options})
        self.teleoperator = Teleoperator(self.options, self._obey, lambda status: None)
        self.now, self.stamp, self.camera_frame = 100.0, 5000.0, "camera"
        self.held, self.tool, self.joints = False, ToolPose("base", TOOL), None
        self.hands = [SeenHand(7, "right", WRIST, np.zeros((21, 3)), 0.06)]
        self.ages = {"button": 0.0, "tool": 0.0, "hands": 0.0}
        self.is_blocked = False

    @property
    def status(self):
        return ": ".join(self.teleoperator.status)

    def sent(self, kind):
        return [value for command in self.commands if (value := getattr(command, kind)) is not None]

    def change_hand(self, **changes):
        self.hands[0] = replace(self.hands[0], **changes)

    def run(self, frames=1):
        for _ in range(frames):
            self.now, self.stamp = self.now + PERIOD, self.stamp + PERIOD
            self.teleoperator.tick(self.now)
            if self.tool is not None:
                self.teleoperator.on_tool(lambda: self.tool, self.ages["tool"], self.now)
            if self.joints is not None:
                self.teleoperator.on_joints(
                    list(self.joints), list(self.joints.values()), 0.0, self.now
                )
            if self.hands is not None:
                frame = HandsFrame(self.stamp, self.camera_frame, tuple(self.hands))
                self.teleoperator.on_hands(lambda frame=frame: frame, self.ages["hands"], self.now)
            if self.held is not None:
                self.teleoperator.on_button(self.held, self.ages["button"], self.now)
        return self

    def press(self):
        self.held = False
        self.run(9)
        self.held = True
        return self.run()

    def glide(self, shift=(0, 0, 0), turn=(0, 0, 0), frames=60):
        """Moves the wrist in ten frames, and waits out the rest."""
        start = self.hands[0].wrist
        for share in np.linspace(0.1, 1, 10):
            self.change_hand(wrist=moved(start, share * np.array(shift), share * np.array(turn)))
            self.run()
        return self.run(frames - 10)

    def _obey(self, commands):
        self.commands.append(commands)
        if commands.pose is not None and self.tool is not None and not self.is_blocked:
            self.tool = replace(self.tool, pose=commands.pose)
