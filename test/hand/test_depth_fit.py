from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError
from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.depth_fit import Cloud, fit_to_depth, skin_jacobian
from ipnet_ros.hand.fit import as_state, fit_hand, set_up
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.solver import apply_step, evaluate, joint_jacobian
from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.scenes.raster import EMPTY_M, draw_mesh

LENS = Intrinsics(120, 120, 40, 40)
ERRORS = np.full(21, 0.008)


def half_closed(side):
    rotation = Rotation.from_rotvec([0.3, 0.2, 1.0]).as_matrix()
    shape = np.random.default_rng(0).normal(0, 0.5, load_hand_model().shape_count)
    return HandState(
        side, rotation, np.array([-0.04, -0.07, 0.5]), LOWER + 0.35 * (UPPER - LOWER), shape, 0.95
    )


def seen_points(hand):
    depth, labels = np.full((80, 80), EMPTY_M, np.float32), np.zeros((80, 80), np.uint8)
    draw_mesh(depth, labels, LENS.lens, hand.vertices, hand.faces, 1)
    return LENS.unproject(np.argwhere(labels.T), depth.T[labels.T > 0])


def off_by(hand, truth):
    return np.linalg.norm(hand.joints - truth.joints, axis=1).mean()


def test_the_skins_jacobian_matches_finite_differences():
    model, hand = load_hand_model(), half_closed("right")
    problem, estimate = set_up(hand.joints, "right", None, hand, 1.0)
    estimate = estimate._replace(rotation=np.eye(3), position=np.zeros(3))
    posed = evaluate(model.rig, problem, estimate)
    jacobian = joint_jacobian(model.rig, posed)
    skin = model.skin(hand.angles, hand.shape)
    normal = np.array([0.48, -0.6, 0.64], np.float32)

    def heights(step):
        return as_state("right", apply_step(problem.prior, estimate, step)).vertices @ normal

    steps = 0.003 * np.eye(jacobian.shape[2])
    expected = np.array([heights(step) - heights(-step) for step in steps]).T / 0.006
    row = np.empty(len(steps))
    for vertex in range(0, model.hand_vertex_count, 7):
        skin_jacobian(
            model.rig, model.surface, posed, jacobian, hand.shape, vertex, skin[vertex], normal, row
        )
        assert row == pytest.approx(expected[vertex], abs=2e-5)


@pytest.mark.parametrize("side", ["left", "right"])
def test_depth_corrects_joints_that_are_off(side):
    truth = half_closed(side)
    joints = truth.joints + np.random.default_rng(1).normal((0.003, 0, 0.004), 0.003, (21, 3))
    start = fit_hand(joints, side, ERRORS, truth, np.inf)
    fitted = fit_to_depth(start, joints, ERRORS, Cloud(seen_points(truth), 0.002), iterations=6)
    assert off_by(start, truth) > 0.005
    assert off_by(fitted, truth) < 0.002
    assert fitted.shape == pytest.approx(truth.shape)


def test_depth_corrects_the_size_of_a_hand_whose_shape_is_free():
    truth = half_closed("right")
    small = replace(truth, scale=0.92 * truth.scale)
    fitted = fit_to_depth(small, small.joints, ERRORS, Cloud(seen_points(truth), 0.001), 0.0, 8)
    assert off_by(fitted, truth) < off_by(small, truth) / 2


def test_points_out_of_reach_change_nothing():
    truth = half_closed("right")
    clouds = np.empty((0, 3)), seen_points(truth) + np.array([0, 0, 0.15])
    without, behind = (
        fit_to_depth(truth, truth.joints, ERRORS, Cloud(points, 0.002)) for points in clouds
    )
    assert behind.joints == pytest.approx(without.joints)


@pytest.mark.parametrize(
    "cloud",
    [
        Cloud(np.full((2, 3), np.nan), 0.002),
        Cloud(np.ones((2, 2)), 0.002),
        Cloud(np.ones((2, 3)), 0),
    ],
)
def test_a_bad_cloud_is_refused(cloud):
    hand = half_closed("right")
    with pytest.raises(InputError, match="finite points"):
        fit_to_depth(hand, hand.joints, ERRORS, cloud)
