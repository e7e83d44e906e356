"""Runs `ipnet adapt` on one recording from a camera unlike those in training, and measures true error on a second.

The camera and both recordings are fixed: they were committed before the method was written, and may only get harder.
"""

import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import typer

from ipnet_ros import HandTracker, Intrinsics
from ipnet_ros.cli.options import AsJson, print_figures
from ipnet_ros.evaluation.scoring import FPS, match
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import TIPS
from ipnet_ros.hand.state import HandState
from ipnet_ros.outputs.folder_writer import FolderWriter
from ipnet_ros.simulation.hands.poses import random_pose
from ipnet_ros.simulation.scenes.people import Clothes, body, forearm_frame, make_arm, tucked_arm
from ipnet_ros.simulation.scenes.random_scenes import room
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import FIRST_HAND, FOREARM

SECONDS, SECONDS_PER_POSE = 60, 1.2
WRIST = np.array([0.33, -0.17, -0.03])


class SmallTimeOfFlight:
    """A pocket continuous-wave camera at a high frame rate with its filters off, modelled from the light up.

    Training's time-of-flight sensors have at most 1 mm of noise at 0.5 m, whatever the surface, and no stray light.
    Here each pixel sums the light that reaches it, so edges mix near and far, stray light bends dim surfaces towards
    bright ones, and noise grows as the light fades.
    """

    intrinsics = Intrinsics(210, 210, 111.5, 85, 224, 171)
    RAYS_PER_SIDE = 2
    RADIANS_PER_METRE = 4 * math.pi * 60e6 / 299_792_458
    LENS_BLUR_PIXELS, STRAY_PIXELS, STRAY_SHARE = 0.5, 12.0, 0.05
    NOISE_M = 0.005  # on skin that faces the camera at 0.5 m
    MOST_NOISE_M = 0.04  # beyond which the camera reports nothing
    CLOTH_ALBEDO = 0.6  # as a share of skin's

    def capture(self, scene: Scene, viewpoint: Viewpoint, rng: np.random.Generator) -> np.ndarray:
        lens, rays = self.intrinsics, self.RAYS_PER_SIDE
        width, height, focal = rays * lens.width, rays * lens.height, rays * lens.fx
        fine = Intrinsics(focal, focal, (width - 1) / 2, (height - 1) / 2)
        z, labels, _ = scene.render(viewpoint, fine, width, height)
        facing = np.maximum(1 / np.sqrt(1 + (np.hypot(*np.gradient(z)) * focal / z) ** 2), 0.15)
        albedo = np.where((labels == FOREARM) | (labels == FIRST_HAND), 1.0, self.CLOTH_ALBEDO)
        light, phase = albedo * facing * (0.5 / z) ** 2, self.RADIANS_PER_METRE * z
        returns = np.dstack(
            [light * np.cos(phase), light * np.sin(phase), light, light * z]
        ).astype(np.float32)
        returns = cv2.GaussianBlur(returns, None, rays * self.LENS_BLUR_PIXELS)
        returns = cv2.resize(returns, (lens.width, lens.height), interpolation=cv2.INTER_AREA)
        wave = returns[..., :2] + self.STRAY_SHARE * cv2.GaussianBlur(
            returns[..., :2], None, self.STRAY_PIXELS
        )
        wave = (wave + rng.normal(0, self.NOISE_M * self.RADIANS_PER_METRE, wave.shape)) @ (1, 1j)
        # A second frequency would tell which turn of the phase is meant; the mean distance stands in for it.
        rough = returns[..., 3] / returns[..., 2]
        depth = (
            rough
            + np.angle(wave * np.exp(-1j * self.RADIANS_PER_METRE * rough)) / self.RADIANS_PER_METRE
        )
        depth[np.abs(wave) < self.NOISE_M / self.MOST_NOISE_M] = 0
        return np.rint(1000 * depth.clip(0)).astype(np.uint16)


class Take(NamedTuple):
    person: int
    motion: int  # seeds the poses, the arm's path, the room and the noise
    camera_at: tuple[
        float, float, float
    ]  # from the middle of the hand's path; the person faces +x, and z is up


FIRST, SECOND = Take(1, 1, (0.5, 0.0, 0.05)), Take(1, 2, (0.42, 0.2, 0.25))


def frames(camera: SmallTimeOfFlight, take: Take) -> Iterator[tuple[np.ndarray, HandState]]:
    """A right hand that goes from one random pose to the next while the arm wanders and the wrist turns."""
    model, person = load_hand_model(), np.random.default_rng([50, take.person])
    shape, clothes = person.standard_normal(model.shape_count), Clothes.random(person)
    rng = np.random.default_rng([51, take.motion])
    periods, phases = rng.uniform(4, 11, 6), rng.uniform(0, 2 * math.pi, 6)
    solids = np.vstack([body(take.person), tucked_arm("left"), room(rng, [])])
    solids = solids[solids[:, 3] < 0.25]  # Nothing may stand between the camera and the hand.
    target = WRIST + np.array([0.04, 0.02, 0.06])
    viewpoint = Viewpoint.looking_at(target, target + take.camera_at)

    @cache
    def pose(number: int) -> np.ndarray:
        return random_pose(
            np.random.default_rng([52, take.motion, number]), model.rest_joints(shape)
        )

    for number in range(SECONDS * FPS):
        step, part = divmod(number / FPS / SECONDS_PER_POSE, 1)
        angles = pose(int(step)) + math.sin(math.pi * max(part - 0.5, 0)) ** 2 * (
            pose(int(step) + 1) - pose(int(step))
        )
        *shift, roll, flexion, deviation = np.sin(2 * math.pi * number / FPS / periods + phases)
        wrist = WRIST + np.multiply(shift, (0.08, 0.06, 0.04))
        forearm = forearm_frame(wrist, 0.35) @ turn(0, -0.5 + 1.2 * roll)
        arm = make_arm(
            "right", wrist, forearm, (-0.4 + 0.45 * flexion, 0.25 * deviation), shape, 1.0, clothes
        )
        arm = arm.posed(angles)
        yield (
            camera.capture(Scene((arm,), solids), viewpoint, rng),
            viewpoint.hand_in_camera(arm.hand),
        )


def true_error(
    weights: Path | None, lens: Intrinsics, truth: list[tuple[np.ndarray, HandState]]
) -> dict[str, float]:
    tracker, errors = HandTracker(device="cpu", weights=weights), []
    for number, (depth, hand) in enumerate(truth):
        if found := match(tracker.track(depth, lens, number / FPS), hand):
            errors.append(1000 * np.linalg.norm(found.joints - hand.joints, axis=1))
    return {
        "found": len(errors) / len(truth),
        "error_mm": np.mean(errors),
        "tips_mm": np.array(errors)[:, TIPS].mean(),
    }


def main(
    weights: Path | None = None,
    samples: int | None = None,
    keep: Path | None = None,
    as_json: AsJson = False,
) -> None:
    """With --samples the run is bounded by work alone, for a busy machine. --keep names a file for the new weights."""
    camera = SmallTimeOfFlight()
    with tempfile.TemporaryDirectory() as folder:
        recording, adapted = Path(folder, "first"), keep or Path(folder, "adapted.safetensors")
        writer = FolderWriter(recording, camera.intrinsics)
        for depth, _ in frames(camera, FIRST):
            writer.write(depth)
        command = [
            sys.executable,
            "-m",
            "ipnet_ros.cli.main",
            "adapt",
            recording,
            "-o",
            adapted,
            "--json",
        ]
        command += ["--device", "cpu"] + (["--weights", weights] if weights else [])
        command += ["--samples", str(samples)] if samples else []
        began = time.monotonic()
        report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        wall, usage = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        second = list(frames(camera, SECOND))
        before, after = (true_error(each, camera.intrinsics, second) for each in (weights, adapted))
    figures = {
        f"{name}_{when}": row[name]
        for name in before
        for when, row in (("before", before), ("after", after))
    }
    times = {"wall_minutes": wall / 60, "cpu_minutes": (usage.ru_utime + usage.ru_stime) / 60}
    print_figures(
        {**figures, "error_cut": 1 - after["error_mm"] / before["error_mm"], **times, **report},
        as_json,
    )


if __name__ == "__main__":
    typer.run(main)
