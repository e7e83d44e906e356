"""What only shows over time: steadiness, lag, picking up and letting go, and keeping one id."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ipnet_ros.evaluation.scoring import FPS, Figures, match
from ipnet_ros.geometry.rotations import degrees_between
from ipnet_ros.hand.skeleton import PALM, TIPS
from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.motion.scripts import SWEEP_SPEED
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.tracker import HandTracker

_SEED = 7001
_SETTLE_FRAMES, _PATIENCE_FRAMES = 30, 30


def score_streams(tracker: HandTracker, sensor: str, endurance_s: float) -> Figures:
    return {
        **_steadiness(tracker, sensor),
        **_lag(tracker, sensor),
        **_fast_turns(tracker, sensor),
        **_coming_and_going(tracker, sensor),
        **_endurance(tracker, sensor, endurance_s),
    }


def _follow(
    tracker: HandTracker, sequence: Sequence, frames: range
) -> Iterator[tuple[list[Hand], list[HandState]]]:
    for number in frames:
        depth, truth = sequence.frame(number / FPS)
        yield tracker.track(depth, sequence.intrinsics, number / FPS), list(truth)


def _pairs(
    tracker: HandTracker, script: str, sensor: str, count: int
) -> list[tuple[Hand, HandState]]:
    tracker.reset()
    frames = _follow(tracker, Sequence(_SEED, script, sensor=sensor), range(count))
    return [(hand, truth[0]) for hands, truth in frames if (hand := match(hands, truth[0]))]


def _steadiness(tracker: HandTracker, sensor: str) -> Figures:
    """The standard deviation of a still hand's palm and fingertips."""
    settled = _pairs(tracker, "still", sensor, 120)[_SETTLE_FRAMES:]
    joints = np.array([hand.joints for hand, _ in settled])
    if len(joints) < 2:
        return {}
    palm = np.linalg.norm(joints[:, PALM].mean(axis=1).std(axis=0))
    tips = np.linalg.norm(joints[:, TIPS].std(axis=0), axis=1).mean()
    return {"palm_jitter_mm": 1000 * float(palm), "tip_jitter_mm": 1000 * float(tips)}


def _lag(tracker: HandTracker, sensor: str) -> Figures:
    """How far the hand trails along its motion. It goes both ways, so a constant offset cancels."""
    trails = []
    for (_, before), (hand, truth) in pairwise(_pairs(tracker, "sweep", sensor, 109)):
        step = truth.position - before.position
        trails.append((truth.joints - hand.joints).mean(axis=0) @ step / (SWEEP_SPEED / FPS) ** 2)
    return {"lag_frames": float(np.mean(trails))} if trails else {}


def _fast_turns(tracker: HandTracker, sensor: str) -> Figures:
    """The worst joint's error in the worst frame, while the wrist flicks over and back."""
    pairs = _pairs(tracker, "turns", sensor, 4 * FPS + 5)
    errors = [np.linalg.norm(hand.joints - truth.joints, axis=1).max() for hand, truth in pairs]
    ids = {hand.track_id for hand, _ in pairs}
    return {"turn_worst_joint_mm": 1000 * float(max(errors)), "turn_ids": len(ids)} if pairs else {}


def _coming_and_going(tracker: HandTracker, sensor: str) -> Figures:
    """Frames until the right number of hands is reported, counting the first with the change."""
    empty = Sequence(_SEED, "empty", sensor=sensor)
    one, two = (Sequence(_SEED, "wave", sides, sensor) for sides in (("right",), ("right", "left")))
    tracker.reset()
    figures, start = {}, 0
    for name, sequence in (
        ("", empty),
        ("pick_up_frames", one),
        ("second_hand_frames", two),
        ("let_go_frames", empty),
    ):
        frames = _follow(tracker, sequence, range(start, start + _PATIENCE_FRAMES + 1))
        is_right = [len(hands) == len(truth) for hands, truth in frames]
        start += len(is_right)
        if name and any(is_right):
            figures[name] = is_right.index(True) + 1.0
    return figures


def _endurance(tracker: HandTracker, sensor: str, seconds: float) -> Figures:
    count = round(seconds * FPS)
    pairs = _pairs(tracker, "gestures", sensor, count)
    if not pairs:
        return {"found": 0.0}
    errors = [np.linalg.norm(hand.joints - truth.joints, axis=1) for hand, truth in pairs]
    return {
        "found": len(pairs) / count,
        "error_mm": 1000 * float(np.mean(errors)),
        "ids": len({hand.track_id for hand, _ in pairs}),
        "wrong_side_frames": sum(hand.side != truth.side for hand, truth in pairs),
        "flipped_frames": sum(
            degrees_between(hand.state.rotation, truth.rotation) > 90 for hand, truth in pairs
        ),
    }
