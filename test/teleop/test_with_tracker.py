"""Simulated depth through the real tracker into the Python API."""

from dataclasses import replace
from functools import cache

import cv2
import numpy as np
import pytest
from support.teleop_bench import ALIGNED, PERIOD, TOOL

from ipnet_ros import HandTracker, Intrinsics
from ipnet_ros.hand.skeleton import INDEX_TIP, THUMB_TIP
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.teleop import Teleoperator, TeleopOptions

CAMERA = Intrinsics(fx=300, fy=300, cx=159.5, cy=119.5, width=320, height=240)
PINCH_S, OPEN_AGAIN_S = 3.2, 4.3


@pytest.fixture(scope="module")
def tracker():
    return HandTracker(device="cpu")


@cache
def gestures(side, seed=1):
    return Sequence(seed, "gestures", (side,), intrinsics=CAMERA)


class Session:
    """An operator who engages with a still pinch, and an arm that goes where it is told."""

    def __init__(self, tracker, side):
        tracker.reset()
        self._tracker = tracker
        self.teleoperator = Teleoperator(
            TeleopOptions(base_from_camera=ALIGNED, operator_side=side)
        )
        self.depth, (self.truth,) = gestures(side).frame(PINCH_S)
        self.now, self.tool = 0.0, TOOL.as_matrix()
        self.openings, self.farthest = [], 0.0
        self.show(self.depth, 20, button=False)
        self.show(self.depth, 12)
        assert self.teleoperator.status.state == "engaged" and self.openings

    def show(self, depth, frames, camera=CAMERA, button=True):
        for _ in range(frames):
            self.now += PERIOD
            hands = self._tracker.track(depth, camera, self.now)
            commands = self.teleoperator.step(self.now, hands, self.tool, button)
            if commands.pose is not None:
                self.tool = commands.pose
                self.farthest = max(self.farthest, np.linalg.norm(self.tool[:3, 3] - TOOL.position))
            if commands.gripper is not None:
                self.openings.append(commands.gripper)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_hand_that_opens_in_plain_view_opens_the_gripper(tracker, side):
    session = Session(tracker, side)
    for seconds in np.arange(PINCH_S, OPEN_AGAIN_S, PERIOD):
        session.show(gestures(side).frame(seconds).depth, 1)
    assert session.openings[0] == 0 and session.openings[-1] > 0.9
    assert session.teleoperator.status.state == "engaged"


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("radius", [0.02, 0.035, 0.05])
def test_something_that_passes_before_the_fingertips_opens_nothing(tracker, side, radius):
    session = Session(tracker, side)
    joints = session.truth.joints
    centre = CAMERA.project(joints[[THUMB_TIP, INDEX_TIP]].mean(axis=0)).astype(int).tolist()
    distance = joints[:, 2].min() - 0.12
    pixels = int(radius * CAMERA.fx / distance)
    session.show(cv2.circle(session.depth.copy(), centre, pixels, int(distance * 1000), -1), 24)
    session.show(session.depth, 15)
    assert max(session.openings) <= 0.2


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize("from_left", [True, False])
def test_a_hand_that_fades_out_of_the_image_moves_nothing(tracker, side, from_left):
    session = Session(tracker, side)
    columns = CAMERA.project(session.truth.joints)[:, 0]
    borders = np.linspace(columns.min() - 8, columns.max() + 8, 20).astype(int)
    for border in borders if from_left else borders[::-1]:
        # The image keeps its size, and is shifted until its edge is at the border.
        shift = -border if from_left else CAMERA.width - border
        matrix = np.array([[1.0, 0, shift], [0, 1, 0]])
        size = (CAMERA.width, CAMERA.height)
        depth = cv2.warpAffine(session.depth, matrix, size, flags=cv2.INTER_NEAREST)
        session.show(depth, 3, replace(CAMERA, cx=CAMERA.cx + float(shift)))
    assert session.farthest <= 0.03 and max(session.openings) <= 0.2
    assert session.teleoperator.status.state != "engaged"


@pytest.mark.parametrize("matrix", [np.zeros((4, 4)), np.eye(3), np.diag([1.0, 1, -1, 1])])
def test_a_matrix_that_is_no_pose_stops_the_robot(tracker, matrix):
    session = Session(tracker, "right")
    commands = session.teleoperator.step(session.now, tool_pose=matrix)
    assert str(session.teleoperator.status) == "stopped: the tool pose is not a valid pose"
    np.testing.assert_allclose(commands.pose, session.tool, atol=0.002)
    assert not commands.twist.any()
