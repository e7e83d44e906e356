"""Tracks two hands that meet and part again, with each estimator.

Figures are of the frames in which they are close.
"""

import time
from collections import defaultdict

import numpy as np
import typer

from ipnet_ros import HandTracker
from ipnet_ros.cli.options import AsJson, print_figures
from ipnet_ros.evaluation.pair_scoring import match_each
from ipnet_ros.evaluation.suite import SENSORS
from ipnet_ros.simulation.sequence import Sequence

FPS, START_S, FRAMES, CLOSE = 30, 0.9, 90, range(25, 71)
OPTIONS = {
    "default": {},
    "ipnet": {"estimator": "ipnet"},
    "keypoint_transformer": {"estimator": "keypoint_transformer"},
    "default, object named": {"object": "mustard_bottle"},
    "keypoint_transformer, object named": {
        "estimator": "keypoint_transformer",
        "object": "mustard_bottle",
    },
}


def play(tracker: HandTracker, sequence: Sequence, frames: list, samples: dict[str, list]) -> None:
    tracker.reset()
    ids = set()
    for number, (depth, truths) in enumerate(frames):
        started = time.process_time()
        hands = tracker.track(depth, sequence.intrinsics, number / FPS)
        ids |= {hand.track_id for hand in hands}
        if number in CLOSE:
            samples["cpu_ms"].append(1000 * (time.process_time() - started))
            for hand, truth in zip(match_each(hands, truths), truths, strict=True):
                samples["found"].append(hand is not None)
                if hand is not None:
                    error_m = np.linalg.norm(hand.joints - truth.joints, axis=1).mean()
                    samples["error_mm"].append(1000 * error_m)
    samples["ids_kept"].append(len(ids) == 2)


def main(sequences: int = 12, as_json: AsJson = False) -> None:
    """Every third sequence passes a bottle on. A tracker that is told of it sees only those."""
    trackers = {name: HandTracker(device="cpu", **options) for name, options in OPTIONS.items()}
    samples: dict[str, dict[str, list]] = {name: defaultdict(list) for name in trackers}
    for seed in range(sequences):
        has_object = seed % 3 == 0
        sequence = Sequence(
            seed + seed // 3,
            "handover" if has_object else "clasp",
            sensor=SENSORS[seed % len(SENSORS)],
        )
        frames = [sequence.frame(START_S + number / FPS) for number in range(FRAMES)]
        for name, tracker in trackers.items():
            if has_object or not tracker.options.object:
                play(tracker, sequence, frames, samples[name])
    rows = {
        name: {key: float(np.mean(values)) for key, values in own.items()}
        | {"worst_cpu_ms": max(own["cpu_ms"])}
        for name, own in samples.items()
    }
    print_figures(rows, as_json)


if __name__ == "__main__":
    typer.run(main)
