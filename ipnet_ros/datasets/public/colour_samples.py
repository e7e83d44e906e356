"""The Keypoint Transformer's colour crop, and its training samples from a data set."""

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
from ipnet_ros.hand.skeleton import SIDES, WRIST, opposite
from ipnet_ros.objects.models import OBJECT_NAMES

LEAST_OBJECT_SHARE = 0.02  # of the crop, below which an object counts as hidden
_OBJECT_MARGIN_PX = 10
_ENLARGEMENT = 1.25

# The paper's augmentation.
_MOST_SHIFT = 0.15  # of the crop's width
_SCALE_SPREAD = 0.25
_TURNED_SHARE = 0.6
_TURN_SPREAD = math.radians(45)
_COLOUR_GAINS = (0.8, 1.2)


@dataclass(frozen=True, eq=False)
class ColourCrop:
    """A square of a colour image. Crop coordinates run from -1 to 1 across it."""

    centre: np.ndarray  # (2,) pixels
    half_px: float
    turn: float = 0.0  # radians
    mirrored: bool = False

    @classmethod
    def about(cls, labels: Labels, with_object: bool) -> "ColourCrop | None":
        """Returns the crop round a frame's boxes, or else its joints. None if it has neither."""
        if labels.boxes is not None and np.isfinite(labels.boxes).any():
            pixels = labels.boxes.reshape(-1, 2)
        else:
            pixels = labels.intrinsics.project(labels.joints).reshape(-1, 2)
        pixels = pixels[np.isfinite(pixels).all(axis=1)]
        margin = 0
        if len(pixels) and with_object and labels.object is not None:
            pose = labels.object.pose
            corners = labels.object.corners @ pose[:3, :3].T + pose[:3, 3]
            pixels = np.vstack([pixels, labels.intrinsics.project(corners)])
            margin = _OBJECT_MARGIN_PX
        if len(pixels) < 2:
            return None
        low = np.nanmin(pixels, axis=0)
        high = np.nanmax(pixels, axis=0)
        half_px = max((high - low).max() / 2 + margin, 1)
        return cls((low + high) / 2, _ENLARGEMENT * half_px)

    @cached_property
    def axes(self) -> np.ndarray:
        """The crop's axes as rows (3, 3), in the camera frame; a reflection when mirrored."""
        cos, sin = math.cos(self.turn), math.sin(self.turn)
        flip = -1 if self.mirrored else 1
        return np.array([[flip * cos, flip * sin, 0], [-sin, cos, 0], [0, 0, 1]])

    def from_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Maps image pixels (..., 2) to crop coordinates."""
        return (pixels - self.centre) @ self.axes[:2, :2].T / self.half_px

    def to_pixels(self, points: np.ndarray) -> np.ndarray:
        """Maps crop coordinates (..., 2) to image pixels."""
        return points @ self.axes[:2, :2] * self.half_px + self.centre

    def cut(self, image: np.ndarray, size: int) -> np.ndarray:
        """Returns the crop of an image, `size` pixels square."""
        linear = self.axes[:2, :2] * size / (2 * self.half_px)
        shift = (size - 1) / 2 - linear @ self.centre
        return cv2.warpAffine(image, np.column_stack([linear, shift]), (size, size))

    def features(self, image: np.ndarray, size: int) -> np.ndarray:
        """Returns a network's input (3, size, size), from 0 to 1, from an 8-bit image."""
        return self.cut(image, size).transpose(2, 0, 1) / np.float32(255)

    def cut_mask(self, mask: np.ndarray, image_shape: tuple[int, ...], size: int) -> np.ndarray:
        """Returns the crop of a mask, which is first resized to the image's shape."""
        height, width = image_shape[:2]
        return self.cut(cv2.resize(mask.astype(np.float32), (width, height)), size)


def object_name(label: ObjectLabel | None) -> str | None:
    """Returns our name for a labelled object, or None if we have no model of it."""
    name = None if label is None else label.name.lstrip("0123456789_")
    return name if name in OBJECT_NAMES else None


class ColourSamples:
    """Maps a sample's index to the fields of `blank_pair_sample`.

    `objects` and `angles` say whether the object's pose and the hands' joint angles are labelled.
    """

    def __init__(
        self, epochs: Epochs, size: int, heatmap_size: int, objects: bool, angles: bool
    ) -> None:
        self._epochs = epochs
        self._size = size
        self._heatmap_size = heatmap_size
        self._objects = objects
        self._angles = angles
        self._may_mirror = not angles and any(dataset.hands == 2 for dataset in epochs.training)

    def __call__(self, index: int) -> Sample:
        draw = self._epochs.draw(index, _has_more_than_wrists)
        image = draw.dataset.colour(draw.frame)
        crop = self._crop(draw)
        sample = blank_pair_sample(3, 0, self._heatmap_size)
        sample["crop"] = crop.features(image, self._size)
        if draw.rng is not None:
            gains = draw.rng.uniform(*_COLOUR_GAINS, (3, 1, 1)).astype(np.float32)
            sample["crop"] = np.minimum(gains * sample["crop"], 1)

        # Colour gives no distance, so any origin will do. The losses use only differences.
        origin = np.nanmean(draw.labels.joints, axis=(0, 1))
        self._label_hands(sample, draw.labels, crop, origin)
        if self._objects:
            self._label_object(sample, draw, crop, origin, image.shape)
        return sample

    def _crop(self, draw: Draw) -> ColourCrop:
        """Returns the crop round the labels. For training, it is moved, resized and turned."""
        crop = ColourCrop.about(draw.labels, self._objects)
        assert crop is not None
        rng = draw.rng
        if rng is None:
            return crop
        shift = 2 * crop.half_px * rng.uniform(-_MOST_SHIFT, _MOST_SHIFT, 2)
        scale = 1 + _SCALE_SPREAD * np.clip(rng.standard_normal(), -1, 1)
        is_turned = rng.random() < _TURNED_SHARE
        turn = _TURN_SPREAD * np.clip(rng.standard_normal(), -2, 2)
        mirrored = self._may_mirror and rng.random() < 0.5
        return ColourCrop(crop.centre + shift, crop.half_px * scale, is_turned * turn, mirrored)

    def _label_hands(
        self, sample: Sample, labels: Labels, crop: ColourCrop, origin: np.ndarray
    ) -> None:
        for joints, side, present in zip(labels.joints, labels.sides, labels.present, strict=True):
            slot = SIDES.index(opposite(side) if crop.mirrored else side)
            pixels = crop.from_pixels(labels.intrinsics.project(joints))
            valid = np.isfinite(pixels).all(axis=1)
            sample["present"][slot] = present
            sample["valid"][slot] = valid & valid[WRIST]
            sample["joints"][slot] = np.nan_to_num((joints - origin) @ crop.axes.T)
            sample["pixels"][slot] = np.nan_to_num(pixels)
            if self._angles and valid.all():
                fitted = fit_hand(joints, side)
                sample["angles"][slot] = fitted.angles
                sample["shape"][slot] = fitted.shape
                sample["posed"][slot] = 1

    def _label_object(
        self,
        sample: Sample,
        draw: Draw,
        crop: ColourCrop,
        origin: np.ndarray,
        image_shape: tuple[int, ...],
    ) -> None:
        label = draw.labels.object
        name = object_name(label)
        if label is None or name is None:
            return
        whole_mask = _object_mask(draw.dataset, draw.frame)
        mask = crop.cut_mask(whole_mask, image_shape, self._heatmap_size)
        is_seen = mask.mean() >= LEAST_OBJECT_SHARE or draw.dataset.hands == 1
        sample["object"][()] = 1 + OBJECT_NAMES.index(name)
        sample["object_mask"] = mask
        sample["object_present"][()] = is_seen and not crop.mirrored  # A reflection has no pose.
        sample["object_rotation"][:] = crop.axes @ label.pose[:3, :3]
        sample["object_position"][:] = crop.axes @ (label.pose[:3, 3] - origin)


def _has_more_than_wrists(labels: Labels) -> bool:
    return bool(np.isfinite(labels.joints[..., 0]).sum() > 2)


def _object_mask(dataset: Dataset, frame: int) -> np.ndarray:
    mask = dataset.object_mask(frame)
    if mask is None:
        raise InputError(
            f"{dataset.name(frame)} in {dataset.root} has no mask in its sequence's seg/ or segr/; "
            "unpack the set's segmentations there, or train without objects: "
            """--config '{"objects": false}'"""
        )
    return mask
