import numpy as np
from support.scripted_world import FLAT

from ipnet_ros.geometry.rotations import turn
from ipnet_ros.tracking.joint_filter import JointFilter

ERRORS = np.full(21, 0.008)


def filtered(inputs, errors=ERRORS):
    states = [JointFilter.start(inputs[0])]
    for joints in inputs[1:]:
        states.append(states[-1].step(joints, errors, 1 / 30))
    return np.array([state.joints for state in states])


def test_a_still_hand_is_much_steadier():
    noise = np.random.default_rng(1).normal(0, 0.002, (300, 21, 3))
    assert filtered(FLAT + noise)[30:].std(axis=0).mean() < 0.001


def test_a_hand_at_half_a_metre_a_second_lags_by_under_a_frame():
    step = np.array([0.5 / 30, 0, 0])
    inputs = FLAT + np.arange(30)[:, None, None] * step
    assert 0 < (inputs - filtered(inputs))[:, 0, 0].max() < step[0]


def test_a_fast_turn_does_not_bend_the_fingers_however_unsure_they_are():
    errors = np.where(np.arange(21) % 4 == 0, 0.03, 0.005)
    angles = np.radians([0] * 30 + [10, 35, 65, 95, 125, 140] + [145] * 10)
    inputs = np.array([FLAT @ turn(0, angle) @ turn(2, angle / 2) for angle in angles])
    outputs = filtered(inputs, errors)

    def distances(joints):
        return np.linalg.norm(joints[:, :, None] - joints[:, None], axis=3)

    assert np.abs(distances(outputs) - distances(inputs)).max() < 0.001
    assert np.linalg.norm(outputs - inputs, axis=2).max() < 0.005


def tip_lags(error):
    errors, flicked = ERRORS / 2, FLAT.copy()
    errors[4] = error
    flicked[4, 0] += 0.012
    return flicked[4, 0] - filtered([FLAT] * 30 + [flicked] * 20, errors)[30:, 4, 0]


def test_a_hidden_tip_glides_to_a_new_guess_where_a_visible_one_follows_at_once():
    hidden, visible = tip_lags(0.02), tip_lags(0.004)
    assert hidden[0] > 0.006 and abs(hidden[-1]) < 0.001
    assert visible[0] < 0.002


def test_no_joint_trails_its_measurement_by_far():
    curled = FLAT.copy()
    curled[8, 2] -= 0.08
    outputs = filtered([FLAT] * 30 + [curled], np.full(21, 0.04))
    assert np.linalg.norm(outputs[-1] - curled, axis=1).max() < 0.0081
