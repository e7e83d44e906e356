"""Pseudo-labels for a recording: the tracker's poses, refined against the measured depth."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ipnet_ros.hand.depth_fit import Cloud, fit_to_depth
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.hand.state import HandState
from ipnet_ros.training.adaptation.depth_residual import depth_residuals
from ipnet_ros.training.adaptation.hand_samples import HandSample, subsample

KEPT_SHARE = 0.8
_SHAPE_SAMPLES = 60
_SHAPE_ROUNDS = 4
_POINTS_PER_SIDE = 48
# How far the fit trusts a depth point, and a tracked joint.
_POINT_DEVIATION_M = 0.003
_JOINT_ERRORS_M = np.full(JOINT_COUNT, 0.005)


def label(samples: list[HandSample], advance: Callable[[float], None]) -> list[HandSample]:
    """Refits each sample's hand to its depth, and returns the KEPT_SHARE that fit best.

    All get one shape and size. `advance` is told the share of the work that is done.
    """
    shape, scale = _shared_shape(subsample(samples, _SHAPE_SAMPLES))
    labelled, residuals = [], []
    for sample in samples:
        hand = _fit(sample, shape, scale, shape_stiffness=np.inf)
        # The hand is copied, so that the vertices which the residual caches are not kept.
        labelled.append(replace(sample, hand=replace(hand)))
        residuals += depth_residuals(sample, [hand])
        advance(len(labelled) / len(samples))
    limit = np.quantile(residuals, KEPT_SHARE)
    return [each for each, residual in zip(labelled, residuals, strict=True) if residual <= limit]


def _shared_shape(samples: list[HandSample]) -> tuple[np.ndarray, float]:
    """Returns one shape and scale for all samples. Each round refits them from their median."""
    shape, scale = _median_shape([sample.hand for sample in samples])
    for _ in range(_SHAPE_ROUNDS):
        hands = [_fit(sample, shape, scale, shape_stiffness=1.0) for sample in samples]
        shape, scale = _median_shape(hands)
    return shape, scale


def _median_shape(hands: list[HandState]) -> tuple[np.ndarray, float]:
    shape = np.median([hand.shape for hand in hands], axis=0)
    scale = np.median([hand.scale for hand in hands])
    return shape, float(scale)


def _fit(sample: HandSample, shape: np.ndarray, scale: float, shape_stiffness: float) -> HandState:
    """Fits the hand model to the sample's depth and tracked joints, from this shape and scale."""
    cloud = Cloud(sample.points(_POINTS_PER_SIDE), _POINT_DEVIATION_M)
    start = replace(sample.hand, shape=shape, scale=scale)
    return fit_to_depth(start, sample.hand.joints, _JOINT_ERRORS_M, cloud, shape_stiffness)
