"""Simulated samples for the Keypoint Transformer: two hands, one or none, and perhaps a named object."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from ipnet_ros.camera.crop import CROP_CHANNELS, CUBE_HALF_M, Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.pair_crop import PAIR_HALF_M, SHARED_CROP_M, pair_crop
from ipnet_ros.datasets.simulated import (
    Sample,
    random_sensor,
    random_subject,
    shared_scene,
    view_of,
    with_varied_skin,
)
from ipnet_ros.datasets.simulated_crops import crop_window, settled_as_a_hand
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import JOINT_COUNT, SIDES, wrist_to_knuckle
from ipnet_ros.objects.models import OBJECT_NAMES
from ipnet_ros.simulation.pairs import pair_scene
from ipnet_ros.simulation.scenes.scene import Scene
from ipnet_ros.simulation.scenes.solids import FIRST_HAND, HELD
from ipnet_ros.simulation.sensors.augmentations import observe_augmented

_STREAM = 12
_VIEWS_PER_SCENE = 8
# How much of a thing must be measured for it to count as there; a whole fist shows about 60 square centimetres.
_LEAST_AREA_M2 = 0.0008
_INSIDE = 0.85 * PAIR_HALF_M


def blank_pair_sample(channels: int, crop_size: int, heatmap_size: int) -> Sample:
    """Hands are in the order of SIDES; lengths are metres along the crop's axes; `pixels` run from -1 to 1."""
    shapes = {
        "crop": (channels, crop_size, crop_size),
        "joints": (2, JOINT_COUNT, 3),
        "pixels": (2, JOINT_COUNT, 2),
        "valid": (2, JOINT_COUNT),
        "present": (2,),
        "angles": (2, len(ANGLE_NAMES)),
        "shape": (2, load_hand_model().shape_count),
        "posed": (2,),  # whether the angles and shape are labelled
        "object": (),  # the one asked for: 0 for none, or else 1 + its place in OBJECT_NAMES
        "object_present": (),
        "object_rotation": (3, 3),
        "object_position": (3,),
        "object_mask": (heatmap_size, heatmap_size),
    }
    return {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}


@lru_cache(maxsize=2)
def _scene(number: int) -> Scene:
    rng = np.random.default_rng([_STREAM, 2, number])
    kind = rng.random()
    if kind < 0.33:
        return shared_scene(_STREAM, number, 0.1)
    name = OBJECT_NAMES[rng.integers(len(OBJECT_NAMES))] if kind > 0.62 else None
    scene = pair_scene(rng, rng.random() < 0.65, name, same_side_share=0.05)
    if scene.object is not None and rng.random() < 0.15:
        scene = replace(scene, arms=tuple(arm for arm in scene.arms if len(arm.held)) or scene.arms)
    return with_varied_skin(rng, scene)


def _aim(rng: np.random.Generator, scene: Scene) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The joints of the hands that a crop is meant for, and where a tracker might believe their centres and ups are."""
    hands, is_rough = [arm.hand for arm in scene.arms], rng.random() < 0.15
    centres = [hand.joints.mean(axis=0) for hand in hands]
    is_pair = len({hand.side for hand in hands}) == 2 and math.dist(*centres) < SHARED_CROP_M + 0.02
    if len(hands) > 1 and not (is_pair and rng.random() < 0.75):
        hands, is_rough = (
            [hands[rng.integers(len(hands))]],
            is_rough or (is_pair and rng.random() < 0.4),
        )
    joints = np.array([hand.joints for hand in hands])
    ups = np.array([unit(wrist_to_knuckle(hand)) for hand in joints])
    ups += rng.normal(0, (3.0 if rng.random() < 0.35 else 0.5) if is_rough else 0.11, ups.shape)
    believed = joints.mean(axis=1) + rng.normal(0, 0.028 if is_rough else 0.008, ups.shape)
    if len(centres) == 1 and rng.random() < 0.35:
        # A second hand that is not there, or the network would take a crop framed for two as proof of two.
        offset = rng.uniform(0.02, 0.14) * unit(rng.standard_normal(3))
        phantom_up = unit(rng.standard_normal(3)) + rng.uniform(0, 1.5) * ups[0]
        return joints, np.vstack([believed, believed + offset]), np.vstack([ups, phantom_up])
    return joints, believed, ups


def pair_sample(index: int, size: int, heatmap_size: int) -> Sample:
    """A crop as tracking would place it: mostly well, sometimes far off, about one of two hands, or about none."""
    rng = np.random.default_rng([_STREAM, 1, index])
    scene, sensor = _scene(index // _VIEWS_PER_SCENE), random_sensor(rng)
    on_hands = bool(scene.arms) and rng.random() > 0.03
    if on_hands:
        subjects, centres, ups = _aim(rng, scene)
    else:
        subjects = random_subject(rng, scene, False)[None]
        centres, ups = subjects.mean(axis=1), rng.standard_normal((1, 3))
    # Stretched, as single hands' scenes are; but a named object's size is known.
    stretch = np.exp(
        (rng.normal(0.015, 0.045) + rng.normal(0, 0.025, 3))
        * (1.0 if scene.object is None else 0.25)
    )
    for _ in range(3):
        viewpoint = view_of(rng, scene, centres.mean(axis=0), on_hands and len(subjects) == 1)
        crop = pair_crop(viewpoint.to_camera(centres), ups @ viewpoint.world_from_camera)
        zoom = stretch[:2].min() * CUBE_HALF_M / PAIR_HALF_M
        camera, side = crop_window(
            rng, crop.centre[2], crop.up if on_hands else np.ones(2), sensor, size, zoom
        )
        rendering = scene.render(viewpoint, camera, side, side)
        subject = (
            subjects[rng.integers(len(subjects))]
            if rng.random() < 0.25
            else subjects.reshape(-1, 3)
        )
        depth = observe_augmented(rng, rendering, sensor, camera, viewpoint.to_camera(subject))
        pixels = np.bincount(
            rendering.labels[::2, ::2][depth[::2, ::2] > 0], minlength=FIRST_HAND + len(scene.arms)
        )
        areas = pixels * (2 * crop.centre[2] / camera.fx) ** 2
        if not on_hands or np.count_nonzero(areas[FIRST_HAND:] > 2 * _LEAST_AREA_M2) >= len(
            subjects
        ):
            break
    centre, up = (
        (crop.centre, crop.up)
        if on_hands
        else settled_as_a_hand(rng, depth, camera, crop.centre, crop.up)
    )
    # A mirror makes a new scene with the hands swapped, but not a new view of a named object.
    crop = Crop(centre * stretch, up, scene.object is None and rng.random() < 0.5, PAIR_HALF_M)
    stretched = replace(
        camera, fx=camera.fx * stretch[2] / stretch[0], fy=camera.fy * stretch[2] / stretch[1]
    )
    depth *= np.float32(stretch[2])

    def in_crop(points: np.ndarray) -> np.ndarray:
        return PAIR_HALF_M * crop.to_cube(viewpoint.to_camera(points) * stretch)

    sample = blank_pair_sample(CROP_CHANNELS, 0, 0)
    sample["crop"] = crop.cut(DepthFrame(depth, stretched), size)
    sample["object_mask"] = crop.cut(
        DepthFrame(depth * (rendering.labels == HELD), stretched), heatmap_size
    )[3]
    seen = [
        arm.hand
        for label, arm in enumerate(scene.arms, FIRST_HAND)
        if areas[label] > _LEAST_AREA_M2
    ]
    # Of two hands of one side, the one nearer to the middle is written last.
    for joints, hand in sorted(
        ((in_crop(h.joints), h) for h in seen), key=lambda one: -math.hypot(*one[0].mean(0))
    ):
        if np.abs(joints.mean(axis=0)).max() < _INSIDE:
            slot, distance = SIDES.index(hand.side) ^ crop.mirrored, math.hypot(*crop.centre)
            sample["joints"][slot], sample["angles"][slot], sample["shape"][slot] = (
                joints,
                hand.angles,
                hand.shape,
            )
            sample["pixels"][slot] = (
                joints[:, :2] / PAIR_HALF_M * distance / np.maximum(distance + joints[:, 2:], 0.02)
            )
            sample["valid"][slot] = sample["present"][slot] = sample["posed"][slot] = 1

    if scene.object is None:
        sample["object"][()] = (rng.random() < 0.25) * rng.integers(1, len(OBJECT_NAMES) + 1)
    elif rng.random() < 0.05:
        others = [
            0,
            *(number for number, name in enumerate(OBJECT_NAMES, 1) if name != scene.object.name),
        ]
        sample["object"][()] = rng.choice(others)
    else:
        pose = viewpoint.pose_in_camera(scene.object.pose)
        sample["object"][()] = 1 + OBJECT_NAMES.index(scene.object.name)
        sample["object_rotation"][:] = crop.camera_from_cube.T @ pose[:3, :3]
        sample["object_position"][:] = in_crop(scene.object.pose[:3, 3])
        sample["object_present"][()] = (
            sample["object_mask"].mean() * (2 * PAIR_HALF_M) ** 2 > _LEAST_AREA_M2
        )
    return sample
