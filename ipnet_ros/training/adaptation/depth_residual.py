"""The depth residual: how far a hand's mesh is from the measured depth. It needs no labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.scenes.raster import EMPTY_M
from ipnet_ros.training.adaptation.hand_samples import HandSample

# Each point's distance is truncated at this, which is also the residual of a missed hand.
MAX_RESIDUAL_M = 0.015
_POINTS_PER_SIDE = 64


def depth_residuals(sample: HandSample, hands: Sequence[HandState | None]) -> list[float]:
    """Returns a residual in metres for each estimate of the sample's hand (None if missed).

    It is the truncated chamfer distance between the mesh's visible skin and the measured points.
    Measured points count if they are near any of the meshes, so all answer for the same points.
    """
    measured = sample.points(_POINTS_PER_SIDE)
    skins = [_visible_skin(sample, hand) for hand in hands]
    depth_to_skins = np.array([_nearest_distances(measured, skin) for skin in skins])
    is_near_a_mesh = depth_to_skins.min(axis=0) < MAX_RESIDUAL_M

    residuals = []
    for skin, depth_to_skin in zip(skins, depth_to_skins[:, is_near_a_mesh], strict=True):
        if len(skin) and len(depth_to_skin):
            skin_to_depth = _nearest_distances(skin, measured)
            residuals.append(float(skin_to_depth.mean() + depth_to_skin.mean()) / 2)
        else:
            residuals.append(MAX_RESIDUAL_M)
    return residuals


def _visible_skin(sample: HandSample, hand: HandState | None) -> np.ndarray:
    """Returns the points (N, 3) that a perfect camera would measure on the hand's mesh."""
    if hand is None:
        return np.empty((0, 3))
    depth = sample.render(hand.vertices, hand.faces)
    rendered = DepthFrame(np.where(depth < EMPTY_M, depth, 0), sample.window.intrinsics)
    return replace(sample, window=rendered).points(_POINTS_PER_SIDE)


def _nearest_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    distances, _ = KDTree(others).query(points, distance_upper_bound=MAX_RESIDUAL_M)
    return np.minimum(distances, MAX_RESIDUAL_M)
