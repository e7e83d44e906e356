"""Measures tracking with several cameras and with a moving one, in simulation.

python benchmarks/several_cameras.py                   # all
python benchmarks/several_cameras.py holding moving    # some, by name
"""

import time
from collections.abc import Iterable, Iterator
from typing import Annotated

import numpy as np
import typer

from ipnet_ros import Hand, HandTracker, Intrinsics
from ipnet_ros.cli.options import AsJson, print_figures
from ipnet_ros.evaluation.scoring import match
from ipnet_ros.evaluation.suite import SENSORS
from ipnet_ros.hand.skeleton import PALM
from ipnet_ros.simulation.motion.cameras import in_an_arc, swinging
from ipnet_ros.simulation.rig import RigCamera, RigFrame, film
from ipnet_ros.simulation.sequence import Sequence

FIRST_SEED = 8100
PICK_UP_S = 0.3
# A quarter of the pixels, for the long run.
SMALL = Intrinsics(fx=300, fy=300, cx=159.5, cy=119.5, width=320, height=240)
BLOCKED_S = 4.0


def cameras_in_an_arc(count: int, **settings: object) -> list[RigCamera]:
    """They are out of step with each other."""
    return [
        RigCamera(f"camera_{number}", pose, start=0.007 * number, **settings)
        for number, pose in enumerate(in_an_arc(count))
    ]


def people(count: int) -> Iterator[tuple[int, str]]:
    """A seed and a kind of sensor for each."""
    return ((FIRST_SEED + number, SENSORS[number % len(SENSORS)]) for number in range(count))


def follow(
    tracker: HandTracker, frames: Iterable[RigFrame]
) -> Iterator[tuple[RigFrame, list[Hand]]]:
    """Yields each frame with the hands after it, once they have had time to be picked up."""
    tracker.reset()
    for frame in frames:
        hands = tracker.track(
            frame.depth,
            frame.intrinsics,
            frame.stamp,
            world_from_camera=frame.world_from_camera,
            camera=frame.camera,
        )
        if frame.stamp >= PICK_UP_S:
            yield frame, hands


def error_mm(frame: RigFrame, hands: list[Hand]) -> float:
    """The mean joint error, or NaN if the hand was not found."""
    (truth,) = frame.hands
    hand = match(hands, truth)
    return 1000 * np.linalg.norm(hand.joints - truth.joints, axis=1).mean() if hand else np.nan


def holding(tracker: HandTracker) -> dict[str, float]:
    """Two cameras at right angles against each of them alone, for a hand that turns a can."""
    alone, together = [], []
    for seed, sensor in people(8):
        cameras = cameras_in_an_arc(2, sensor=sensor, fps=15)
        frames = list(film(Sequence(seed, "grasp"), cameras, seconds=4))
        together += [error_mm(*each) for each in follow(tracker, frames)]
        for camera in cameras:
            own = [frame for frame in frames if frame.camera == camera.name]
            alone += [error_mm(*each) for each in follow(tracker, own)]
    return {
        "one_error_mm": np.nanmean(alone),
        "two_error_mm": np.nanmean(together),
        "error_removed": 1 - np.nanmean(together) / np.nanmean(alone),
        "one_found": np.isfinite(alone).mean(),
        "two_found": np.isfinite(together).mean(),
    }


def blocked(tracker: HandTracker) -> dict[str, float]:
    """Three cameras follow a hand that turns a can for a minute. One is always behind a board."""
    cameras = [
        RigCamera(
            f"camera_{number}",
            pose,
            SMALL,
            fps=fps,
            is_blocked=lambda seconds, number=number: seconds // BLOCKED_S % 3 == number,
        )
        for number, (pose, fps) in enumerate(zip(in_an_arc(3), (30, 15, 20), strict=True))
    ]
    ids, errors = set(), []
    for frame, hands in follow(tracker, film(Sequence(FIRST_SEED, "grasp"), cameras, seconds=60)):
        ids |= {hand.track_id for hand in hands}
        errors.append(error_mm(frame, hands))
    return {"ids": len(ids), "found": np.isfinite(errors).mean(), "error_mm": np.nanmean(errors)}


def moving(tracker: HandTracker) -> dict[str, float]:
    """A still hand from a camera that turns at 90 degrees a second and moves at 0.5 m/s."""
    strays, speeds, found = [], [], []
    for seed, sensor in people(4):
        frames = film(Sequence(seed, "still"), [RigCamera("head", swinging, sensor=sensor)], 2.7)
        matches = [match(hands, frame.hands[0]) for frame, hands in follow(tracker, frames)]
        found += [hand is not None for hand in matches]
        hands = [hand for hand in matches if hand]
        palms = np.array([hand.joints[list(PALM)].mean(axis=0) for hand in hands])
        strays += np.linalg.norm(palms - palms.mean(axis=0), axis=1).tolist()
        speeds += [np.linalg.norm(hand.linear_velocity) for hand in hands]
    return {
        "found": np.mean(found),
        "mean_stray_mm": 1000 * np.mean(strays),
        "worst_stray_mm": 1000 * max(strays),
        "mean_speed": np.mean(speeds),
        "worst_speed": max(speeds),
    }


def cost(tracker: HandTracker) -> dict[str, float]:
    """CPU time for one frame from each of four cameras, against each of them alone."""
    cameras = cameras_in_an_arc(4)
    frames = list(film(Sequence(FIRST_SEED, "wave"), cameras, seconds=3))

    def cpu_ms(shown: list[RigFrame]) -> float:
        started = time.process_time()
        list(follow(tracker, shown))
        return 1000 * (time.process_time() - started) / len(shown)

    one = np.mean([cpu_ms([f for f in frames if f.camera == each.name]) for each in cameras])
    four = len(cameras) * cpu_ms(frames)
    return {"one_cpu_ms": one, "four_cpu_ms": four, "ratio": four / one}


MEASUREMENTS = {each.__name__: each for each in (holding, blocked, moving, cost)}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(MEASUREMENTS))] = None,
    as_json: AsJson = False,
) -> None:
    if unknown := set(names or ()) - MEASUREMENTS.keys():
        raise typer.BadParameter(f"{min(unknown)} is not one of {', '.join(MEASUREMENTS)}")
    tracker = HandTracker(device="cpu")
    figures = {}
    for name in names or MEASUREMENTS:
        started = time.process_time()
        measured = MEASUREMENTS[name](tracker) | {"run_cpu_s": time.process_time() - started}
        figures |= {f"{name}.{key}": float(value) for key, value in measured.items()}
    print_figures(figures, as_json)


if __name__ == "__main__":
    typer.run(main)
