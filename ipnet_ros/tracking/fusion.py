"""Fuses several cameras' readings of one hand into one set of joints."""

from typing import NamedTuple

import numpy as np

from ipnet_ros.tracking.config import CONFIG

# Gaussian errors would call for 2. A hidden joint is now and then far off, so it counts for less.
_WEIGHT_POWER = 4


class View(NamedTuple):
    """One camera's latest reading of a hand, in the world frame."""

    time: float
    joints: np.ndarray  # (21, 3)
    errors: np.ndarray  # (21,)
    line_of_sight: np.ndarray  # (3,) unit vector


def fuse(views: list[View], time: float, velocity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The joints (21, 3) at `time`, and their expected errors (21,).

    It is the weighted least-squares estimate over the views that agree with each other.
    """
    if len(views) == 1:
        return views[0].joints, views[0].errors
    travels = np.array([velocity * (time - view.time) for view in views])
    joints = np.array([view.joints for view in views]) + travels[:, None]
    # An older view is carried forward by the velocity, which is itself uncertain.
    errors = np.array([view.errors for view in views])
    errors += np.linalg.norm(travels, axis=1, keepdims=True) / 2
    weights = errors**-_WEIGHT_POWER * _are_inliers(joints, errors)[:, None]
    weights /= weights.sum(axis=0)

    # Each view knows a joint's place across its line of sight better than along it.
    rays = np.array([view.line_of_sight for view in views])
    along = rays[:, :, None] * rays[:, None, :]
    shapes = np.eye(3) - (1 - CONFIG.depth_error_ratio**-2) * along
    information = (weights.T @ shapes.reshape(-1, 9)).reshape(-1, 3, 3)
    pulls = (weights[..., None] * (joints @ shapes)).sum(axis=0)
    fused = np.linalg.solve(information, pulls[..., None])[..., 0]

    # Views share their biases, so the estimate is no better than they agree with it.
    if_independent = np.linalg.norm(weights * errors, axis=0)
    scatter = (weights * np.linalg.norm(joints - fused, axis=2)).sum(axis=0)
    return fused, np.maximum(if_independent, scatter / 2)


def _are_inliers(joints: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Which views agree with the one that has the most weight of others behind it."""
    gaps = np.linalg.norm(joints[:, None] - joints, axis=3).mean(axis=2)
    agree = gaps < CONFIG.max_error
    weights = 1 / errors.mean(axis=1)
    support = agree @ weights + 1e-3 * weights  # A tie goes to the surer view.
    return agree[support.argmax()]
