"""Simulated samples for the Keypoint Transformer: up to two hands, and perhaps an object."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.crop import CROP_CHANNELS, CUBE_HALF_M, Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.camera.pair_crop import PAIR_HALF_M, SHARED_CROP_M, pair_crop
from ipnet_ros.datasets.simulated import (
    Sample,
    random_sensor,
    random_subject,
    shared_scene,
    view_of,
    with_varied_skin,
)
from ipnet_ros.datasets.simulated_crops import POSE_SCENE_SHARES, crop_window, settled_as_a_hand
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import JOINT_COUNT, SIDES, opposite, wrist_to_knuckle
from ipnet_ros.hand.state import HandState
from ipnet_ros.objects.models import OBJECT_NAMES
from ipnet_ros.simulation.pairs import pair_scene
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import FIRST_HAND, HELD
from ipnet_ros.simulation.sensors.augmentations import observe_augmented
from ipnet_ros.simulation.sensors.models import Sensor

# Random numbers are seeded by the stream, what they are for, and the sample's or scene's number.
_STREAM = 12
_SAMPLE_SEED, _SCENE_SEED = 1, 2
_VIEWS_PER_SCENE = 8
_VIEWS_TRIED = 3
# A hand or object counts as present if this much of it is measured. A fist shows about 60 cm^2.
_LEAST_AREA_M2 = 0.0008
_INSIDE_M = 0.85 * PAIR_HALF_M  # A hand is labelled if its centre is this near the crop's.
_DIAGONAL_UP = np.ones(2)  # A window for this direction holds the crop however it is turned.


class _Target(NamedTuple):
    """What a crop is aimed at, in the world frame."""

    points: np.ndarray  # (hands, 21, 3) true joints, or (1, N, 3) points about something else
    centres: np.ndarray  # (1 or 2, 3): where a tracker believes that the hands are
    ups: np.ndarray  # (1 or 2, 3): and their directions from wrist to knuckle
    is_hand: bool


class _View(NamedTuple):
    """A scene as one simulated camera measures it."""

    viewpoint: Viewpoint
    camera: Intrinsics
    crop: Crop
    depth: np.ndarray  # (H, W) metres
    labels: np.ndarray  # (H, W): what each pixel shows
    areas_m2: np.ndarray  # for each label, how much of it is measured


def blank_pair_sample(channels: int, crop_size: int, heatmap_size: int) -> Sample:
    """Returns a sample of zeros. Hands are left, then right. Lengths are metres in crop axes."""
    shapes = {
        "crop": (channels, crop_size, crop_size),
        "joints": (2, JOINT_COUNT, 3),
        "pixels": (2, JOINT_COUNT, 2),  # the joints in the crop's image, from -1 to 1
        "valid": (2, JOINT_COUNT),  # whether each joint is labelled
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


def pair_sample(index: int, size: int, heatmap_size: int) -> Sample:
    """Returns sample number `index`, with the fields of `blank_pair_sample`.

    The crop is placed as a tracker would place it: mostly well, but sometimes far off, about only
    one of two hands, or about something that is no hand.
    """
    rng = np.random.default_rng([_STREAM, _SAMPLE_SEED, index])
    scene = _scene(index // _VIEWS_PER_SCENE)
    sensor = random_sensor(rng, scene)
    if scene.arms and rng.random() > 0.03:
        target = _aim_at_hands(rng, scene)
    else:
        points = random_subject(rng, scene, False)[None]
        target = _Target(points, points.mean(axis=1), rng.standard_normal((1, 3)), is_hand=False)

    # The scene is stretched along the camera's axes, to vary the hands' size and proportions.
    log_stretch = rng.normal(0.015, 0.045) + rng.normal(0, 0.025, 3)
    if scene.object is not None:
        log_stretch *= 0.25  # A named object's size is known.
    stretch = np.exp(log_stretch)

    view = _find_view(rng, scene, sensor, target, size, stretch)
    centre, up = view.crop.centre, view.crop.up
    if not target.is_hand:
        centre, up = settled_as_a_hand(rng, view.depth, view.camera, centre, up)
    # A mirror makes a new scene with the hands swapped, but it would change a named object.
    mirrored = scene.object is None and rng.random() < 0.5
    crop = Crop(centre * stretch, up, mirrored, PAIR_HALF_M)

    def in_crop(points: np.ndarray) -> np.ndarray:
        return PAIR_HALF_M * crop.to_cube(view.viewpoint.to_camera(points) * stretch)

    x_stretch, y_stretch, z_stretch = stretch
    camera = replace(
        view.camera,
        fx=view.camera.fx * z_stretch / x_stretch,
        fy=view.camera.fy * z_stretch / y_stretch,
    )
    depth = view.depth * np.float32(z_stretch)
    object_depth = depth * (view.labels == HELD)
    sample = blank_pair_sample(CROP_CHANNELS, 0, 0)
    sample["crop"] = crop.cut(DepthFrame(depth, camera), size)
    _, _, _, sample["object_mask"] = crop.cut(DepthFrame(object_depth, camera), heatmap_size)

    visible = [
        (arm.hand, in_crop(arm.hand.joints))
        for label, arm in enumerate(scene.arms, FIRST_HAND)
        if view.areas_m2[label] > _LEAST_AREA_M2
    ]
    # Farthest from the middle first, so that of two hands of one side the nearer keeps the slot.
    visible.sort(key=lambda entry: -math.hypot(*entry[1].mean(axis=0)))
    for hand, joints in visible:
        if np.abs(joints.mean(axis=0)).max() < _INSIDE_M:
            _label_hand(sample, crop, hand, joints)

    asked = _object_asked_for(rng, scene)
    sample["object"][()] = asked
    if scene.object is not None and asked == 1 + OBJECT_NAMES.index(scene.object.name):
        camera_from_object = view.viewpoint.pose_in_camera(scene.object.pose)
        area_m2 = sample["object_mask"].mean() * (2 * PAIR_HALF_M) ** 2
        sample["object_rotation"][:] = crop.camera_from_cube.T @ camera_from_object[:3, :3]
        sample["object_position"][:] = in_crop(scene.object.pose[:3, 3])
        sample["object_present"][()] = area_m2 > _LEAST_AREA_M2
    return sample


@lru_cache(maxsize=2)
def _scene(number: int) -> Scene:
    """Returns one of IPNet's scenes (33%), two hands (29%), or two with a named object (38%)."""
    rng = np.random.default_rng([_STREAM, _SCENE_SEED, number])
    draw = rng.random()
    if draw < 0.33:
        return shared_scene(_STREAM, number, POSE_SCENE_SHARES)
    object_name = OBJECT_NAMES[rng.integers(len(OBJECT_NAMES))] if draw > 0.62 else None
    clutter = rng.random() < 0.65
    scene = pair_scene(rng, clutter, object_name, same_side_share=0.05)
    if scene.object is not None and rng.random() < 0.15:
        holder_alone = tuple(arm for arm in scene.arms if len(arm.held))
        scene = replace(scene, arms=holder_alone or scene.arms)
    return with_varied_skin(rng, scene)


def _aim_at_hands(rng: np.random.Generator, scene: Scene) -> _Target:
    """Chooses one or both of the scene's hands, and adds a tracker's errors to their places."""
    hands = [arm.hand for arm in scene.arms]
    is_rough = rng.random() < 0.15  # as from the detector, rather than from a running track
    true_centres = [hand.joints.mean(axis=0) for hand in hands]
    has_both_sides = len({hand.side for hand in hands}) == 2
    could_share_a_crop = has_both_sides and math.dist(*true_centres) < SHARED_CROP_M + 0.02
    if len(hands) > 1 and not (could_share_a_crop and rng.random() < 0.75):
        hands = [hands[rng.integers(len(hands))]]
        is_rough = is_rough or (could_share_a_crop and rng.random() < 0.4)

    up_noise, centre_noise_m = 0.11, 0.008
    if is_rough:
        has_no_direction = rng.random() < 0.35
        up_noise = 3.0 if has_no_direction else 0.5
        centre_noise_m = 0.028
    joints = np.array([hand.joints for hand in hands])
    ups = np.array([unit(wrist_to_knuckle(hand.joints)) for hand in hands])
    ups += rng.normal(0, up_noise, ups.shape)
    centres = joints.mean(axis=1) + rng.normal(0, centre_noise_m, ups.shape)

    if len(scene.arms) == 1 and rng.random() < 0.35:
        # The crop is framed for a second hand that is not there. Otherwise the network would learn
        # to take that framing as proof of two hands.
        offset = rng.uniform(0.02, 0.14) * unit(rng.standard_normal(3))
        false_up = unit(rng.standard_normal(3)) + rng.uniform(0, 1.5) * ups[0]
        centres = np.vstack([centres, centres + offset])
        ups = np.vstack([ups, false_up])
    return _Target(joints, centres, ups, is_hand=True)


def _find_view(
    rng: np.random.Generator,
    scene: Scene,
    sensor: Sensor,
    target: _Target,
    size: int,
    stretch: np.ndarray,
) -> _View:
    """Returns the first random view that shows the target's hands, or else the last one tried."""
    is_one_hand = target.is_hand and len(target.points) == 1
    zoom = stretch[:2].min() * CUBE_HALF_M / PAIR_HALF_M
    for _ in range(_VIEWS_TRIED):
        viewpoint = view_of(rng, scene, target.centres.mean(axis=0), is_one_hand)
        ups = target.ups @ viewpoint.world_from_camera
        crop = pair_crop(viewpoint.to_camera(target.centres), ups)
        distance = crop.centre[2]
        up = crop.up if target.is_hand else _DIAGONAL_UP
        camera, side = crop_window(rng, distance, up, sensor, size, zoom)
        rendering = scene.render(viewpoint, camera, side, side)

        # Augmentations are placed about one hand, or about all.
        subject = target.points.reshape(-1, 3)
        if rng.random() < 0.25:
            subject = target.points[rng.integers(len(target.points))]
        depth = observe_augmented(rng, rendering, sensor, camera, viewpoint.to_camera(subject))

        # Every second row and column is enough to count by.
        measured_labels = rendering.labels[::2, ::2][depth[::2, ::2] > 0]
        counts = np.bincount(measured_labels, minlength=FIRST_HAND + len(scene.arms))
        areas_m2 = counts * (2 * distance / camera.fx) ** 2
        hands_shown = np.count_nonzero(areas_m2[FIRST_HAND:] > 2 * _LEAST_AREA_M2)
        if not target.is_hand or hands_shown >= len(target.points):
            break
    return _View(viewpoint, camera, crop, depth, rendering.labels, areas_m2)


def _label_hand(sample: Sample, crop: Crop, hand: HandState, joints: np.ndarray) -> None:
    """Writes a hand, whose `joints` (21, 3) are in crop axes, into the slot for its side."""
    slot = SIDES.index(opposite(hand.side) if crop.mirrored else hand.side)
    crop_distance = math.hypot(*crop.centre)
    joint_distances = np.maximum(crop_distance + joints[:, 2:], 0.02)
    sample["joints"][slot] = joints
    sample["pixels"][slot] = joints[:, :2] / PAIR_HALF_M * crop_distance / joint_distances
    sample["angles"][slot] = hand.angles
    sample["shape"][slot] = hand.shape
    for flag in ("valid", "present", "posed"):
        sample[flag][slot] = 1


def _object_asked_for(rng: np.random.Generator, scene: Scene) -> int:
    """Returns the number of the object to look for, or 0. At times it is one that is not there."""
    if scene.object is None:
        asks_for_one = rng.random() < 0.25
        number = rng.integers(1, len(OBJECT_NAMES) + 1)
        return int(number) if asks_for_one else 0
    true_number = 1 + OBJECT_NAMES.index(scene.object.name)
    if rng.random() < 0.05:
        others = [number for number in range(len(OBJECT_NAMES) + 1) if number != true_number]
        return int(rng.choice(others))
    return true_number
