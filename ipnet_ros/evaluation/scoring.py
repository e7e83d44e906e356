"""Runs a tracker over the suite's whole frames, and turns what it reports into figures."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from ipnet_ros.evaluation.suite import SENSORS, Case, cases
from ipnet_ros.geometry.rotations import degrees_between
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.measures import pinch_distance
from ipnet_ros.hand.state import HandState
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.tracker import HandTracker

FPS = 30
MATCH_RADIUS_M = 0.08
WRONG_POSE_MM = 30.0
_FLEXIONS = np.array([name.endswith("flexion") for name in ANGLE_NAMES])

Figures = dict[str, float]
Samples = dict[str, list[float]]


def match(hands: list[Hand], truth: HandState) -> Hand | None:
    def gap(hand: Hand) -> float:
        return math.dist(hand.joints.mean(axis=0), truth.joints.mean(axis=0))

    return min((hand for hand in hands if gap(hand) < MATCH_RADIUS_M), key=gap, default=None)


def score_suite(
    tracker: HandTracker, count: int, advance: Callable[[], None] = lambda: None
) -> dict[str, Figures]:
    """A row for each sensor with free and with holding hands, of `count` scenes each, then all free, holding, both."""
    rows: dict[str, Samples] = {}
    for holding, name in enumerate(("free", "holding")):
        for sensor in SENSORS:
            rows[f"{sensor} {name}"] = measure(
                tracker, cases(sensor, bool(holding), count), advance
            )
    return {name: summarise(samples) for name, samples in with_totals(rows).items()}


def with_totals(rows: dict[str, Samples]) -> dict[str, Samples]:
    totals = {}
    for name, suffix in (
        ("free", " free"),
        ("holding", " holding"),
        ("all", (" free", " holding")),
    ):
        parts = [samples for row, samples in rows.items() if row.endswith(suffix)]
        columns = dict.fromkeys(column for part in parts for column in part)
        totals[name] = {
            column: [value for part in parts for value in part.get(column, [])]
            for column in columns
        }
    return rows | totals


def measure(
    tracker: HandTracker, scenes: Iterable[Case], advance: Callable[[], None] = lambda: None
) -> Samples:
    """Each scene is shown to a reset tracker, and its last frame counts."""
    samples: Samples = defaultdict(list)
    for case in scenes:
        tracker.reset()
        for number, depth in enumerate(case.frames):
            hands = tracker.track(depth, case.intrinsics, number / FPS)
        advance()
        truth = case.hands[0]
        hand, matched = match(hands, truth), [match(hands, other) for other in case.hands]
        samples["found"].append(hand is not None)
        samples["extra"].append(any(reported not in matched for reported in hands))
        if hand is None:
            continue
        errors = np.linalg.norm(hand.joints - truth.joints, axis=1)
        covered = errors <= 2 * hand.joint_errors
        samples["side"].append(hand.side == truth.side)
        samples["error_mm"].append(1000 * errors.mean())
        samples["flexion_deg"].append(
            math.degrees(np.abs(hand.state.angles - truth.angles)[_FLEXIONS].mean())
        )
        samples["wrist_deg"].append(degrees_between(hand.state.rotation, truth.rotation))
        samples["pinch_mm"].append(1000 * abs(hand.pinch - pinch_distance(truth)))
        samples["visible_covered"].extend(covered[~case.hidden])
        samples["hidden_covered"].extend(covered[case.hidden])
        samples["confidence"].append(hand.confidence)
    return samples


def summarise(samples: Samples) -> Figures:
    figures = {
        name: float(np.mean(values))
        for name, values in samples.items()
        if values and name != "confidence"
    }
    confidence, is_wrong = (
        np.array(samples.get("confidence", [])),
        np.array(samples.get("error_mm", [])) > WRONG_POSE_MM,
    )
    if is_wrong.any() and not is_wrong.all():
        figures["auroc"] = float((confidence[is_wrong, None] < confidence[~is_wrong]).mean())
    return figures
