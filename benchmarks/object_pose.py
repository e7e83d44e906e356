"""Measures the depth's part in an object's pose: refinement, and the test of whether it is there.

No network runs. Every frame comes with guesses, also where the object is absent or another one
is held. The hands are the true ones, disturbed.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.evaluation.pair_suite import LEAST_VISIBLE, PairCase, pair_cases
from ipnet_ros.evaluation.speed.timing import Stopwatch
from ipnet_ros.evaluation.staging import is_in_the_image, suite_camera, suite_viewpoint
from ipnet_ros.evaluation.suite import FRAMES_PER_CASE, SENSORS
from ipnet_ros.geometry.rotations import random_rotation
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.objects.models import OBJECT_NAMES, load_object, load_scans
from ipnet_ros.objects.mssd import mssd
from ipnet_ros.objects.tracker import ObjectTracker
from ipnet_ros.simulation.hands.grasps import random_grasp
from ipnet_ros.simulation.scenes.objects import catalogue_object, placed, scanned
from ipnet_ros.simulation.scenes.random_scenes import random_scene
from ipnet_ros.simulation.scenes.scene import Scene
from ipnet_ros.simulation.scenes.solids import HELD, moved

SUITE_STREAM, TUNING_STREAM = 40, 77
GUESS_OFF_M, GUESS_OFF_DEGREES = 0.03, 25
# Two objects are of about one size if the logarithms of their sides differ by less, as an RMS.
SIMILAR_SIZE = 0.4
CATALOGUE_OBJECTS = 140
GUESSES_AT_A_SIMILAR_OBJECT = 3
MISPLACED_M = 0.03

TWO_HANDS, ONE_HAND = "the object, two hands", "the object, one hand"
SIMILAR, ANOTHER, BARE, ROOM = "a similar size", "another of the 11", "bare hands", "body or room"
CUBE_CORNERS = np.array([(x, y, z, 1) for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])


class Trial(NamedTuple):
    kind: str  # what is there
    case: PairCase
    name: str  # the object that is asked for
    guesses: list[np.ndarray]

    @property
    def is_present(self):
        return self.kind in (TWO_HANDS, ONE_HAND)


def rough(rng, pose, name):
    """`pose`, under one of the object's symmetries, as far off as a network's guess may be."""
    error = Rotation.from_rotvec(GUESS_OFF_DEGREES * unit(rng.normal(size=3)), degrees=True)
    guess = np.eye(4)
    guess[:3, :3] = error.as_matrix() @ pose[:3, :3] @ rng.choice(load_object(name).symmetries)
    guess[:3, 3] = pose[:3, 3] + GUESS_OFF_M * unit(rng.normal(size=3))
    return guess


def box_of(solids):
    """The pose (4, 4) and sides of a box about `solids`, with its shortest side along x."""
    maps = solids[:, :12].reshape(-1, 3, 4)
    axes = unit(maps[0, :, :3].T).T
    corners = np.vstack([CUBE_CORNERS @ each.T for each in maps]) @ axes
    sides = np.ptp(corners, axis=0)
    pose = np.eye(4)
    pose[:3, :3] = axes[:, np.argsort(sides)]
    pose[:3, 0] *= np.sign(np.linalg.det(pose[:3, :3]))
    pose[:3, 3] = axes @ (corners.min(axis=0) + sides / 2)
    return pose, np.sort(sides)


@cache
def of_similar_size(name):
    """The other scans, and the simulator's cans, cartons, fruit and so on, of about its size."""
    others = [scanned(other) for other in load_scans() if other != name]
    others += [catalogue_object(number) for number in range(CATALOGUE_OBJECTS)]
    _, sides = box_of(scanned(name))
    gaps = [np.sqrt(np.mean(np.log(box_of(other)[1] / sides) ** 2)) for other in others]
    return [other for other, gap in zip(others, gaps, strict=True) if gap < SIMILAR_SIZE]


def held_in_one_hand(rng, sensor, solids):
    """A case with `solids` in one hand; the held solids; and the viewpoint."""
    camera = suite_camera(rng, sensor)
    while True:
        scene = random_scene(rng, rng.choice(SIDES), False, rng.random() < 0.5, reserved=True)
        arm = scene.arms[0]
        rest = load_hand_model().rest_joints(arm.hand.shape)
        # The arm will mirror and scale what it holds along with its hand.
        to_model = MIRROR[arm.hand.side][:, None] * random_rotation(rng) / arm.hand.scale
        arm = arm.posed(*random_grasp(rng, rest, moved(solids, to_model)))
        scene = replace(scene, arms=(arm,))
        viewpoint = suite_viewpoint(rng, scene, arm.hand.joints.mean(axis=0))
        hand = viewpoint.hand_in_camera(arm.hand)
        if not is_in_the_image(camera.intrinsics, hand.joints):
            continue
        rendering = camera.render(scene, viewpoint)
        alone = camera.render(Scene((), arm.held_solids), viewpoint)
        if (rendering.labels == HELD).sum() > LEAST_VISIBLE * (alone.labels == HELD).sum():
            frames = [camera.capture(rendering, rng) for _ in range(FRAMES_PER_CASE)]
            case = PairCase(frames, camera.intrinsics, [hand], None, None, "holding")
            return case, arm.held_solids, viewpoint


def one_hand_trials(rng, sensor, name):
    """The object in one hand, and then something else of about its size."""
    case, held, viewpoint = held_in_one_hand(rng, sensor, scanned(name))
    pose = viewpoint.pose_in_camera(placed(name, held).pose)
    yield Trial(ONE_HAND, case._replace(object_pose=pose), name, [rough(rng, pose, name)])

    candidates = of_similar_size(name)
    case, held, viewpoint = held_in_one_hand(rng, sensor, candidates[rng.integers(len(candidates))])
    box_on_box = box_of(held)[0] @ np.linalg.inv(box_of(scanned(name))[0])
    pose = viewpoint.pose_in_camera(box_on_box)
    guesses = [rough(rng, pose, name) for _ in range(GUESSES_AT_A_SIMILAR_OBJECT)]
    yield Trial(SIMILAR, case, name, guesses)


def trials(rng, scenes, stream):
    for sensor in SENSORS:
        for case in pair_cases(sensor, True, scenes, stream):
            name = case.object_name
            yield Trial(TWO_HANDS, case, name, [rough(rng, case.object_pose, name)])
            other = str(rng.choice([each for each in OBJECT_NAMES if each != name]))
            yield Trial(ANOTHER, case, other, [rough(rng, case.object_pose, other)])
            yield from one_hand_trials(rng, sensor, name)
        for case in pair_cases(sensor, False, scenes // 2, stream):
            hand, name = case.hands[0], str(rng.choice(OBJECT_NAMES))
            in_the_hand = np.column_stack([hand.rotation, hand.joints[10]])
            yield Trial(BARE, case, name, [rough(rng, in_the_hand, name)])
            depth = case.frames[0] / 1000
            row, column = rng.choice(np.argwhere((depth > 0) & (depth < 1.3)))
            behind_a_surface = case.intrinsics.unproject((column, row), depth[row, column] + 0.02)
            anywhere = np.column_stack([np.eye(3), behind_a_surface])
            yield Trial(ROOM, case, name, [rough(rng, anywhere, name)])


def tuning_trials(scenes):
    """Scenes apart from the measured ones, with more of the hard kind: a similar size."""
    yield from trials(np.random.default_rng(TUNING_STREAM), scenes, TUNING_STREAM)
    rng = np.random.default_rng(5)
    for number in range(8 * scenes):
        sensor, name = SENSORS[number % len(SENSORS)], OBJECT_NAMES[number % len(OBJECT_NAMES)]
        yield from one_hand_trials(rng, sensor, name)


def disturbed(rng, hands):
    return [
        replace(h, position=rng.normal(h.position, 0.004), angles=rng.normal(h.angles, 0.15))
        for h in hands
    ]


def measure(rng, trackers, all_trials):
    """Prints how often the object is reported in a trial's last frame, and how well."""
    reported, errors, times = defaultdict(list), defaultdict(list), defaultdict(list)
    watch = Stopwatch()
    for trial in all_trials:
        tracker, held = trackers[trial.name], None
        tracker.reset()
        for number, depth in enumerate(trial.case.frames):
            frame = DepthFrame(depth, trial.case.intrinsics)
            update = watch.timed("followed" if held else "sought", tracker.update)
            held = update(frame, number / 30, trial.guesses, disturbed(rng, trial.case.hands))
            watch.end_frame(times)
        for row in (trial.kind, trial.name) if trial.is_present else (trial.kind,):
            reported[row].append(held is not None)
            if held and trial.is_present:
                errors[row].append(mssd(load_object(trial.name), held.pose, trial.case.object_pose))
    for row in (TWO_HANDS, ONE_HAND, SIMILAR, ANOTHER, BARE, ROOM, *OBJECT_NAMES):
        error = f", MSSD {1000 * np.mean(errors[row]):.1f} mm" if errors[row] else ""
        print(
            f"{row:22} {len(reported[row]):4} scenes, {np.mean(reported[row]):6.1%} reported{error}"
        )
    for state, seconds in times.items():
        print(f"The median frame takes {1000 * np.median(seconds):.1f} ms while {state}.")


def fit_cue_weights(rng, trackers, all_trials):
    """Prints the logistic regression from a fit's cues to whether the object is there."""
    cues, signs = [], []
    for trial in all_trials:
        # A wrong object has many frames in which to pass once, so it gets more tries here.
        for number, depth in enumerate(trial.case.frames[: 2 if trial.is_present else None]):
            frame = DepthFrame(depth, trial.case.intrinsics)
            guess = trial.guesses[number % len(trial.guesses)]
            fit = trackers[trial.name].fit(frame, disturbed(rng, trial.case.hands), guess)
            model = load_object(trial.name)
            if trial.is_present and mssd(model, fit.pose, trial.case.object_pose) > MISPLACED_M:
                continue
            if fit.confidence > 0:
                cues.append((*fit.evidence.cues, 1))
                signs.append(1 if trial.is_present else -1)
    signed = np.array(cues) * np.array(signs)[:, None]
    result = minimize(lambda w: np.logaddexp(0, -signed @ w).mean(), np.zeros(signed.shape[1]))
    print("Weights, then the bias:", result.x.round(2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scenes", type=int, default=22, help="of each kind, for each sensor")
    parser.add_argument(
        "--fit", action="store_true", help="fit the confidence's weights, on other scenes"
    )
    arguments = parser.parse_args()
    trackers = {name: ObjectTracker(name) for name in OBJECT_NAMES}
    rng = np.random.default_rng(0)
    if arguments.fit:
        fit_cue_weights(rng, trackers, tuning_trials(arguments.scenes))
    else:
        scene_rng = np.random.default_rng(SUITE_STREAM)
        measure(rng, trackers, trials(scene_rng, arguments.scenes, SUITE_STREAM))


if __name__ == "__main__":
    main()
