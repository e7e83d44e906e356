"""Measures tracking with several cameras and with a moving one, in simulation.

python benchmarks/several_cameras.py                   # all
python benchmarks/several_cameras.py holding moving    # some, by name
"""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import combinations
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from ipnet_ros import Hand, HandTracker, Intrinsics
from ipnet_ros.cli.options import AsJson, print_figures
from ipnet_ros.evaluation.scoring import match
from ipnet_ros.evaluation.staging import is_in_the_image, suite_camera, suite_viewpoint
from ipnet_ros.evaluation.suite import SENSORS
from ipnet_ros.extrinsics.camera_to_camera import check_camera_fit, fit_camera
from ipnet_ros.extrinsics.camera_to_robot import ToolPositions, fit_robot
from ipnet_ros.extrinsics.hand_path import CalibrationError, HandPaths, hand_paths
from ipnet_ros.geometry.rotations import degrees_between
from ipnet_ros.geometry.transforms import inverted, rigid_transform, transform_points
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.measures import grasp_pose
from ipnet_ros.hand.skeleton import PALM, SIDES
from ipnet_ros.outputs.processing import track_frames
from ipnet_ros.simulation.motion.cameras import in_an_arc, swinging
from ipnet_ros.simulation.rig import RigCamera, RigFrame, film
from ipnet_ros.simulation.scenes.random_scenes import random_scene
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.sources.opening import open_recording
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.source import Faults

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
    return compare_errors(alone, together)


def compare_errors(alone: list[float], together: list[float]) -> dict[str, float]:
    return {
        "one_error_mm": np.nanmean(alone),
        "two_error_mm": np.nanmean(together),
        "error_removed": 1 - np.nanmean(together) / np.nanmean(alone),
        "one_found": np.isfinite(alone).mean(),
        "two_found": np.isfinite(together).mean(),
    }


def grasps(tracker: HandTracker) -> dict[str, float]:
    """As `holding`, for still hands that hold all kinds of things and are seen from any side."""
    alone, together = [], []
    for seed, sensor in people(60):
        frames = grasp_from_two_sides(np.random.default_rng(seed), sensor)
        together += [error_mm(*each) for each in follow(tracker, frames)]
        for own in (frames[::2], frames[1::2]):
            alone += [error_mm(*each) for each in follow(tracker, own)]
    return compare_errors(alone, together)


def grasp_from_two_sides(rng: np.random.Generator, sensor: str) -> list[RigFrame]:
    """Frames of two cameras in turn, 80 to 100 degrees apart, that each see half the hand."""
    camera = suite_camera(rng, sensor)
    lens = camera.intrinsics
    while True:
        scene = random_scene(rng, SIDES[rng.integers(2)], holding=True, clutter=True, reserved=True)
        hand = scene.arms[0].hand
        centre = hand.joints.mean(axis=0)
        views = [suite_viewpoint(rng, scene, centre) for _ in range(2)]
        first_ray, second_ray = (unit(view.position - centre) for view in views)
        is_right_angle = abs(first_ray @ second_ray) < np.cos(np.radians(80))
        if is_right_angle and all(is_in_the_image(lens, v.to_camera(hand.joints)) for v in views):
            renderings = [camera.render(scene, view) for view in views]
            if min(rendering.visible[0] for rendering in renderings) >= 0.5:
                break

    frames = []
    for stamp in np.arange(7) / 15:
        for name, view, rendering in zip("ab", views, renderings, strict=True):
            pose = rigid_transform(view.world_from_camera, view.position)
            depth = camera.capture(rendering, rng)
            frames.append(RigFrame(name, stamp, depth, lens, pose, (hand,)))
    return frames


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


def alone(tracker: HandTracker, frames: Iterable[RigFrame]) -> HandPaths:
    """What one camera sees, in its own frame."""
    tracker.reset()
    return hand_paths((f.stamp, tracker.track(f.depth, f.intrinsics, f.stamp)) for f in frames)


def pose_errors(found: np.ndarray, true: np.ndarray, paths: HandPaths) -> tuple[float, float]:
    """The angle between two poses of a camera, and the millimetres between them at the hand."""
    hand = np.concatenate([path.joints for path in paths.values()]).mean(axis=(0, 1))
    distance = np.linalg.norm(transform_points(found, hand) - transform_points(true, hand))
    return degrees_between(found[:3, :3], true[:3, :3]), 1000 * distance


def worst_of(rows: list[tuple[float, float, float]]) -> dict[str, float]:
    names = ("worst_degrees", "worst_mm_at_hand", "worst_held_out_mm")
    return dict(zip(names, np.max(rows, axis=0), strict=True))


def camera_to_camera(_: HandTracker) -> dict[str, float]:
    """Calibrates two cameras at right angles from 20 seconds of a roaming hand."""
    tracker, rows = HandTracker(device="cpu", smoothing=False), []
    for seed, sensor in people(3):
        cameras = cameras_in_an_arc(2, sensor=sensor, fps=15)
        first, second = (
            alone(tracker, film(Sequence(seed, "roam"), [each], 20)) for each in cameras
        )
        fit = fit_camera(first, second)
        check_camera_fit(fit)
        true = inverted(cameras[0].pose_at(0)) @ cameras[1].pose_at(0)
        errors = pose_errors(fit.reference_from_camera, true, second)
        rows.append((*errors, 1000 * fit.held_out_error))
    return worst_of(rows)


def camera_to_robot(_: HandTracker) -> dict[str, float]:
    """Calibrates one camera from 20 seconds in which a tool is pinched at eight places."""
    tracker, rows = HandTracker(device="cpu", smoothing=False), []
    stamps = np.arange(0, 20, 0.1)
    for seed, sensor in people(4):
        sequence = Sequence(seed, "pinches")
        (camera,) = cameras_in_an_arc(1, sensor=sensor, fps=15)
        paths = alone(tracker, film(sequence, [camera], 20))
        tips = [grasp_pose(sequence.scene_at(stamp).arms[0].hand)[:3, 3] for stamp in stamps]
        fit = fit_robot(paths, ToolPositions(np.array(tips), stamps))
        errors = pose_errors(fit.robot_from_camera, camera.pose_at(0), paths)
        rows.append((*errors, 1000 * fit.held_out_error))
    return worst_of(rows)


def recorded(folders: list[Path]) -> dict[str, dict[str, object]]:
    """Calibrates each pair of recorded views, against the poses in their truth.json.

    A fit that `ipnet calibrate` would refuse is scored all the same.
    """
    tracker, views = HandTracker(device="cpu", smoothing=False), []
    for folder in folders:
        truth = json.loads((folder / "truth.json").read_text())
        start = truth["first_frame"] / truth["fps"]
        with closing(open_recording(folder, ReadOptions(fps=truth["fps"]))) as source:
            tracker.reset()
            tracked = track_frames(source.frames(Faults()), tracker)
            paths = hand_paths((start + each.frame.stamp, each.hands) for each in tracked)
        views.append((folder.name, np.array(truth["world_from_camera"]), paths))
    rows = {}
    for (first_name, world_from_first, first), second in combinations(views, 2):
        second_name, world_from_camera, paths = second
        name = f"{first_name} {second_name}"
        try:
            fit = fit_camera(first, paths)
            true = inverted(world_from_first) @ world_from_camera
            degrees, millimetres = pose_errors(fit.reference_from_camera, true, paths)
            rows[name] = {
                "degrees": degrees,
                "mm_at_hand": millimetres,
                "seconds": fit.seconds,
                "spread_mm": 1000 * fit.spread,
                "held_out_mm": 1000 * fit.held_out_error,
                "halves_apart_deg": fit.halves_apart_degrees,
                "clock_offset_ms": 1000 * fit.clock_offset,
            }
            check_camera_fit(fit)
        except CalibrationError as error:
            rows.setdefault(name, {})["refused"] = str(error).split(";")[0].split(",")[0]
    return rows


MEASUREMENTS = {
    each.__name__: each
    for each in (holding, grasps, blocked, moving, cost, camera_to_camera, camera_to_robot)
}


def main(
    names: Annotated[list[str] | None, typer.Argument(help=", ".join(MEASUREMENTS))] = None,
    view: Annotated[
        list[Path] | None, typer.Option(help="Calibrate these recorded views instead.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    if view:
        print_figures(recorded(view), as_json)
        return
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
