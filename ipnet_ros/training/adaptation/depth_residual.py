"""How well a mesh explains the depth."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.scenes.raster import EMPTY_M
from ipnet_ros.training.adaptation.hand_samples import Sighting

# No point counts as farther off than this, and all of a missed hand's count as this far. Metres.
FARTHEST = 0.015
_POINTS_PER_SIDE = 64


def misfit(sighting: Sighting, hands: Sequence[HandState | None]) -> list[float]:
    """For each rival hand, the mean distance in metres from its visible skin to the depth, and back.

    The way back starts from the depth that is near any of the rivals, so that they all answer for the same points.
    """
    measured = sighting.points(_POINTS_PER_SIDE)
    skins = [np.empty((0, 3)) if hand is None else _visible_skin(sighting, hand) for hand in hands]
    back = np.array([_distances(measured, skin) for skin in skins])
    back = back[:, back.min(axis=0) < FARTHEST]
    there = [_distances(skin, measured) for skin in skins]
    return [
        float(one.mean() + other.mean()) / 2 if len(one) and len(other) else FARTHEST
        for one, other in zip(there, back, strict=True)
    ]


def _visible_skin(sighting: Sighting, hand: HandState) -> np.ndarray:
    depth = sighting.render(hand.vertices, hand.faces)
    window = DepthFrame(np.where(depth < EMPTY_M, depth, 0), sighting.window.intrinsics)
    return Sighting(sighting.number, window, sighting.hand).points(_POINTS_PER_SIDE)


def _distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.minimum(KDTree(others).query(points, distance_upper_bound=FARTHEST)[0], FARTHEST)
