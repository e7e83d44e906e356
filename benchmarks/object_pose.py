"""The depth's part in an object's pose, without the network: refinement, and the test of whether the object is seen.

Every frame comes with a guess, also where the object is another one or absent. The hands are the true ones, disturbed.
"""

import argparse
import time
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.evaluation.pair_suite import pair_cases
from ipnet_ros.evaluation.suite import SENSORS
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.objects.models import OBJECT_NAMES, load_object
from ipnet_ros.objects.mssd import mssd
from ipnet_ros.objects.tracker import ObjectTracker

TUNING_STREAM = 77
GUESS_OFF_M, GUESS_OFF_DEGREES = 0.03, 25


def trials(rng, scenes, **stream):
    """What is there, the case, the object asked for, and its guess."""

    def rough(pose, name):
        guess, turn = (
            np.eye(4),
            Rotation.from_rotvec(GUESS_OFF_DEGREES * unit(rng.normal(size=3)), degrees=True),
        )
        guess[:3, :3] = turn.as_matrix() @ pose[:3, :3] @ rng.choice(load_object(name).symmetries)
        guess[:3, 3] = pose[:3, 3] + GUESS_OFF_M * unit(rng.normal(size=3))
        return name, guess

    for sensor in SENSORS:
        for case in pair_cases(sensor, True, scenes, **stream):
            yield "the object", case, *rough(case.object_pose, case.object_name)
            other = str(rng.choice([name for name in OBJECT_NAMES if name != case.object_name]))
            yield "another object", case, *rough(case.object_pose, other)
        for case in pair_cases(sensor, False, scenes // 2, **stream):
            in_the_hand = np.column_stack([case.hands[0].rotation, case.hands[0].joints[10]])
            yield "bare hands", case, *rough(in_the_hand, str(rng.choice(OBJECT_NAMES)))
            depth = case.frames[0] / 1000
            row, column = rng.choice(np.argwhere((depth > 0) & (depth < 1.3)))
            anywhere = np.column_stack(
                [np.eye(3), case.intrinsics.unproject((column, row), depth[row, column] + 0.02)]
            )
            yield "body or room", case, *rough(anywhere, str(rng.choice(OBJECT_NAMES)))


def disturbed(rng, hands):
    return [
        replace(h, position=rng.normal(h.position, 0.004), angles=rng.normal(h.angles, 0.15))
        for h in hands
    ]


def measure(rng, trackers, scenes):
    errors, times = {}, {True: [], False: []}
    for there, case, name, guess in trials(rng, scenes):
        tracker, held = trackers[name], None
        tracker.reset()
        for number, depth in enumerate(case.frames):
            frame, hands, was_seen = (
                DepthFrame(depth, case.intrinsics),
                disturbed(rng, case.hands),
                held is not None,
            )
            started = time.process_time()
            held = tracker.update(frame, number / 30, [guess], hands)
            times[was_seen].append(time.process_time() - started)
        is_right = held and there == "the object"
        error = (
            mssd(load_object(name), held.pose, case.object_pose)
            if is_right
            else 0.0
            if held
            else np.nan
        )
        for row in (there, name) if there == "the object" else (there,):
            errors.setdefault(row, []).append(error)
    for row in ("the object", "another object", "bare hands", "body or room", *OBJECT_NAMES):
        reported, mean_mm = (
            np.isfinite(errors[row]).mean(),
            1000 * np.nanmean([*errors[row]] if np.isfinite(errors[row]).any() else [0]),
        )
        print(
            f"{row:16} {len(errors[row]):4} scenes, {reported:6.1%} reported"
            + f", MSSD {mean_mm:.1f} mm" * bool(mean_mm)
        )
    print(
        f"CPU a frame: {1000 * np.median(times[True]):.1f} ms followed, {1000 * np.median(times[False]):.1f} ms sought"
    )


def fit_cue_weights(rng, trackers, scenes):
    cues, signs = [], []
    for there, case, name, guess in trials(rng, scenes, stream=TUNING_STREAM):
        for depth in case.frames[:3]:
            pose, evidence = trackers[name].fit(
                DepthFrame(depth, case.intrinsics), disturbed(rng, case.hands), guess
            )
            is_misplaced = (
                there == "the object" and mssd(load_object(name), pose, case.object_pose) > 0.03
            )
            if evidence.confidence > 0 and not is_misplaced:
                cues.append((*evidence.cues, 1))
                signs.append(1 if there == "the object" else -1)
    signed = np.array(cues) * np.array(signs)[:, None]
    print(
        "Weights, then the bias:",
        minimize(lambda w: np.logaddexp(0, -signed @ w).mean(), np.zeros(5)).x.round(2),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=66, help="with an object, for each sensor")
    parser.add_argument(
        "--fit",
        action="store_true",
        help="fit the confidence's weights, on scenes outside the suite",
    )
    arguments = parser.parse_args()
    trackers = {name: ObjectTracker(name) for name in OBJECT_NAMES}
    (fit_cue_weights if arguments.fit else measure)(
        np.random.default_rng(0), trackers, arguments.scenes
    )


if __name__ == "__main__":
    main()
