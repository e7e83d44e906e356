"""Tracks hands that pick a thing up and put it down, and scores what is reported of the grasp.

The figures are when the grasp starts and ends, and the box of what is held.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import typer

from ipnet_ros import HandTracker, Intrinsics
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.cli.options import AsJson, print_figures
from ipnet_ros.evaluation.suite import SENSORS
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.outputs.lag_free import smooth_without_lag
from ipnet_ros.outputs.processing import track_frames
from ipnet_ros.simulation.hands.contact import PER_FINGER, clearance, spheres_of
from ipnet_ros.simulation.hands.grasps import opened_and_closed
from ipnet_ros.simulation.hands.holding import is_holding
from ipnet_ros.simulation.scenes.random_scenes import random_scene
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import NO_SOLIDS, maps_of, moved
from ipnet_ros.simulation.scenes.viewpoints import random_viewpoint
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import make_sensor
from ipnet_ros.simulation.sequence import SEVERITY
from ipnet_ros.sources.source import Frame

LENS = Intrinsics(fx=460, fy=460, cx=199.5, cy=149.5, width=400, height=300)
FPS, FRAMES = 30, 110
CLOSED_S, OPENING_S = 1.1, 2.6  # The fingers have arrived, and start to leave.
CONTACT_M = 0.003  # Fingers touch from this far before the end of their way.


class Shot(NamedTuple):
    """One frame, and its truth in the camera frame."""

    image: DepthFrame
    joints: np.ndarray
    thing: np.ndarray  # solids
    is_touching: bool


def ease(seconds: float, start: float, end: float) -> float:
    """From 0 to 1, smoothly."""
    return math.sin(math.pi / 2 * min(max((seconds - start) / (end - start), 0), 1)) ** 2


def grasp_in_view(rng: np.random.Generator) -> tuple[Scene, Viewpoint]:
    """One hand that grips a thing at a table, and a camera that sees at least half of the hand."""
    while True:
        scene = random_scene(rng, SIDES[rng.integers(2)], True, True, reserved=True, varied=True)
        hand = scene.arms[0].hand
        if len(scene.arms) > 1 or scene.table_height is None or not is_holding(scene, hand):
            continue
        viewpoint = random_viewpoint(rng, scene, hand.joints.mean(axis=0), rng.uniform(0.6, 0.9))
        if scene.render(viewpoint, LENS, LENS.width, LENS.height).visible[0] > 0.5:
            return scene, viewpoint


def finger_gap(joints: np.ndarray, thing: np.ndarray) -> float:
    """Metres from the thing to the thumb or to the nearest finger, whichever is farther."""
    spheres = spheres_of(joints)
    return max(clearance(part, thing) for part in np.split(spheres[: 5 * PER_FINGER], [PER_FINGER]))


def film_grasp(seed: int) -> Iterator[Shot]:
    """The hand reaches, closes, lifts the thing by 8 cm, puts it back, opens and leaves."""
    rng = np.random.default_rng([40, seed])
    scene, viewpoint = grasp_in_view(rng)
    camera = SimulatedCamera(LENS, make_sensor(SENSORS[seed % len(SENSORS)], rng, SEVERITY))
    (arm,) = scene.arms
    grip, thing = arm.hand, arm.held_solids
    opened, _, _ = opened_and_closed(rng)
    away = 0.08 * unit(grip.rotation @ (-0.7, 0, 0.7) + (0, 0, 0.7))
    closing_s, opening_s = rng.uniform(0.25, 0.6, 2)
    reach_ends = CLOSED_S - rng.uniform(0, closing_s)
    retreat_starts = OPENING_S + rng.uniform(0, opening_s)
    touching_gap = max(finger_gap(grip.joints, thing), 0) + CONTACT_M

    for number in range(FRAMES):
        now = number / FPS
        closure = ease(now, CLOSED_S - closing_s, CLOSED_S)
        closure -= ease(now, OPENING_S, OPENING_S + opening_s)
        nearness = ease(now, reach_ends - 0.5, reach_ends)
        nearness -= ease(now, retreat_starts, retreat_starts + 0.5)
        height = ease(now, CLOSED_S + 0.1, CLOSED_S + 0.7)
        height -= ease(now, OPENING_S - 0.7, OPENING_S - 0.1)
        lift = np.array([0, 0, 0.08 * height])
        hand = replace(
            grip,
            angles=opened + closure * (grip.angles - opened),
            position=grip.position + (1 - nearness) * away + lift,
        )
        lifted = moved(thing, np.eye(3), lift)
        shown = Scene((replace(arm, hand=hand, held=NO_SOLIDS),), np.vstack([scene.solids, lifted]))
        depth = camera.capture(camera.render(shown, viewpoint), rng)
        has_closed = CLOSED_S - closing_s / 2 < now < OPENING_S + opening_s / 2
        yield Shot(
            DepthFrame(depth, LENS),
            viewpoint.to_camera(hand.joints),
            viewpoint.solids_in_camera(lifted),
            has_closed and finger_gap(hand.joints, lifted) < touching_gap,
        )


def true_box(thing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and the sides, longest first, of the solids' box in the first one's axes."""
    maps = maps_of(thing)
    axes = unit(maps[0, :, :3].T)
    middles = maps[:, :, 3] @ axes.T
    half_sizes = np.abs(axes @ maps[:, :, :3]).sum(axis=2)
    low, high = (middles - half_sizes).min(axis=0), (middles + half_sizes).max(axis=0)
    return (low + high) / 2 @ axes, np.sort(high - low)[::-1]


def score_grasp(tracker: HandTracker, seed: int, samples: dict[str, list]) -> None:
    tracker.reset()
    shots = list(film_grasp(seed))
    frames = [Frame(shot.image, number * 10**9 // FPS) for number, shot in enumerate(shots)]
    live = list(track_frames(frames, tracker))
    first, *_, last = np.flatnonzero([shot.is_touching for shot in shots])
    for name, tracked in (("live", live), ("lag_free", smooth_without_lag(live))):
        held = np.flatnonzero([any(hand.holding for hand in each.hands) for each in tracked])
        samples[f"{name}_grasp_seen"].append(len(held) > 0)
        if len(held):
            for event, late in (("grasp", held[0] - first), ("release", held[-1] - last)):
                samples[f"{name}_{event}_late_frames_median"].append(late)
                samples[f"{name}_{event}_within_3_frames"].append(abs(late) <= 3)

    for place, seconds in (("standing", CLOSED_S + 0.1), ("lifted", CLOSED_S + 0.75)):
        number = round(seconds * FPS)
        for hand in (hand for hand in live[number].hands if hand.holding):
            centre, size = true_box(shots[number].thing)
            box = live[number].held_boxes().get(hand.track_id)
            samples[f"{place}_has_box"].append(box is not None)
            if box:
                errors = {
                    "centre": math.dist(box.centre, centre),
                    "sides": np.abs(box.size - size).mean(),
                    "grasp_pose_from_centre": math.dist(hand.grasp_pose[:3, 3], centre),
                }
                for name, metres in errors.items():
                    samples[f"{place}_{name}_mm_median"].append(1000 * metres)


def main(grasps: int = 40, first_seed: int = 1000, as_json: AsJson = False) -> None:
    """Each grasp has its own person, object, sensor and viewpoint."""
    tracker = HandTracker(device="cpu", smoothing=False, max_hands=1)
    samples: dict[str, list] = defaultdict(list)
    for seed in range(first_seed, first_seed + grasps):
        score_grasp(tracker, seed, samples)
    figures = {
        name: float((np.median if name.endswith("median") else np.mean)(values))
        for name, values in sorted(samples.items())
    }
    print_figures(figures, as_json)


if __name__ == "__main__":
    typer.run(main)
