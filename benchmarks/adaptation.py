"""Measures how much `ipnet adapt` helps on a simulated camera unlike those in training.

It adapts on one recording, and measures the true error on a second. The camera and the recordings
are fixed, so that the method cannot be tuned to them. They may only get harder.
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
from ipnet_ros.simulation.scenes.furniture import room
from ipnet_ros.simulation.scenes.people import Clothes, body, forearm_frame, make_arm, tucked_arm
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import FIRST_HAND, FOREARM

SECONDS = 60
SECONDS_PER_POSE = 1.2
WRIST = np.array([0.33, -0.17, -0.03])  # the middle of its path; the person faces +x, and z is up


class SmallTimeOfFlight:
    """A small continuous-wave camera with its filters off, modelled by the light that it receives.

    Training's time-of-flight sensors have at most 1 mm of noise at 0.5 m on any surface, and no
    stray light. Here each pixel sums the light that reaches it. So edges mix near and far, stray
    light pulls dim surfaces towards bright ones, and noise grows as the light fades.
    """

    intrinsics = Intrinsics(210, 210, 111.5, 85, 224, 171)
    RAYS_PER_SIDE = 2
    RADIANS_PER_METRE = 4 * math.pi * 60e6 / 299_792_458
    LENS_BLUR_PIXELS = 0.5
    STRAY_PIXELS = 12.0
    STRAY_SHARE = 0.05
    NOISE_M = 0.005  # on skin that faces the camera at 0.5 m
    MOST_NOISE_M = 0.04  # beyond which the camera reports nothing
    CLOTH_ALBEDO = 0.6  # as a share of skin's

    def capture(self, scene: Scene, viewpoint: Viewpoint, rng: np.random.Generator) -> np.ndarray:
        """Returns a depth image in 16-bit millimetres."""
        size = (self.intrinsics.width, self.intrinsics.height)
        rays = self.RAYS_PER_SIDE
        width, height = rays * size[0], rays * size[1]
        focal = rays * self.intrinsics.fx
        supersampled = Intrinsics(focal, focal, (width - 1) / 2, (height - 1) / 2)
        z, labels, _ = scene.render(viewpoint, supersampled, width, height)

        # The light that each ray returns, by Lambert's law and the inverse square.
        slope = np.hypot(*np.gradient(z)) * focal / z
        facing = np.maximum(1 / np.sqrt(1 + slope**2), 0.15)
        albedo = np.where((labels == FOREARM) | (labels == FIRST_HAND), 1.0, self.CLOTH_ALBEDO)
        light = albedo * facing * (0.5 / z) ** 2
        phase = self.RADIANS_PER_METRE * z

        # Each pixel sums its rays, through a lens that blurs a little and scatters a little.
        returns = np.dstack([light * np.cos(phase), light * np.sin(phase), light, light * z])
        returns = cv2.GaussianBlur(returns.astype(np.float32), None, rays * self.LENS_BLUR_PIXELS)
        returns = cv2.resize(returns, size, interpolation=cv2.INTER_AREA)
        direct, total_light, weighted_depth = returns[..., :2], returns[..., 2], returns[..., 3]
        signal = direct + self.STRAY_SHARE * cv2.GaussianBlur(direct, None, self.STRAY_PIXELS)
        signal = signal + rng.normal(0, self.NOISE_M * self.RADIANS_PER_METRE, signal.shape)
        phasor = signal @ (1, 1j)

        # A real camera unwraps the phase with a second frequency. The mean depth stands in for it.
        rough = weighted_depth / total_light
        phase_error = np.angle(phasor * np.exp(-1j * self.RADIANS_PER_METRE * rough))
        depth = rough + phase_error / self.RADIANS_PER_METRE
        depth[np.abs(phasor) < self.NOISE_M / self.MOST_NOISE_M] = 0
        return np.rint(1000 * depth.clip(0)).astype(np.uint16)


class Take(NamedTuple):
    """One recording."""

    person: int  # seeds the hand's shape, the clothes and the body
    motion: int  # seeds the poses, the arm's path, the room and the noise
    camera_at: tuple[float, float, float]  # from the middle of the hand's path


FIRST = Take(person=1, motion=1, camera_at=(0.5, 0.0, 0.05))
SECOND = Take(person=1, motion=2, camera_at=(0.42, 0.2, 0.25))


def frames(camera: SmallTimeOfFlight, take: Take) -> Iterator[tuple[np.ndarray, HandState]]:
    """Yields each depth image and its true hand, which changes pose as the arm wanders."""
    model = load_hand_model()
    person_rng = np.random.default_rng([50, take.person])
    shape = person_rng.standard_normal(model.shape_count)
    clothes = Clothes.random(person_rng)
    rng = np.random.default_rng([51, take.motion])
    periods = rng.uniform(4, 11, 6)
    phases = rng.uniform(0, 2 * math.pi, 6)
    solids = np.vstack([body(take.person), tucked_arm("left"), room(rng, [])])
    centre_x = solids[:, 3]
    solids = solids[centre_x < 0.25]  # Nothing may stand between the camera and the hand.
    target = WRIST + np.array([0.04, 0.02, 0.06])
    viewpoint = Viewpoint.looking_at(target, target + take.camera_at)

    @cache
    def pose(number: int) -> np.ndarray:
        pose_rng = np.random.default_rng([52, take.motion, number])
        return random_pose(pose_rng, model.rest_joints(shape))

    for number in range(SECONDS * FPS):
        # Each pose is held for half of its time, and then eases into the next.
        step, part = divmod(number / FPS / SECONDS_PER_POSE, 1)
        current, following = pose(int(step)), pose(int(step) + 1)
        blend = math.sin(math.pi * max(part - 0.5, 0)) ** 2
        angles = current + blend * (following - current)

        *shift, roll, flexion, deviation = np.sin(2 * math.pi * number / FPS / periods + phases)
        wrist = WRIST + np.multiply(shift, (0.08, 0.06, 0.04))
        forearm = forearm_frame(wrist, 0.35) @ turn(0, -0.5 + 1.2 * roll)
        wrist_angles = (-0.4 + 0.45 * flexion, 0.25 * deviation)
        arm = make_arm("right", wrist, forearm, wrist_angles, shape, 1.0, clothes).posed(angles)
        depth = camera.capture(Scene((arm,), solids), viewpoint, rng)
        yield depth, viewpoint.hand_in_camera(arm.hand)


def true_error(
    weights: Path | None, lens: Intrinsics, truth: list[tuple[np.ndarray, HandState]]
) -> dict[str, float]:
    """Tracks a recording, and returns the share of frames found and the errors on those."""
    tracker = HandTracker(device="cpu", weights=weights)
    errors = []
    for number, (depth, hand) in enumerate(truth):
        if found := match(tracker.track(depth, lens, number / FPS), hand):
            errors.append(1000 * np.linalg.norm(found.joints - hand.joints, axis=1))
    return {
        "found": len(errors) / len(truth),
        "error_mm": np.mean(errors),
        "tips_mm": np.array(errors)[:, TIPS].mean(),
    }


def adapt(recording: Path, output: Path, weights: Path | None, samples: int | None) -> dict:
    """Runs `ipnet adapt` in a process of its own, and returns its times and its figures."""
    command = [sys.executable, "-m", "ipnet_ros.cli.main", "adapt", recording, "-o", output]
    command += ["--device", "cpu", "--json"]
    if weights:
        command += ["--weights", weights]
    if samples:
        command += ["--samples", str(samples)]
    began = time.monotonic()
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "wall_minutes": (time.monotonic() - began) / 60,
        "cpu_minutes": (usage.ru_utime + usage.ru_stime) / 60,
        **json.loads(printed),
    }


def main(
    weights: Path | None = None,
    samples: int | None = None,
    keep: Path | None = None,
    as_json: AsJson = False,
) -> None:
    """--samples bounds the training by work rather than time. --keep saves the new weights."""
    camera = SmallTimeOfFlight()
    with tempfile.TemporaryDirectory() as folder:
        recording = Path(folder, "first")
        adapted = keep or Path(folder, "adapted.safetensors")
        writer = FolderWriter(recording, camera.intrinsics)
        for depth, _ in frames(camera, FIRST):
            writer.write(depth)
        report = adapt(recording, adapted, weights, samples)
        second = list(frames(camera, SECOND))
        before = true_error(weights, camera.intrinsics, second)
        after = true_error(adapted, camera.intrinsics, second)

    figures = {}
    for name in before:
        figures[f"{name}_before"] = before[name]
        figures[f"{name}_after"] = after[name]
    figures["error_cut"] = 1 - after["error_mm"] / before["error_mm"]
    print_figures(figures | report, as_json)


if __name__ == "__main__":
    typer.run(main)
