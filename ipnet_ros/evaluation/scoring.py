"""Runs a tracker over the suite's whole frames, and turns what it reports into figures."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from ipnet_ros.evaluation.suite import (
    HAND_FREE_PER_SCENE,
    HARD_ROWS,
    SENSORS,
    SUITE_STREAM,
    Case,
    cases,
    hand_free_cases,
    hard_cases,
)
from ipnet_ros.geometry.rotations import degrees_between
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.measures import pinch_distance
from ipnet_ros.hand.state import HandState
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.tracker import HandTracker

FPS = 30
MATCH_RADIUS_M = 0.08
WRONG_POSE_MM = 30.0
# A hand misleads if it is this far off at this confidence, or sure of the wrong side.
_GROSS_ERROR_MM, _CONFIDENT = 40.0, 0.8
_FLEXIONS = np.array([name.endswith("flexion") for name in ANGLE_NAMES])

Figures = dict[str, float]
Samples = dict[str, list[float]]  # each figure's value in each scene


def match(hands: list[Hand], truth: HandState) -> Hand | None:
    """The reported hand nearest to the true one, if any is within 8 cm."""

    def gap(hand: Hand) -> float:
        return math.dist(hand.joints.mean(axis=0), truth.joints.mean(axis=0))

    return min((hand for hand in hands if gap(hand) < MATCH_RADIUS_M), key=gap, default=None)


def suite_rows(count: int, version: int, stream: int = SUITE_STREAM) -> dict[str, Iterable[Case]]:
    """The rows of a version of the suite by name, with `count` scenes in each that shows a hand."""
    rows: dict[str, Iterable[Case]] = {
        f"{sensor} {name}": cases(sensor, name == "holding", count, stream)
        for name in ("free", "holding")
        for sensor in SENSORS
    }
    if version >= 2:
        rows |= {row: hard_cases(row, count, stream) for row in HARD_ROWS}
        each = count * HAND_FREE_PER_SCENE // 2
        rows["no hand"] = hand_free_cases("handless", each, stream)
        rows["robot alone"] = hand_free_cases("robot", each, stream)
    return rows


def scene_count(count: int, version: int) -> int:
    """How many scenes `suite_rows` has in all."""
    added = len(HARD_ROWS) + HAND_FREE_PER_SCENE if version >= 2 else 0
    return count * (2 * len(SENSORS) + added)


def score_suite(
    tracker: HandTracker, count: int, version: int, advance: Callable[[], None] = lambda: None
) -> dict[str, Figures]:
    """The figures of each row, then of version 1's free rows, its holding rows, and all rows."""
    rows = {
        name: measure(tracker, row, advance) for name, row in suite_rows(count, version).items()
    }
    return {name: summarise(samples) for name, samples in with_totals(rows).items()}


def with_totals(rows: dict[str, Samples]) -> dict[str, Samples]:
    totals: dict[str, Samples] = {}
    for total, suffix in (("free", " free"), ("holding", " holding"), ("all", "")):
        totals[total] = defaultdict(list)
        for samples in (samples for row, samples in rows.items() if row.endswith(suffix)):
            for figure, values in samples.items():
                totals[total][figure] += values
    return rows | totals


def measure(
    tracker: HandTracker, scenes: Iterable[Case], advance: Callable[[], None] = lambda: None
) -> Samples:
    """Shows each scene to a reset tracker. Its last frame counts, but a false hand in any frame."""
    samples: Samples = defaultdict(list)
    for case in scenes:
        tracker.reset()
        frames = enumerate(case.frames)
        answers = [tracker.track(depth, case.intrinsics, n / FPS) for n, depth in frames]
        advance()
        if not case.hands:
            samples["false"].append(any(answers))
            continue
        matched = [match(answers[-1], truth) for truth in case.hands]
        samples["found"].append(matched[0] is not None)
        samples["extra"].append(any(hand not in matched for hand in answers[-1]))
        if matched[0] is not None:
            _compare(matched[0], case, samples)
    return samples


def _compare(hand: Hand, case: Case, samples: Samples) -> None:
    truth = case.hands[0]
    errors = np.linalg.norm(hand.joints - truth.joints, axis=1)
    error_mm = 1000 * errors.mean()
    flexion_errors = np.abs(hand.state.angles - truth.angles)[_FLEXIONS]
    is_covered = errors <= 2 * hand.joint_errors
    is_sure_of_wrong_side = hand.side_is_sure and hand.side != truth.side
    is_confidently_off = hand.confidence >= _CONFIDENT and error_mm > _GROSS_ERROR_MM

    samples["side"].append(hand.side == truth.side)
    samples["misled"].append(is_sure_of_wrong_side or is_confidently_off)
    samples["error_mm"].append(error_mm)
    samples["flexion_deg"].append(math.degrees(flexion_errors.mean()))
    samples["wrist_deg"].append(degrees_between(hand.state.rotation, truth.rotation))
    samples["pinch_mm"].append(1000 * abs(hand.pinch - pinch_distance(truth)))
    if case.holding is not None:
        samples["holding"].append(hand.holding == case.holding)
    samples["visible_covered"].extend(is_covered[~case.hidden])
    samples["hidden_covered"].extend(is_covered[case.hidden])
    samples["confidence"].append(hand.confidence)


def summarise(samples: Samples) -> Figures:
    """Each figure's mean, and how well confidence tells wrong poses from right ones (AUROC)."""
    figures = {name: float(np.mean(values)) for name, values in samples.items() if values}
    figures.pop("confidence", None)
    confidence = np.array(samples.get("confidence", []))
    is_wrong = np.array(samples.get("error_mm", [])) > WRONG_POSE_MM
    if is_wrong.any() and not is_wrong.all():
        figures["auroc"] = float((confidence[is_wrong, None] < confidence[~is_wrong]).mean())
    return figures
