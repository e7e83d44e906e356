import numpy as np

from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.simulation.hands.contact import clearance, joints_of, spheres_of
from ipnet_ros.simulation.hands.grasps import random_grasp
from ipnet_ros.simulation.hands.poses import random_pose
from ipnet_ros.simulation.scenes.random_scenes import random_scene
from ipnet_ros.simulation.scenes.solids import CYLINDER, solid

RIG = load_hand_model().rig
REST = RIG.mean_joints


def test_poses_keep_their_limits_and_cover_fists_open_hands_and_pinches():
    rng = np.random.default_rng(0)
    poses = np.array([random_pose(rng, REST) for _ in range(400)])
    assert ((poses >= LOWER) & (poses <= UPPER)).all()
    joints = np.array([joints_of(RIG, REST, angles) for angles in poses])
    reach = np.linalg.norm(joints[:, 8::4], axis=2)
    assert (reach.max(axis=1) < 0.09).mean() > 0.03
    assert (reach.min(axis=1) > 0.13).mean() > 0.05
    assert (np.linalg.norm(joints[:, 4] - joints[:, 8], axis=1) < 0.012).mean() > 0.03


def test_grasps_touch_the_object_without_sinking_in():
    rng, can = np.random.default_rng(0), solid(CYLINDER, (0, 0, 0), (0.03, 0.03, 0.04))
    grasps = (random_grasp(rng, REST, can) for _ in range(60))
    gaps = np.array(
        [clearance(spheres_of(joints_of(RIG, REST, angles)), held) for angles, held in grasps]
    )
    assert np.median(np.abs(gaps)) < 0.006
    assert (gaps > -0.012).mean() > 0.95


def test_no_arm_goes_through_the_table():
    scenes = [
        random_scene(np.random.default_rng(seed), "left", seed % 2 == 0, True) for seed in range(30)
    ]
    gaps = [
        min(arm.vertices[:, 2].min() for arm in s.arms) - s.table_height
        for s in scenes
        if s.table_height
    ]
    assert len(gaps) > 10 and min(gaps) == 0
