import numpy as np
import pytest
from scipy.spatial import cKDTree

from ipnet_ros import Error, Intrinsics
from ipnet_ros.geometry.rotations import random_rotation
from ipnet_ros.objects.models import OBJECT_NAMES, load_object
from ipnet_ros.simulation.hands.contact import clearance
from ipnet_ros.simulation.hands.reach import AT_THE_ORIGIN
from ipnet_ros.simulation.hands.touch import arm_spheres, put
from ipnet_ros.simulation.pairs import EMPTY_HANDED, pair_scene
from ipnet_ros.simulation.scenes.objects import scanned
from ipnet_ros.simulation.scenes.people import FOREARM_M, UPPER_ARM_M
from ipnet_ros.simulation.scenes.random_scenes import random_scene
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import FIRST_MESH, HELD, SHAPE, lowest_point, moved
from ipnet_ros.simulation.sequence import Sequence

LENS, ORIGIN = Intrinsics(200, 200, 80, 80), Viewpoint(np.zeros(3), np.eye(3))


def gap(first, second):
    return cKDTree(first).query(second[::3])[0].min()


@pytest.mark.parametrize("mirror", [1, -1])
def test_rays_hit_the_near_side_of_a_scan_where_its_distance_is_zero(mirror):
    thing = moved(
        scanned("mustard_bottle"), mirror * random_rotation(np.random.default_rng(0)), (0, 0, 0.5)
    )
    depth, labels, _ = Scene((), thing).render(ORIGIN, LENS, 160, 160)
    points = LENS.unproject(np.argwhere(labels)[:, ::-1], depth[labels > 0])[::9]
    on, before = (
        np.array([clearance(np.append(s * p, 0)[None], thing) for p in points]) for s in (1, 0.98)
    )
    assert len(points) > 80
    assert np.abs(on).mean() < 0.001
    assert before.min() > 0


def test_varied_scenes_hold_scans_and_stand_them_on_the_table():
    scenes = [
        random_scene(np.random.default_rng(seed), "left", True, True, varied=True)
        for seed in range(60)
    ]
    scenes = [scene for scene in scenes if scene.arms[0].held[0, SHAPE] >= FIRST_MESH]
    gaps = np.array(
        [clearance(arm_spheres(scene.arms[0])[:30], scene.arms[0].held_solids) for scene in scenes]
    )
    assert len(gaps) > 20
    assert np.median(np.abs(gaps)) < 0.004
    assert gaps.min() > -0.012
    assert (
        sum(lowest_point(scene.arms[0].held_solids) == scene.table_height for scene in scenes) >= 3
    )


@pytest.mark.parametrize("kind", EMPTY_HANDED)
def test_a_right_and_a_left_hand_touch(kind):
    pairs = [
        pair_scene(np.random.default_rng(seed), False, kind=kind, near_share=0).arms
        for seed in range(7)
    ]
    assert all((right.hand.side, left.hand.side) == ("right", "left") for right, left in pairs)
    assert np.median([gap(right.vertices, left.vertices) for right, left in pairs]) < 0.005


def test_arms_reach_their_shoulders_with_wrists_that_people_can_bend():
    for seed in range(20):
        for arm in pair_scene(np.random.default_rng(seed), False, same_side_share=0.3).arms:
            shoulder = (
                AT_THE_ORIGIN.shoulder(arm.hand.side) if arm.shoulder is None else arm.shoulder
            )
            elbow = arm.hand.to_camera(-FOREARM_M / arm.hand.scale * arm.wrist_from_forearm[:, 0])
            assert np.linalg.norm(elbow - shoulder) == pytest.approx(UPPER_ARM_M, abs=0.025)
            assert arm.wrist_from_forearm[0, 0] > np.cos(1.45)


def test_only_two_people_show_hands_of_one_side():
    first, second = pair_scene(np.random.default_rng(0), True, same_side_share=1.0).arms
    assert first.hand.side == second.hand.side
    assert (first.shoulder is None) != (second.shoulder is None)


@pytest.mark.parametrize("seed", range(len(OBJECT_NAMES)))
def test_the_labelled_pixels_are_the_named_object_at_its_stated_pose(seed):
    scene = pair_scene(np.random.default_rng(seed), False, OBJECT_NAMES[seed])
    centre = scene.object.pose[:3, 3]
    viewpoint = Viewpoint.looking_at(centre, centre + np.array([0.4, 0, 0.3]))
    pose = viewpoint.pose_in_camera(scene.object.pose)
    model = load_object(scene.object.name)
    np.testing.assert_allclose(np.cross(pose[:3, 0], pose[:3, 1]), pose[:3, 2], atol=1e-9)
    depth, labels, _ = scene.render(viewpoint, LENS, 160, 160)
    points = LENS.unproject(np.argwhere(labels == HELD)[:, ::-1], depth[labels == HELD])
    surface = (
        np.random.default_rng(0).dirichlet((1, 1, 1), 20) @ model.vertices[model.faces]
    ).reshape(-1, 3)
    assert cKDTree(surface).query((points - pose[:3, 3]) @ pose[:3, :3])[0].mean() < 0.002


def test_the_second_hands_visible_share_counts_the_first_as_hiding_it():
    arm = pair_scene(np.random.default_rng(0), False, kind="palms").arms[0]
    behind = put(arm, arm.hand.position + np.array([0, 0, -0.01]))
    centre = arm.hand.joints[9]
    visible = (
        Scene((arm, behind), arm.held)
        .render(Viewpoint.looking_at(centre, centre + np.array([0.01, 0, 0.5])), LENS, 160, 160)
        .visible
    )
    assert visible[1] < 0.2 < visible[0]


def test_a_handover_takes_the_object_from_the_right_hand_to_the_left():
    sequence = Sequence(
        0, "handover", intrinsics=Intrinsics(80, 80, 40, 30, 80, 60), object_name="banana"
    )
    touching = []
    for seconds in (0.5, 2.5, 4.5):
        pose = sequence.object_at(seconds).pose
        banana = load_object("banana").vertices @ pose[:3, :3].T + pose[:3, 3]
        touching.append(
            [
                hand.side
                for hand in sequence.frame(seconds).hands
                if gap(banana, hand.vertices) < 0.01
            ]
        )
    assert touching == [["right"], ["right", "left"], ["left"]]


@pytest.mark.parametrize("option", [{"kind": "juggling"}, {"object_name": "teapot"}])
def test_unknown_choices_are_refused(option):
    with pytest.raises(Error):
        pair_scene(np.random.default_rng(0), False, **option)
