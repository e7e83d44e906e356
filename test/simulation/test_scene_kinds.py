"""Resting hands, signs and precision grips, and whether a hand counts as holding."""

from dataclasses import replace

import numpy as np
import pytest

from ipnet_ros.datasets.simulated_crops import POSE_SCENE_SHARES
from ipnet_ros.datasets.simulated_overviews import DETECTOR_SCENE_SHARES
from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import THUMB_TIP, TIPS
from ipnet_ros.simulation.hands.contact import (
    CENTRE,
    PER_FINGER,
    RADIUS,
    clearance,
    joints_of,
    spheres_of,
)
from ipnet_ros.simulation.hands.holding import is_holding
from ipnet_ros.simulation.hands.poses import MCP_JOINTS, TIP_JOINTS
from ipnet_ros.simulation.hands.precision_grips import precision_grip
from ipnet_ros.simulation.hands.signs import sign_pose
from ipnet_ros.simulation.kinds import SCENE_KINDS
from ipnet_ros.simulation.scenes.people import Clothes, make_arm
from ipnet_ros.simulation.scenes.scene import Scene
from ipnet_ros.simulation.scenes.solids import FURNITURE, HELD, LABEL, NO_SOLIDS, ball

MODEL = load_hand_model()
REST = MODEL.rig.mean_joints
THUMB, INDEX, MIDDLE, RING = range(4)


def scenes(kind, count):
    return [SCENE_KINDS[kind](np.random.default_rng(seed), False) for seed in range(count)]


@pytest.mark.parametrize("shares", [POSE_SCENE_SHARES, DETECTOR_SCENE_SHARES])
def test_each_network_trains_on_every_kind(shares):
    assert set(shares) == set(SCENE_KINDS)
    assert sum(shares.values()) == pytest.approx(1)


def test_resting_hands_lie_on_the_table_and_mostly_palm_down():
    gaps, heights, palm_down, arm_counts = [], [], [], set()
    for scene in scenes("resting", 40):
        arm_counts.add(len(scene.arms))
        for arm in scene.arms:
            gaps.append(arm.vertices[: MODEL.hand_vertex_count, 2].min() - scene.table_height)
            heights.append(arm.hand.joints[list(TIPS[1:]), 2].mean() - scene.table_height)
            palm_down.append(arm.hand.rotation[2, 2] > 0.9)
    assert arm_counts == {1, 2}
    assert -0.008 <= min(gaps) < np.median(gaps) < 0 < max(gaps) <= 0.05
    assert np.median(heights) < 0.025
    assert np.mean(palm_down) > 0.6


def test_signs_have_fingers_together_crossed_and_under_the_thumb():
    rng = np.random.default_rng(0)
    poses = np.array([sign_pose(rng, REST) for _ in range(200)])
    assert ((poses >= LOWER) & (poses <= UPPER)).all()
    joints = np.array([joints_of(MODEL.rig, REST, angles) for angles in poses])
    tips = joints[:, TIP_JOINTS]
    is_straight = np.linalg.norm(tips - joints[:, MCP_JOINTS], axis=2) > 0.9 * np.linalg.norm(
        REST[TIP_JOINTS] - REST[MCP_JOINTS], axis=1
    )
    pair_is_up = is_straight[:, :2].all(axis=1)
    index_beside_middle = tips[:, 0, 1] - tips[:, 1, 1]  # y runs towards the thumb
    is_together = pair_is_up & (index_beside_middle > 0) & (index_beside_middle < 0.025)
    is_crossed = pair_is_up & (index_beside_middle < 0)
    thumb_to_tips = np.linalg.norm(tips - joints[:, THUMB_TIP, None], axis=2)
    is_pinned = (is_straight.sum(axis=1) == 3) & (thumb_to_tips.min(axis=1) < 0.02)
    assert is_together.mean() > 0.15
    assert is_crossed.mean() > 0.05
    assert is_pinned.mean() > 0.15


def test_a_precision_grip_has_the_thing_between_the_pads_of_thumb_and_index():
    rng = np.random.default_rng(0)
    pad_gaps, overlaps = [], []
    for _ in range(80):
        angles, thing = precision_grip(rng, REST)
        assert (thing[:, LABEL] == HELD).all()
        spheres = spheres_of(joints_of(MODEL.rig, REST, angles))
        pads = (spheres[[(finger + 1) * PER_FINGER - 1]] for finger in (THUMB, INDEX))
        pad_gaps.append(max(abs(clearance(pad, thing)) for pad in pads))
        overlaps.append(-clearance(spheres, thing))
    assert np.median(pad_gaps) < 0.003
    assert max(pad_gaps) > 0.01  # Some hands are still on their way.
    assert np.mean(np.array(overlaps) < 0.006) > 0.8


@pytest.mark.parametrize(
    ("kind", "least", "most"), [("precision_grip", 0.6, 1), ("holding", 0.5, 1), ("sign", 0, 0)]
)
def test_the_share_of_hands_that_are_labelled_as_holding_suits_the_kind(kind, least, most):
    labels = [is_holding(scene, scene.arms[0].hand) is True for scene in scenes(kind, 30)]
    assert least <= np.mean(labels) <= most


def flat_arm():
    shape = np.zeros(MODEL.shape_count)
    return make_arm("right", np.zeros(3), np.eye(3), (0, 0), shape, 1.0, Clothes())


def beads_under(fingers, gap, label=HELD):
    """A tiny ball at `gap` beyond the pad of each of these fingers of the flat hand."""
    spheres = spheres_of(flat_arm().hand.joints)
    pads = [spheres[(finger + 1) * PER_FINGER - 1] for finger in fingers]
    centres = [pad[CENTRE] - (0, 0, pad[RADIUS] + gap + 0.001) for pad in pads]
    return np.vstack([NO_SOLIDS, *(ball(centre, 0.001, label) for centre in centres)])


@pytest.mark.parametrize(
    ("fingers", "gap", "expected"),
    [
        ((THUMB, INDEX), 0.002, True),
        ((INDEX, MIDDLE, RING), 0.002, True),
        ((THUMB, INDEX), 0.012, None),
        ((THUMB, INDEX), 0.03, False),
        ((THUMB,), 0.002, False),
        ((INDEX,), 0.002, False),
        ((), 0.0, False),
    ],
)
def test_holding_takes_the_thumb_and_a_finger_or_three_fingers(fingers, gap, expected):
    arm = replace(flat_arm(), held=beads_under(fingers, gap))
    answer = is_holding(Scene((arm,), NO_SOLIDS), arm.hand)
    assert answer is None if expected is None else answer == expected


@pytest.mark.parametrize(("label", "expected"), [(HELD, True), (FURNITURE, False)])
def test_a_thing_that_is_handed_over_can_be_held_but_furniture_cannot(label, expected):
    arm = flat_arm()
    scene = Scene((arm,), beads_under((THUMB, INDEX), 0.002, label))
    assert is_holding(scene, arm.hand) == expected
