from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ipnet_ros import Intrinsics
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.objects.models import load_object
from ipnet_ros.objects.mssd import mssd
from ipnet_ros.objects.tracker import ObjectTracker
from ipnet_ros.simulation.sequence import Sequence

LENS = Intrinsics(300, 300, 160, 120, 320, 240, (0.2, 0.05, 0, 0))
TOGETHER_S = 2.5


@cache
def handover(name):
    return Sequence(0, "handover", intrinsics=LENS, object_name=name)


def shown(name, seconds=TOGETHER_S):
    depth, hands = handover(name).frame(seconds)
    return DepthFrame(depth, LENS), hands, handover(name).object_at(seconds).pose


def off(pose, rotation_vector=(0.25, -0.25, 0.25), shift=(0.017, -0.017, 0.017)):
    """By default, by 25 degrees and 3 cm."""
    rough = pose.copy()
    rough[:3, :3] = pose[:3, :3] @ Rotation.from_rotvec(rotation_vector).as_matrix()
    rough[:3, 3] += shift
    return rough


@pytest.mark.parametrize("name", ["mustard_bottle", "power_drill"])
def test_a_rough_pose_is_refined_though_two_hands_cover_the_object(name):
    frame, hands, truth = shown(name)
    held = ObjectTracker(name).update(frame, 0.0, [off(truth)], hands)
    assert mssd(load_object(name), held.pose, truth) < 0.01
    np.testing.assert_allclose(held.pose[:3, :3] @ held.pose[:3, :3].T, np.eye(3), atol=1e-9)


def test_a_pitchers_handle_is_found_whichever_way_the_guess_is_turned():
    frame, hands, truth = shown("pitcher_base")
    held = ObjectTracker("pitcher_base").update(
        frame, 0.0, [off(truth, (0, 0, 2), (0, 0, 0))], hands
    )
    np.testing.assert_allclose(held.pose, truth, atol=0.1)


def test_it_is_followed_through_a_handover_and_never_turns_by_its_symmetry():
    tracker, first = ObjectTracker("mustard_bottle"), None
    for number, seconds in enumerate(np.arange(2.8, 4.0, 1 / 15)):
        frame, hands, truth = shown("mustard_bottle", seconds)
        guesses = [off(truth, (0, 0, np.pi * bool(number)), (0, 0, 0))] if number % 2 == 0 else []
        held = tracker.update(frame, seconds, guesses, hands)
        first = first or held
        assert mssd(load_object("mustard_bottle"), held.pose, truth) < 0.012
        np.testing.assert_allclose(held.pose[:3, :3], first.pose[:3, :3], atol=0.25)


@pytest.mark.parametrize("covering_mm", [0, 350, 1500])
def test_it_is_not_reported_once_it_is_hidden_or_gone(covering_mm):
    tracker, (frame, hands, truth) = ObjectTracker("mustard_bottle"), shown("mustard_bottle")
    assert tracker.update(frame, 0.0, [truth], hands)
    assert (
        tracker.update(
            DepthFrame(np.full_like(frame.depth, covering_mm), LENS), 0.03, [truth], hands
        )
        is None
    )


@pytest.mark.parametrize(("share_in_view", "is_reported"), [(0.03, False), (0.4, True)])
def test_it_is_not_followed_by_a_sliver_that_shows_above_a_board(share_in_view, is_reported):
    tracker, (frame, hands, truth) = ObjectTracker("power_drill"), shown("power_drill")
    rows = LENS.project(tracker.update(frame, 0.0, [truth], hands).mesh.vertices)[:, 1]
    frame.depth[int(rows.min() + share_in_view * np.ptp(rows)) :] = 350
    assert bool(tracker.update(frame, 0.03, [truth], hands)) is is_reported


def test_neither_another_object_nor_a_wall_is_taken_for_it():
    tracker, (frame, hands, truth) = ObjectTracker("mustard_bottle"), shown("power_drill")
    assert tracker.update(frame, 0.0, [truth], hands) is None
    wall = DepthFrame(np.full_like(frame.depth, 1000 * truth[2, 3]), LENS)
    assert ObjectTracker("sugar_box").update(wall, 0.0, [truth], []) is None


def round_lid_behind_a_ring():
    """A flat lid with a hidden rim, and the pose at which the meat can's side would lie on it."""
    x, y, _ = np.moveaxis(LENS.unproject(np.indices((320, 240)).T, 0.5), -1, 0)
    depth = np.where(np.hypot(x, y) < 0.028, 500, 420)
    model, pose = load_object("potted_meat_can"), np.eye(4)
    pose[:3, :3] = [[1, 0, 0], [0, 0, -1], [0, 1, 0]]
    pose[:3, 3] = (0, 0, 0.528) - pose[:3, :3] @ model.corners.mean(axis=0)
    return DepthFrame(depth.astype(np.uint16), LENS), pose


def test_a_patch_without_an_outline_names_no_object():
    frame, pose = round_lid_behind_a_ring()
    assert ObjectTracker("potted_meat_can").update(frame, 0.0, [pose], []) is None


@pytest.mark.parametrize(
    ("held", "asked_for"), [("sugar_box", "bleach_cleanser"), ("mug", "potted_meat_can")]
)
def test_an_object_of_a_similar_size_is_not_taken_for_it(held, asked_for):
    frame, hands, truth = shown(held)
    assert ObjectTracker(held).update(frame, 0.0, [truth], hands)
    rotations = Rotation.create_group("O").as_rotvec()
    guesses = [off(truth, rotation, (0, 0, 0)) for rotation in rotations]
    assert ObjectTracker(asked_for).update(frame, 0.0, guesses, hands) is None


def test_guesses_that_are_nowhere_in_view_are_passed_over():
    frame, hands, truth = shown("mustard_bottle")
    guesses = [
        np.full((4, 4), np.nan),
        np.eye(4),
        *(off(truth, shift=shift) for shift in ((0, 0, -2), (90, 0, 0))),
    ]
    assert ObjectTracker("mustard_bottle").update(frame, 0.0, guesses, hands) is None
