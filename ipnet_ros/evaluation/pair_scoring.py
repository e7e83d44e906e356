"""Scores a tracker on the two-hand suite."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import permutations

import numpy as np

from ipnet_ros.evaluation.pair_suite import PairCase, pair_cases
from ipnet_ros.evaluation.scoring import (
    FPS,
    MATCH_RADIUS_M,
    Figures,
    Samples,
    summarise,
    with_totals,
)
from ipnet_ros.evaluation.suite import SENSORS
from ipnet_ros.hand.skeleton import WRIST
from ipnet_ros.hand.state import HandState
from ipnet_ros.objects.models import load_object
from ipnet_ros.objects.mssd import mssd
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.tracker import HandTracker

# Gives the tracker for a scene with the named object, or with none ("").
Trackers = Callable[[str], HandTracker]
_MISS_COST_M = 1.0  # Any hand within the matching radius costs less than this.


def mrrpe(estimate: np.ndarray, truth: np.ndarray) -> float:
    """Returns the error in metres of the vector between the wrists of two hands (2, 21, 3)."""
    first_error, second_error = estimate[:, WRIST] - truth[:, WRIST]
    return math.dist(first_error, second_error)


def match_each(hands: Sequence[Hand], truths: Sequence[HandState]) -> tuple[Hand | None, ...]:
    """Returns the reported hand, or None, for each true one. No hand is used twice."""

    def cost(hand: Hand | None, truth: HandState) -> float:
        if hand is None:
            return _MISS_COST_M
        if math.dist(hand.joints.mean(axis=0), truth.joints.mean(axis=0)) < MATCH_RADIUS_M:
            return float(np.linalg.norm(hand.joints - truth.joints, axis=1).mean())
        return math.inf

    candidates = [*hands, *[None] * len(truths)]
    assignments = permutations(candidates, len(truths))
    return min(assignments, key=lambda assignment: sum(map(cost, assignment, truths)))


def score_pair_suite(
    trackers: Trackers, count: int, advance: Callable[[], None] = lambda: None
) -> dict[str, Figures]:
    """Returns figures for `count` scenes of each sensor, without and with an object, and totals."""
    rows = {}
    for name, holding in (("free", False), ("holding", True)):
        for sensor in SENSORS:
            cases = pair_cases(sensor, holding, count)
            rows[f"{sensor} {name}"] = measure_pairs(trackers, cases, advance)
    return {name: summarise(samples) for name, samples in with_totals(rows).items()}


def measure_pairs(
    trackers: Trackers, scenes: Iterable[PairCase], advance: Callable[[], None] = lambda: None
) -> Samples:
    """Shows each scene to a reset tracker, and measures what it reports on the last frame."""
    samples: Samples = defaultdict(list)
    for case in scenes:
        tracker = trackers(case.object_name or "")
        tracker.reset()
        for number, depth in enumerate(case.frames):
            hands = tracker.track(depth, case.intrinsics, number / FPS)
        advance()
        _measure_hands(samples, hands, case.hands)
        if case.object_pose is not None and tracker.options.object:
            model = load_object(tracker.options.object)
            samples["object_found"].append(bool(tracker.objects))
            for held in tracker.objects:
                samples["mssd_mm"].append(1000 * mssd(model, held.pose, case.object_pose))
    return samples


def _measure_hands(samples: Samples, hands: Sequence[Hand], truths: Sequence[HandState]) -> None:
    """Adds one frame's measurements to `samples`."""
    matched = match_each(hands, truths)
    found = [hand for hand in matched if hand is not None]
    samples["found"].extend(hand is not None for hand in matched)
    samples["both_found"].append(len(found) == 2)
    samples["extra"].append(len(hands) > len(found))
    for hand, truth in zip(matched, truths, strict=True):
        if hand is not None:
            error_m = np.linalg.norm(hand.joints - truth.joints, axis=1).mean()
            samples["confidence"].append(hand.confidence)
            samples["side"].append(hand.side == truth.side)
            samples["error_mm"].append(1000 * error_m)
    if len(found) == 2:
        found_joints = np.array([hand.joints for hand in found])
        true_joints = np.array([truth.joints for truth in truths])
        samples["mrrpe_mm"].append(1000 * mrrpe(found_joints, true_joints))
