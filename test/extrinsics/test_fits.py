"""Calibration from made-up joints, with a tracker's kinds of error."""

import shlex

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ipnet_ros.extrinsics.camera_to_camera import check_camera_fit, fit_camera
from ipnet_ros.extrinsics.camera_to_robot import ToolPositions, fit_robot
from ipnet_ros.extrinsics.hand_path import CalibrationError, HandPath, hand_paths
from ipnet_ros.extrinsics.publisher import publisher_command
from ipnet_ros.geometry.rotations import degrees_between
from ipnet_ros.geometry.transform_buffer import Transform, TransformBuffer
from ipnet_ros.geometry.transforms import inverted, transform_points
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import INDEX_TIP, THUMB_TIP
from ipnet_ros.simulation.motion.cameras import in_an_arc
from ipnet_ros.sources.transform_file import static_transform

FIRST, SECOND = in_an_arc(2)
MIDDLE = np.array([0.38, -0.12, 0.07])
HAND = np.random.default_rng(0).normal(0, 0.04, (21, 3))
HAND[[THUMB_TIP, INDEX_TIP]] = (0.004, 0, 0), (-0.004, 0, 0)
PLACES = MIDDLE + 0.1 * np.array(
    [(1, 1, 1), (-1, 1, -1), (1, -1, -1), (-1, -1, 1), (0, 0, 1.5), (1, 0, -1), (-1, 1, 1)]
)


def roaming(stamps):
    return MIDDLE + 0.13 * np.sin(stamps[:, None] * (2.0, 1.3, 1.7))


def seen(pose, motion, seconds=20, fps=15, clock_error=0.0, bias=0.0):
    stamps = np.arange(0, seconds, 1 / fps)
    joints = transform_points(inverted(pose), motion(stamps)[:, None] + HAND)
    joints += bias * unit(joints.mean(axis=1, keepdims=True))
    joints += np.random.default_rng(fps).normal(0, 0.002, joints.shape)
    path = HandPath(stamps + clock_error, joints, np.full(joints.shape[:2], 0.004))
    return hand_paths([]) | {"right": path}


def assert_near(found, true, degrees, metres, pose):
    hand = transform_points(inverted(pose), MIDDLE)
    assert degrees_between(found[:3, :3], true[:3, :3]) < degrees
    assert np.linalg.norm(transform_points(found - true, hand)) < metres


def test_cameras_with_their_own_rates_clocks_biases_and_false_hands_are_placed():
    first = seen(FIRST, roaming, bias=0.006)
    second = seen(SECOND, roaming, fps=12, clock_error=0.13, bias=0.006)
    second["right"].joints[40:60] += 0.3
    fit = fit_camera(first, second)
    check_camera_fit(fit)
    # Taken at face value, the two biases would move the pose by 8.5 mm. Most of that must go.
    assert_near(fit.reference_from_camera, inverted(FIRST) @ SECOND, 1, 0.0085 / 2, SECOND)
    assert fit.clock_offset == pytest.approx(-0.13, abs=0.005)
    assert 0.003 < fit.held_out_error < 0.012


@pytest.mark.parametrize(
    ("motion", "second_motion", "seconds", "words"),
    [
        (lambda stamps: MIDDLE + 0 * roaming(stamps), None, 6, "straight line"),
        (
            lambda stamps: MIDDLE + np.outer(np.sin(2 * stamps), (0.1, 0.2, 0)),
            None,
            6,
            "straight line",
        ),
        (roaming, None, 2, "too short"),
        (roaming, None, 0.5, "at the same time in only"),
        (roaming, lambda stamps: roaming(2.7 * stamps), 6, "same hand"),
    ],
    ids=["still", "line", "short", "glimpse", "another_hand"],
)
def test_motion_that_does_not_determine_a_camera_is_refused(motion, second_motion, seconds, words):
    first = seen(FIRST, motion, seconds)
    second = seen(SECOND, second_motion or motion, seconds, fps=12)
    with pytest.raises(CalibrationError, match=words):
        check_camera_fit(fit_camera(first, second))


def pinching_at(places):
    return seen(FIRST, lambda stamps: places[(stamps // 2).astype(int)], 2 * len(places))


@pytest.mark.parametrize("stamps", [None, 1 + 2 * np.arange(len(PLACES))], ids=["rows", "stamped"])
def test_pinches_place_the_camera_and_one_beside_the_tool_is_left_out(stamps):
    pinched = PLACES.copy()
    pinched[2] += 0.05
    fit = fit_robot(pinching_at(pinched), ToolPositions(PLACES, stamps))
    assert_near(fit.robot_from_camera, FIRST, 0.5, 0.002, FIRST)
    assert (fit.places, fit.places_left_out) == (6, 1) and 0 < fit.held_out_error < 0.002


ON_A_LINE = MIDDLE + np.outer(np.arange(6), (0, 0.06, 0))
ONE_OFF_THE_LINE = np.vstack([ON_A_LINE, PLACES[:1]])


@pytest.mark.parametrize(
    ("pinched", "tool", "words"),
    [
        (PLACES[:4], ToolPositions(PLACES[:4]), "at 4 different places"),
        (PLACES[[0, 1, 2] * 2], ToolPositions(PLACES[[0, 1, 2] * 2]), "at 3 different places"),
        (ON_A_LINE, ToolPositions(ON_A_LINE), "straight line"),
        (ONE_OFF_THE_LINE, ToolPositions(ONE_OFF_THE_LINE), "straight line"),
        (PLACES, ToolPositions(PLACES[:6]), "6 tool positions, but the hand pinched at 7"),
        (PLACES, ToolPositions(1000 * PLACES), "in metres"),
        (PLACES, ToolPositions(PLACES, 100.0 + np.arange(7)), "images' clock"),
    ],
)
def test_pinches_that_do_not_determine_the_camera_are_refused(pinched, tool, words):
    with pytest.raises(CalibrationError, match=words):
        fit_robot(pinching_at(pinched), tool)


def test_the_publishers_line_leaves_the_optical_frame_its_drivers_parent():
    driver = Transform("camera_link", "optical", (0, 0.015, 0), (-0.5, 0.5, -0.5, 0.5))
    command = publisher_command(
        static_transform("base", "optical", FIRST), TransformBuffer([driver])
    )
    words = shlex.split(command)
    given = dict(zip(words[4::2], words[5::2], strict=True))
    assert (given["--frame-id"], given["--child-frame-id"]) == ("base", "camera_link")
    rotation = Rotation.from_quat([float(given[f"--q{axis}"]) for axis in "xyzw"])
    position = [float(given[f"--{axis}"]) for axis in "xyz"]
    np.testing.assert_allclose(
        rotation.apply(driver.translation) + position, FIRST[:3, 3], atol=1e-5
    )
    turned = rotation * Rotation.from_quat(driver.rotation)
    np.testing.assert_allclose(turned.as_matrix(), FIRST[:3, :3], atol=1e-5)
