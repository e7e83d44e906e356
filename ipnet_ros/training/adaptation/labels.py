"""Model-labelled poses: one hand shape for the whole recording, fitted to the depth of each sighting."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ipnet_ros.hand.depth_fit import Cloud, fit_to_depth
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.hand.state import HandState
from ipnet_ros.training.adaptation.depth_residual import misfit
from ipnet_ros.training.adaptation.hand_samples import Sighting, evenly

KEPT_SHARE = 0.8
_SHAPE_SIGHTINGS, _SHAPE_ROUNDS = 60, 4
_POINTS_PER_SIDE, _POINT_DEVIATION_M = 48, 0.003
_JOINT_ERRORS_M = np.full(JOINT_COUNT, 0.005)


def label(sightings: list[Sighting], advance: Callable[[float], None]) -> list[Sighting]:
    """Those whose mesh explains the depth best, with `hand` refitted."""
    shape, scale = _shared_shape(evenly(sightings, _SHAPE_SIGHTINGS))
    labelled, misfits = [], []
    for sighting in sightings:
        hand = _fitted(sighting, shape, scale, np.inf)
        # A copy, so that the vertices which `misfit` caches are not kept.
        labelled.append(replace(sighting, hand=replace(hand)))
        misfits += misfit(sighting, [hand])
        advance(len(labelled) / len(sightings))
    limit = np.quantile(misfits, KEPT_SHARE)
    return [each for each, off in zip(labelled, misfits, strict=True) if off <= limit]


def _shared_shape(sightings: list[Sighting]) -> tuple[np.ndarray, float]:
    hands = [each.hand for each in sightings]
    for _ in range(_SHAPE_ROUNDS):
        hands = [_fitted(each, *_median_shape(hands), 1.0) for each in sightings]
    return _median_shape(hands)


def _median_shape(hands: list[HandState]) -> tuple[np.ndarray, float]:
    return np.median([hand.shape for hand in hands], axis=0), float(
        np.median([hand.scale for hand in hands])
    )


def _fitted(sighting: Sighting, shape: np.ndarray, scale: float, stiffness: float) -> HandState:
    cloud = Cloud(sighting.points(_POINTS_PER_SIDE), _POINT_DEVIATION_M)
    start = replace(sighting.hand, shape=shape, scale=scale)
    return fit_to_depth(start, sighting.hand.joints, _JOINT_ERRORS_M, cloud, stiffness)
