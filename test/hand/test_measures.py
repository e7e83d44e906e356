from dataclasses import replace

import numpy as np
import pytest
from made_up_hands import PINCH, posed_hand, random_hand
from scipy.spatial.transform import Rotation

from ipnet_ros.geometry.rotations import turn
from ipnet_ros.hand.measures import (
    grasp_pose,
    grip_width,
    is_pinching,
    pinch_distance,
    retargeting_keypoints,
)
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.simulation.hands.contact import PER_FINGER, clearance, spheres_of
from ipnet_ros.simulation.hands.grasps import random_grasp
from ipnet_ros.simulation.scenes.solids import CYLINDER, moved, solid


@pytest.mark.parametrize("side", SIDES)
def test_keypoints_have_z_to_the_middle_knuckle_and_x_out_of_the_palm(side):
    pose = posed_hand(side, middle_mcp_flexion=90)
    keypoints = retargeting_keypoints(
        replace(random_hand(0, side), angles=pose.angles, shape=pose.shape)
    )
    np.testing.assert_allclose(keypoints[[0, 9]], [[0, 0, 0], [0, 0, 0.097]], atol=1e-5)
    assert keypoints[12, 0] > 0.08
    assert keypoints[4, 1] * {"right": 1, "left": -1}[side] > 0.05


def test_a_pinch_brings_the_tips_together():
    assert pinch_distance(posed_hand(**PINCH)) < 0.015
    assert pinch_distance(posed_hand()) > 0.09


def test_the_grip_is_shut_in_a_pinch_and_grows_with_the_hand():
    assert grip_width(posed_hand(**PINCH)) < 0.003
    flat = posed_hand()
    assert grip_width(flat) > 0.06
    assert grip_width(replace(flat, scale=0.7)) == pytest.approx(0.7 * grip_width(flat))
    assert grip_width(posed_hand("left")) == pytest.approx(grip_width(flat))


@pytest.mark.parametrize("diameter", [0.03, 0.05, 0.065, 0.085])
def test_the_grip_is_as_wide_as_the_can_in_it(diameter):
    rng, flat = np.random.default_rng(0), posed_hand()
    can = moved(solid(CYLINDER, (0, 0, 0), (diameter / 2, diameter / 2, 0.06)), turn(0, np.pi / 2))
    widths = []
    while len(widths) < 40:
        angles, held = random_grasp(rng, flat.joints, can)
        state = replace(flat, angles=angles)
        thumb, index = spheres_of(state.joints)[: 2 * PER_FINGER].reshape(2, PER_FINGER, 4)
        if max(clearance(thumb, held), clearance(index, held)) < 0.003:
            widths.append(grip_width(state))
    assert np.median(widths) == pytest.approx(diameter, abs=0.008)


def test_a_pinch_closes_at_30_mm_and_holds_until_50():
    states = [False]
    for distance in (0.06, 0.04, 0.029, 0.04, 0.049, 0.051, 0.04):
        states.append(is_pinching(distance, states[-1]))
    assert states[1:] == [False, False, True, True, True, False, False]


@pytest.mark.parametrize("side", SIDES)
def test_an_open_grasp_closes_along_y_and_reaches_out_along_x(side):
    state = replace(random_hand(0, side), angles=posed_hand(**PINCH).angles / 2)
    pose, (thumb, index) = grasp_pose(state), state.joints[[4, 8]]
    np.testing.assert_allclose(pose[:3, 3], (thumb + index) / 2)
    np.testing.assert_allclose(pose[:3, 1] * pinch_distance(state), index - thumb, atol=1e-12)
    reach = pose[:3, 3] - state.joints[[2, 5]].mean(axis=0)
    assert pose[:3, 0] @ reach == pytest.approx(np.linalg.norm(np.cross(reach, pose[:3, 1])))


@pytest.mark.parametrize("side", SIDES)
def test_the_grasp_turns_smoothly_as_the_tips_meet_cross_and_go_anywhere(side):
    pinch = posed_hand(side, **PINCH)
    stops = np.array(
        [0 * pinch.angles, 1.4 * pinch.angles, *(random_hand(seed).angles for seed in range(8))]
    )
    path = np.linspace(stops[:-1], stops[1:], 150, axis=1).reshape(-1, stops.shape[1])
    rotations = np.array([grasp_pose(replace(pinch, angles=angles))[:3, :3] for angles in path])
    np.testing.assert_allclose(rotations @ rotations.swapaxes(1, 2) - np.eye(3), 0, atol=1e-9)
    np.testing.assert_allclose(np.linalg.det(rotations), 1.0)
    assert Rotation.from_matrix(
        rotations[1:] @ rotations[:-1].swapaxes(1, 2)
    ).magnitude().max() < np.radians(5)
