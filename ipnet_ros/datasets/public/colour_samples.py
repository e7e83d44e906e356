"""The Keypoint Transformer's colour crop, and its samples from a data set with the paper's augmentation."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from ipnet_ros.datasets.public.dataset import Dataset, Labels, ObjectLabel
from ipnet_ros.datasets.public.epochs import Draw, Epochs
from ipnet_ros.datasets.simulated import Sample
from ipnet_ros.datasets.simulated_pairs import blank_pair_sample
from ipnet_ros.errors import InputError
from ipnet_ros.hand.fit import fit_hand
from ipnet_ros.hand.skeleton import SIDES, WRIST
from ipnet_ros.objects.models import OBJECT_NAMES

LEAST_OBJECT_SHARE = 0.02
_MARGIN_PX, _ENLARGEMENT = 10, 1.25


@dataclass(frozen=True, eq=False)
class ColourCrop:
    """A square of the image. Crop space has its edges at -1 and 1."""

    centre: np.ndarray  # in pixels
    half_px: float
    turn: float = 0.0
    mirrored: bool = False

    @classmethod
    def about(cls, labels: Labels, with_object: bool) -> "ColourCrop | None":
        """About the set's boxes, or failing those its joints. None if the frame has neither."""
        points = labels.intrinsics.project(labels.joints).reshape(-1, 2)
        if labels.boxes is not None and np.isfinite(labels.boxes).any():
            points = labels.boxes.reshape(-1, 2)
        points, margin = points[np.isfinite(points).all(axis=1)], 0
        if len(points) and with_object and labels.object is not None:
            pose = labels.object.pose
            points = np.vstack(
                [
                    points,
                    labels.intrinsics.project(labels.object.corners @ pose[:3, :3].T + pose[:3, 3]),
                ]
            )
            margin = _MARGIN_PX
        if len(points) < 2:
            return None
        low, high = np.nanmin(points, axis=0), np.nanmax(points, axis=0)
        return cls((low + high) / 2, _ENLARGEMENT * max((high - low).max() / 2 + margin, 1))

    @cached_property
    def axes(self) -> np.ndarray:
        """The crop's axes as rows, in the camera frame; a reflection when mirrored."""
        cos, sin, flip = math.cos(self.turn), math.sin(self.turn), -1 if self.mirrored else 1
        return np.array([[flip * cos, flip * sin, 0], [-sin, cos, 0], [0, 0, 1]])

    def from_pixels(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - self.centre) @ self.axes[:2, :2].T / self.half_px

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        return points @ self.axes[:2, :2] * self.half_px + self.centre

    def cut(self, image: np.ndarray, size: int) -> np.ndarray:
        linear = self.axes[:2, :2] * size / (2 * self.half_px)
        return cv2.warpAffine(
            image, np.column_stack([linear, (size - 1) / 2 - linear @ self.centre]), (size, size)
        )

    def features(self, image: np.ndarray, size: int) -> np.ndarray:
        return self.cut(image, size).transpose(2, 0, 1) / np.float32(255)

    def cut_mask(self, mask: np.ndarray, image_shape: tuple[int, ...], size: int) -> np.ndarray:
        return self.cut(cv2.resize(mask.astype(np.float32), image_shape[1::-1]), size)


def object_name(label: ObjectLabel | None) -> str | None:
    """Ours, if we have its model."""
    name = None if label is None else label.name.lstrip("0123456789_")
    return name if name in OBJECT_NAMES else None


class ColourSamples:
    def __init__(
        self, epochs: Epochs, size: int, heatmap_size: int, objects: bool, angles: bool
    ) -> None:
        self._epochs, self._size, self._heatmap_size = epochs, size, heatmap_size
        self._objects, self._angles = objects, angles
        self._mirrors = not angles and any(dataset.hands == 2 for dataset in epochs.training)

    def __call__(self, index: int) -> Sample:
        draw = self._epochs.draw(index, lambda labels: np.isfinite(labels.joints[..., 0]).sum() > 2)
        labels, image, crop = draw.labels, draw.dataset.colour(draw.frame), self._crop(draw)
        sample = blank_pair_sample(3, 0, self._heatmap_size)
        gains = 1 if draw.rng is None else draw.rng.uniform(0.8, 1.2, (3, 1, 1)).astype(np.float32)
        sample["crop"] = np.minimum(gains * crop.features(image, self._size), 1)
        origin = np.nanmean(labels.joints, axis=(0, 1))
        for joints, side, present in zip(labels.joints, labels.sides, labels.present, strict=True):
            slot, pixels = (
                SIDES.index(side) ^ crop.mirrored,
                crop.from_pixels(labels.intrinsics.project(joints)),
            )
            valid = np.isfinite(pixels).all(axis=1)
            sample["present"][slot], sample["valid"][slot] = present, valid & valid[WRIST]
            sample["joints"][slot] = np.nan_to_num((joints - origin) @ crop.axes.T)
            sample["pixels"][slot] = np.nan_to_num(pixels)
            if self._angles and valid.all():
                state = fit_hand(joints, side)
                sample["angles"][slot], sample["shape"][slot], sample["posed"][slot] = (
                    state.angles,
                    state.shape,
                    1,
                )
        if self._objects and labels.object is not None and (name := object_name(labels.object)):
            mask = crop.cut_mask(
                _object_mask(draw.dataset, draw.frame), image.shape, self._heatmap_size
            )
            is_seen = mask.mean() >= LEAST_OBJECT_SHARE or draw.dataset.hands == 1
            sample["object"][()], sample["object_mask"] = 1 + OBJECT_NAMES.index(name), mask
            sample["object_present"][()] = is_seen and not crop.mirrored
            sample["object_rotation"][:] = crop.axes @ labels.object.pose[:3, :3]
            sample["object_position"][:] = crop.axes @ (labels.object.pose[:3, 3] - origin)
        return sample

    def _crop(self, draw: Draw) -> ColourCrop:
        crop, rng = ColourCrop.about(draw.labels, self._objects), draw.rng
        assert crop is not None
        if rng is None:
            return crop
        return ColourCrop(
            crop.centre + 2 * crop.half_px * rng.uniform(-0.15, 0.15, 2),
            crop.half_px * (1 + 0.25 * np.clip(rng.standard_normal(), -1, 1)),
            (rng.random() < 0.6) * math.radians(45) * np.clip(rng.standard_normal(), -2, 2),
            self._mirrors and rng.random() < 0.5,
        )


def _object_mask(dataset: Dataset, frame: int) -> np.ndarray:
    mask = dataset.object_mask(frame)
    if mask is None:
        raise InputError(
            f"{dataset.name(frame)} in {dataset.root} has no mask in its sequence's seg/ or segr/; unpack the set's "
            """segmentations there, or train without objects: --config '{"objects": false}'"""
        )
    return mask
