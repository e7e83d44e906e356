"""Fuses several cameras' readings of one hand into one set of joints."""

from typing import NamedTuple

import numpy as np

from ipnet_ros.tracking.config import CONFIG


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
    precisions = errors**-2 * _are_inliers(joints, errors)[:, None]

    # Each view knows a joint's place across its line of sight better than along it.
    rays = np.array([view.line_of_sight for view in views])
    along = rays[:, :, None] * rays[:, None, :]
    shapes = np.eye(3) - (1 - CONFIG.depth_error_ratio**-2) * along
    information = np.tensordot(precisions, shapes, (0, 0))
    pulls = (precisions[..., None] * (joints @ shapes)).sum(axis=0)
    fused = np.linalg.solve(information, pulls[..., None])[..., 0]

    # Views share their biases, so the estimate is no better than they agree with it.
    total = precisions.sum(axis=0)
    scatter = (precisions * np.linalg.norm(joints - fused, axis=2)).sum(axis=0) / total
    return fused, np.maximum(total**-0.5, scatter / 2)


def _are_inliers(joints: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Which views agree with the one that has the most weight of others behind it."""
    gaps = np.linalg.norm(joints[:, None] - joints, axis=3).mean(axis=2)
    agree = gaps < CONFIG.max_error
    weights = 1 / errors.mean(axis=1)
    support = agree @ weights + 1e-3 * weights  # A tie goes to the surer view.
    return agree[support.argmax()]
