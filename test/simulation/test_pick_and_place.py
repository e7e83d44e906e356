import numpy as np
import pytest

from ipnet_ros.geometry.transforms import inverted, transform_points
from ipnet_ros.hand.measures import grasp_pose
from ipnet_ros.simulation.hands.holding import is_holding
from ipnet_ros.simulation.motion.pick_and_place import ROUND_S, TABLE_HEIGHT
from ipnet_ros.simulation.scenes.solids import HELD
from ipnet_ros.simulation.sequence import Sequence


@pytest.fixture(scope="module", params=[(0, "right"), (1, "left"), (2, "right")])
def sequence(request):
    seed, side = request.param
    return Sequence(seed, "pick_and_place", (side,))


def hand_and_block(sequence, seconds):
    hand = sequence.scene_at(seconds).arms[0].hand
    return hand, sequence.task.block_pose(hand.side, seconds)


def test_the_block_moves_only_in_the_hand_and_comes_back_in_the_next_round(sequence):
    timing = sequence.task.timing
    times = (0, timing.grasp, timing.release, ROUND_S + timing.grasp, 2 * ROUND_S)
    start, grasped, released, waiting, back = (hand_and_block(sequence, t)[1] for t in times)
    assert grasped == pytest.approx(start) and back == pytest.approx(start)
    assert waiting == pytest.approx(released)
    assert np.linalg.norm(released[:3, 3] - start[:3, 3]) >= 0.15
    assert released[2, 3] - sequence.task.block_size[2] / 2 == pytest.approx(TABLE_HEIGHT)

    for seconds in np.linspace(timing.grasp, timing.release, 5):
        hand, block = hand_and_block(sequence, seconds)
        between_tips = transform_points(inverted(block), grasp_pose(hand)[:3, 3])
        assert (np.abs(between_tips) < sequence.task.block_size / 2).all()


def test_holding_agrees_with_the_fingers_contact(sequence):
    timing = sequence.task.timing
    for seconds in (0, timing.grasp - 0.25, timing.grasp, timing.put_down, timing.release + 0.25):
        scene = sequence.scene_at(seconds)
        assert is_holding(scene, scene.arms[0].hand) is sequence.task.is_holding(seconds)


def test_the_hand_never_jumps_or_enters_the_table(sequence):
    times = np.arange(0, ROUND_S + 1, 1 / 15)
    joints = np.array([hand_and_block(sequence, seconds)[0].joints for seconds in times])
    assert np.linalg.norm(np.diff(joints, axis=0), axis=-1).max() * 15 < 1.5
    assert joints[..., 2].min() > TABLE_HEIGHT


def test_the_camera_sees_the_block_where_the_truth_has_it(sequence):
    column, row = sequence.intrinsics.project(sequence.object_at(0).pose[:3, 3]).round().astype(int)
    red, green, _ = sequence.colour_at(0)[row, column].astype(int)
    assert sequence.rendering_at(0).labels[row, column] == HELD and red > 2 * green
