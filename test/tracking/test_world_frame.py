"""`track(..., world_from_camera=)` with the shipped weights."""

import numpy as np
import pytest
from support.scenes import SMALL, mean_distance, scene

from ipnet_ros import Error, HandTracker
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.transforms import rigid_transform, transform_points

POSE = rigid_transform(turn(0, 2.0) @ turn(2, 0.7), np.array([3.0, -1.0, 0.5]))


def last_hands(tracker, **keywords):
    tracker.reset()
    frames = enumerate(scene(count=10))
    return [tracker.track(frame.depth, SMALL, n / 30, **keywords) for n, frame in frames][-1]


def true_centre_in_world():
    return transform_points(POSE, scene(count=10)[-1].hands[0].joints).mean(axis=0)


def test_a_fixed_pose_gives_the_same_hand_and_velocities_in_the_world_frame(tracker):
    (in_camera,) = last_hands(tracker)
    (in_world,) = last_hands(tracker, world_from_camera=POSE)
    expected = in_camera.transformed(POSE)
    assert mean_distance(in_world.joints, expected.joints) < 0.0005
    np.testing.assert_allclose(in_world.linear_velocity, expected.linear_velocity, atol=0.01)
    np.testing.assert_allclose(in_world.angular_velocity, expected.angular_velocity, atol=0.1)


@pytest.mark.parametrize(("option", "count"), [("workspace", 1), ("excluded", 0)])
def test_boxes_are_in_the_world_frame(option, count):
    centre = true_centre_in_world()
    tracker = HandTracker(device="cpu", **{option: (*(centre - 0.25), *(centre + 0.25))})
    assert len(last_hands(tracker, world_from_camera=POSE)) == count
    assert len(last_hands(tracker)) == 1 - count


@pytest.mark.parametrize(("away", "count"), [(0.0, 0), (0.6, 1)])
def test_no_hand_is_followed_inside_an_excluded_sphere(tracker, away, count):
    sphere = (*(true_centre_in_world() + away), 0.25)
    assert len(last_hands(tracker, world_from_camera=POSE, excluded_spheres=[sphere])) == count


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"world_from_camera": POSE.T}, "transposed"),
        ({"world_from_camera": POSE[:3]}, "4 x 4"),
        ({"world_from_camera": POSE * np.nan}, "not finite"),
        ({"world_from_camera": POSE @ np.diag([1, 1, -1, 1])}, "mirrors"),
        ({"camera": "second"}, "needs world_from_camera"),
        ({"world_from_camera": POSE, "excluded_spheres": [1, 2, 3]}, "radius"),
    ],
)
def test_a_bad_pose_is_refused_and_costs_no_track(tracker, keywords, message):
    (before,) = last_hands(tracker, world_from_camera=POSE)
    depth = scene(count=10)[-1].depth
    with pytest.raises(Error, match=message):
        tracker.track(depth, SMALL, 10 / 30, **keywords)
    (after,) = tracker.track(depth, SMALL, 10 / 30, world_from_camera=POSE)
    assert after.track_id == before.track_id
