"""What happens to an image besides the sensor's noise: cloth, dark surfaces, masks and borders."""

import math

import cv2
import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.hand.skeleton import JOINT_COUNT, TIPS
from ipnet_ros.simulation.scenes.raster import EMPTY_M, NEAR_M
from ipnet_ros.simulation.scenes.scene import Rendering
from ipnet_ros.simulation.scenes.solids import BODY, FIRST_HAND, FOREARM, FURNITURE, HELD, SLEEVE
from ipnet_ros.simulation.sensors.models import Sensor


def observe_augmented(
    rng: np.random.Generator,
    rendering: Rendering,
    sensor: Sensor,
    camera: Intrinsics,
    subject: np.ndarray,
) -> np.ndarray:
    """`subject` holds a hand's joints, or a few points about something else, in the camera frame."""
    subject = np.maximum(subject, (-np.inf, -np.inf, NEAR_M))
    pixels = camera.project(subject)
    box = np.concatenate([pixels.min(axis=0), pixels.max(axis=0)])
    depth, labels = rendering.depth, rendering.labels
    folds = cv2.resize(
        rng.standard_normal((14, 14), np.float32), depth.shape[::-1], interpolation=cv2.INTER_LINEAR
    )
    depth = depth + folds * (
        ((labels == SLEEVE) | (labels == BODY)) * np.float32(rng.uniform(0, 0.006))
    )
    depth = sensor.observe(depth, camera.fx, rng)
    if rng.random() < 0.05:
        _fill_holes(rng, depth)

    mishap = rng.random()
    if (
        mishap < 0.08
    ):  # A segmentation mask that keeps the hands alone, more or less, or whatever it took for one.
        mask = (labels >= (FIRST_HAND if labels.max() >= FIRST_HAND else FURNITURE)).astype(
            np.uint8
        )
        depth *= np.roll(
            cv2.dilate(mask, np.ones(rng.integers(1, 3, 2), np.uint8)),
            rng.integers(-1, 2, 2),
            (0, 1),
        )
    elif mishap < 0.12:  # Black sleeves.
        depth *= (labels != SLEEVE) & (labels != FOREARM)
    elif mishap < 0.17:  # Black, shiny or glass things.
        depth *= (labels != (HELD, HELD, FURNITURE, BODY)[rng.integers(4)]) | (
            folds > rng.uniform(-1, 2)
        )
    elif mishap < 0.24:  # A region of interest.
        margins = (
            rng.uniform(-0.02, (0.3, 0.3, 0.3, 0.3)) * (box[2:] - box[:2]).max() * (-1, -1, 1, 1)
        )
        left, top, right, bottom = (max(math.floor(edge), 0) for edge in box + margins)
        depth[:top] = depth[bottom:] = depth[:, :left] = depth[:, right:] = 0
    elif mishap < 0.32:  # The image's border, through the hand or near it.
        axis, inward = int(rng.integers(2)), rng.uniform(-0.3, 0.35)
        lines, low, high = depth.T if axis == 0 else depth, box[axis], box[axis + 2]
        if rng.random() < 0.5:
            lines[: max(int(low + inward * (high - low)), 0)] = 0
        else:
            lines[max(int(high - inward * (high - low)), 0) :] = 0
    elif mishap < 0.35:  # A screen or another dark panel.
        corner = rng.uniform(box[:2], box[2:])
        cv2.rectangle(
            depth,
            corner.astype(int).tolist(),
            (corner + rng.normal(0, 40, 2)).astype(int).tolist(),
            0,
            -1,
        )
    if len(subject) == JOINT_COUNT and rng.random() < (0.45 if mishap < 0.08 else 0.08):
        _lose_fingertips(rng, depth, pixels[list(TIPS)], subject[list(TIPS), 2], camera.fx)
    return depth


def _fill_holes(rng: np.random.Generator, depth: np.ndarray) -> None:
    """As drivers' filters do: from the farthest neighbour, from the nearest, or from the left."""
    way = rng.integers(3)
    reach = np.array([[1, 1, 0]] if way == 2 else np.ones((3, 3)), np.uint8)
    for _ in range(rng.integers(1, 7)):
        holes = depth == 0
        if way == 1:
            nearest = cv2.erode(np.where(holes, np.float32(EMPTY_M), depth), reach)
            np.copyto(depth, nearest, where=holes & (nearest < EMPTY_M))
        else:
            np.copyto(depth, cv2.dilate(depth, reach), where=holes)


def _lose_fingertips(
    rng: np.random.Generator,
    depth: np.ndarray,
    pixels: np.ndarray,
    tip_depths: np.ndarray,
    focal: float,
) -> None:
    """Thin or fast fingers give no return, and masks leave out those that touch something."""
    reaches = rng.uniform(0.012, 0.04) * rng.uniform(0.7, (1.6, 1.2, 1.2, 1.2, 1.2))
    lost = rng.random(len(pixels)) < rng.uniform(0.3, 1.2)
    for pixel, z, reach in zip(pixels[lost], tip_depths[lost], reaches[lost], strict=True):
        disc = cv2.circle(
            np.zeros(depth.shape, np.uint8),
            pixel.astype(int).tolist(),
            int(reach * focal / z),
            1,
            -1,
        )
        depth[(disc > 0) & (np.abs(depth - z) < reach)] = 0
