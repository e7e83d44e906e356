"""Runs a tracker over the two-hand suite's whole frames, and turns what it reports into figures."""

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


def mrrpe(estimate: np.ndarray, truth: np.ndarray) -> float:
    """How far off one wrist is from where it should be relative to the other, for two hands' joints (2, 21, 3)."""
    misses = estimate[:, WRIST] - truth[:, WRIST]
    return math.dist(*misses)


def match_each(hands: Sequence[Hand], truths: Sequence[HandState]) -> tuple[Hand | None, ...]:
    """A reported hand stands for one true hand only, however near the other is."""

    def cost(hand: Hand | None, truth: HandState) -> float:
        if hand is None:
            return 1.0
        is_near = math.dist(hand.joints.mean(axis=0), truth.joints.mean(axis=0)) < MATCH_RADIUS_M
        return (
            float(np.linalg.norm(hand.joints - truth.joints, axis=1).mean())
            if is_near
            else math.inf
        )

    orders = permutations([*hands, *[None] * len(truths)], len(truths))
    return min(orders, key=lambda order: sum(map(cost, order, truths)))


def score_pair_suite(
    trackers: Trackers, count: int, advance: Callable[[], None] = lambda: None
) -> dict[str, Figures]:
    """A row for each sensor without and with an object, of `count` scenes each, then all without, with, and both."""
    rows = {
        f"{sensor} {name}": measure_pairs(
            trackers, pair_cases(sensor, bool(holding), count), advance
        )
        for holding, name in enumerate(("free", "holding"))
        for sensor in SENSORS
    }
    return {name: summarise(samples) for name, samples in with_totals(rows).items()}


def measure_pairs(
    trackers: Trackers, scenes: Iterable[PairCase], advance: Callable[[], None] = lambda: None
) -> Samples:
    """Each scene is shown to a reset tracker, and its last frame counts."""
    samples: Samples = defaultdict(list)
    for case in scenes:
        tracker = trackers(case.object_name or "")
        tracker.reset()
        for number, depth in enumerate(case.frames):
            hands = tracker.track(depth, case.intrinsics, number / FPS)
        advance()
        matched = match_each(hands, case.hands)
        found = [
            (hand, truth)
            for hand, truth in zip(matched, case.hands, strict=True)
            if hand is not None
        ]
        samples["found"].extend(hand is not None for hand in matched)
        samples["both_found"].append(len(found) == 2)
        samples["extra"].append(len(hands) > len(found))
        for hand, truth in found:
            samples["confidence"].append(hand.confidence)
            samples["side"].append(hand.side == truth.side)
            samples["error_mm"].append(
                1000 * np.linalg.norm(hand.joints - truth.joints, axis=1).mean()
            )
        if len(found) == 2:
            samples["mrrpe_mm"].append(
                1000 * mrrpe(*np.array([[h.joints, t.joints] for h, t in found]).swapaxes(0, 1))
            )
        if case.object_pose is not None and tracker.options.object:
            samples["object_found"].append(bool(tracker.objects))
            model = load_object(tracker.options.object)
            samples["mssd_mm"].extend(
                1000 * mssd(model, held.pose, case.object_pose) for held in tracker.objects
            )
    return samples
