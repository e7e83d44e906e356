from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from made_up_hands import posed_hand, random_hand
from scipy.optimize import approx_fprime, least_squares
from scipy.spatial.transform import Rotation

from ipnet_ros.errors import InputError
from ipnet_ros.hand import solver
from ipnet_ros.hand.angles import ANGLE_NAMES, LOWER, UPPER
from ipnet_ros.hand.fit import SCALE_RANGE, fit_hand
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.hand.state import HandState

HUMAN_POSES = Path(__file__).parents[3] / "shared" / "real" / "human_grasp_poses.npy"
ANGLES = len(ANGLE_NAMES)
FLEXIONS = [name.endswith("flexion") for name in ANGLE_NAMES]
TWISTS = [name.endswith("mcp_twist") for name in ANGLE_NAMES]
NOISE = 0.005


def miss(fitted, joints):
    return np.linalg.norm(fitted.joints - joints, axis=1).mean()


def noisy(joints, random):
    """Off by NOISE on average."""
    return joints + random.normal(0, NOISE / 1.6, joints.shape)


def is_plausible(state):
    within = (
        (state.angles >= LOWER).all()
        and (state.angles <= UPPER).all()
        and np.abs(state.shape).max() <= 3
    )
    return within and SCALE_RANGE[0] - 1e-9 <= state.scale <= SCALE_RANGE[1] + 1e-9


def joints_of(unknowns):
    rotation, values = Rotation.from_rotvec(unknowns[:3]).as_matrix(), unknowns[6:]
    return HandState(
        "right", rotation, unknowns[3:6], values[:ANGLES], values[ANGLES:-1], np.exp(values[-1])
    ).joints


def small_problem():
    state = random_hand(0)
    values = np.concatenate([state.angles, state.shape, [0.1]])
    targets = noisy(joints_of(np.concatenate([np.zeros(6), values])), np.random.default_rng(0))
    prior = solver.Prior(values, 9 * np.eye(len(values)), values - 0.05, values + 0.05)
    start = solver.Estimate(np.eye(3), np.zeros(3), values)
    return solver.Problem(targets, np.full(21, 1e5), prior), start


def test_the_jacobian_matches_finite_differences():
    rig = load_hand_model().rig
    problem, start = small_problem()
    jacobian = solver.joint_jacobian(rig, solver.evaluate(rig, problem, start))
    unknowns = np.concatenate([np.zeros(6), start.values])
    numeric = approx_fprime(unknowns, lambda x: joints_of(x).ravel(), 1e-7)
    np.testing.assert_allclose(jacobian.reshape(63, -1), numeric, atol=1e-6)


def test_the_solver_finds_scipys_minimum_within_bounds():
    rig = load_hand_model().rig
    problem, start = small_problem()

    def residuals(unknowns):
        squared = problem.precisions * ((joints_of(unknowns) - problem.targets) ** 2).sum(axis=1)
        softened = np.sqrt(2 / (1 + np.sqrt(1 + squared / 9)) * problem.precisions)[:, None]
        offsets = softened * (joints_of(unknowns) - problem.targets)
        return np.concatenate([offsets.ravel(), 3 * (unknowns[6:] - problem.prior.mean)])

    bounds = np.r_[[-1] * 6, problem.prior.lower], np.r_[[1] * 6, problem.prior.upper]
    reference = least_squares(residuals, np.r_[np.zeros(6), problem.prior.mean], bounds=bounds)
    solution = solver.solve(rig, problem, start, 20)
    assert reference.active_mask.any()
    cost = solver.evaluate(rig, problem, solution).cost
    assert cost == pytest.approx(2 * reference.cost, abs=0.1)


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("scale", [0.65, 1.0, 1.2])
def test_a_cold_start_finds_any_pose_from_a_childs_hand_to_a_large_one(side, scale):
    for seed in range(50):
        truth = random_hand(seed, side, scale)
        fitted = fit_hand(truth.joints, side)
        assert miss(fitted, truth.joints) < 0.001
        assert Rotation.from_matrix(fitted.rotation.T @ truth.rotation).magnitude() < np.radians(3)
        assert np.abs(fitted.angles - truth.angles)[FLEXIONS].mean() < np.radians(4)


def test_a_warm_start_recovers_from_an_unrelated_pose():
    for seed in range(100):
        truth = random_hand(seed)
        previous = replace(random_hand(seed + 1000), shape=truth.shape)
        assert miss(fit_hand(truth.joints, "right", None, previous), truth.joints) < 0.0015


def test_noisy_joints_give_anatomical_angles_and_come_out_nearer_the_truth():
    random, truths = np.random.default_rng(0), [random_hand(seed) for seed in range(200)]
    fits = [fit_hand(noisy(truth.joints, random), "right", np.full(21, NOISE)) for truth in truths]
    angle_errors = np.degrees(
        np.abs([fit.angles - truth.angles for fit, truth in zip(fits, truths, strict=True)])
    )
    assert all(map(is_plausible, fits))
    assert angle_errors[:, FLEXIONS].mean() < 8
    assert angle_errors[:, TWISTS].mean() < 5
    assert (
        np.mean([miss(fit, truth.joints) for fit, truth in zip(fits, truths, strict=True)])
        < 0.75 * NOISE
    )


def test_a_joint_with_a_large_error_hardly_counts():
    truth, errors = random_hand(3), np.zeros(21)
    joints = truth.joints.copy()
    joints[6] += 0.006 * truth.rotations[6, :, 1]
    errors[6] = 0.05
    doubted, trusted = (
        fit_hand(joints, "right", given).joints[6] - truth.joints[6] for given in (errors, None)
    )
    assert np.linalg.norm(doubted) < 0.001 < np.linalg.norm(trusted)


def test_infinite_stiffness_keeps_shape_and_scale():
    previous = random_hand(4, scale=0.9)
    fitted = fit_hand(random_hand(5).joints, "right", None, previous, np.inf)
    np.testing.assert_array_equal(fitted.shape, previous.shape)
    assert fitted.scale == pytest.approx(0.9, abs=1e-12)


def test_stiffness_that_grows_with_the_track_settles_on_the_true_bones():
    random, truth, state, lengths = np.random.default_rng(0), random_hand(6, scale=0.85), None, []
    for frame in range(90):
        state = fit_hand(noisy(truth.joints, random), "right", np.full(21, NOISE), state, frame)
        lengths.append(np.linalg.norm(state.joints[9] - state.joints[0]))
    assert np.ptp(lengths[30:]) < 0.001
    assert lengths[-1] == pytest.approx(
        np.linalg.norm(truth.joints[9] - truth.joints[0]), abs=0.0015
    )


@pytest.mark.parametrize("spread", [0.0, 1e-9, 0.1, 1000.0])
def test_joints_that_are_no_hand_still_give_a_plausible_one(spread):
    joints = np.random.default_rng(0).normal(0, spread, (21, 3))
    for previous in (None, posed_hand()):
        fitted = fit_hand(joints, "left", None, previous)
        assert is_plausible(fitted)
        np.testing.assert_allclose(np.linalg.det(fitted.rotations), 1.0)


@pytest.mark.parametrize(
    "change",
    [
        {"joints": np.zeros((20, 3))},
        {"joints": np.full((21, 3), np.nan)},
        {"errors": np.full(21, np.inf)},
        {"side": "both"},
        {"shape_stiffness": -1.0},
    ],
)
def test_bad_input_is_refused(change):
    with pytest.raises(InputError):
        fit_hand(**{"joints": posed_hand().joints, "side": "right", **change})


@pytest.mark.skipif(not HUMAN_POSES.exists(), reason="needs DexYCB's poses")
def test_real_grasps_are_reached_within_three_millimetres():
    poses = np.load(HUMAN_POSES)
    fits = [fit_hand(joints, "right") for joints in poses]
    assert all(map(is_plausible, fits))
    assert np.mean([miss(fit, joints) for fit, joints in zip(fits, poses, strict=True)]) < 0.003
