import numpy as np

from ipnet_ros.tracking.smoothing import JointFilter

JOINTS = np.random.default_rng(0).normal(0, 0.05, (21, 3))
ERRORS = np.full(21, 0.008)


def test_a_still_hand_is_much_steadier():
    rng, smooth = np.random.default_rng(1), JointFilter(JOINTS)
    outputs = [smooth(JOINTS + rng.normal(0, 0.002, (21, 3)), ERRORS, 1 / 30) for _ in range(300)]
    assert np.std(outputs[30:], axis=0).mean() < 0.001


def test_a_hand_at_half_a_metre_a_second_lags_by_under_a_frame():
    smooth, step = JointFilter(JOINTS), np.array([0.5 / 30, 0, 0])
    lags = [
        (JOINTS + n * step - smooth(JOINTS + n * step, ERRORS, 1 / 30))[0, 0] for n in range(1, 30)
    ]
    assert 0 < max(lags) < step[0]


def tip_steps(error):
    smooth, errors, flicked = JointFilter(JOINTS), ERRORS / 2, JOINTS.copy()
    errors[4], flicked[4, 0] = error, JOINTS[4, 0] + 0.04
    tips = [smooth(joints, errors, 1 / 30)[4, 0] for joints in [JOINTS] * 30 + [flicked] * 20]
    return np.diff(tips[29:])


def test_a_hidden_tip_glides_to_a_new_guess_where_a_visible_one_follows_at_once():
    hidden, visible = tip_steps(0.02), tip_steps(0.004)
    assert hidden.max() < 0.011 and hidden.sum() > 0.039
    assert visible[0] > 0.035
