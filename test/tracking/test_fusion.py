import numpy as np
from support.scripted_world import FLAT

from ipnet_ros.tracking.fusion import View, fuse

X, Y, Z = np.eye(3)


def view(offset, line_of_sight, error=0.008, time=0.0):
    return View(time, FLAT + offset, np.full(21, error), line_of_sight)


def miss(views, velocity=0 * X):
    joints, _ = fuse(views, 0.0, velocity)
    return np.linalg.norm(joints - FLAT, axis=1).max()


def test_errors_along_two_lines_of_sight_mostly_cancel():
    plain_mean = np.hypot(0.01, 0.01)
    assert miss([view(0.02 * Z, Z), view(0.02 * X, X)]) < plain_mean / 2


def test_a_surer_view_counts_for_more():
    assert miss([view(0 * X, Z, error=0.004), view(0.02 * X, Z, error=0.02)]) < 0.001


def test_an_outlier_does_not_count_though_it_is_the_surest():
    assert miss([view(0.08 * Y, Z, error=0.005), view(0 * X, X), view(0 * X, Y)]) < 1e-9


def test_an_older_view_is_carried_forward():
    assert miss([view(0 * X, Z), view(-0.015 * X, Y, time=-0.03)], velocity=0.5 * X) < 1e-9


def test_views_that_disagree_state_a_larger_error():
    agreeing = fuse([view(0 * X, Z), view(0 * X, X)], 0.0, 0 * X)[1]
    disagreeing = fuse([view(0.035 * Y, Z), view(0 * X, X)], 0.0, 0 * X)[1]
    assert agreeing.max() < 0.008 < disagreeing.min()
