"""Scores object poses on HO-3D and H2O-3D, by the Keypoint Transformer's protocol.

The error is MSSD, the maximum symmetry-aware surface distance.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from ipnet_ros.datasets.public.colour_samples import LEAST_OBJECT_SHARE, ColourCrop, object_name
from ipnet_ros.datasets.public.dataset import Dataset, Labels, Poses
from ipnet_ros.hand.skeleton import WRIST
from ipnet_ros.objects.models import load_object
from ipnet_ros.objects.mssd import mssd

_MASK_SIZE = 128
_RIGHT_HAND = -1  # It is the last, whether a set has one hand or two.


def score_objects(dataset: Dataset, poses: Poses) -> dict[str, Any]:
    """Returns the share of objects found, and their mean MSSD in mm, overall and by object.

    Poses are compared relative to the right wrist: the predicted one, and the true one.
    """
    errors_by_object = defaultdict(list)
    frames = 0
    for index in range(len(dataset)):
        labels = dataset.labels(index)
        name = object_name(labels.object)
        if labels.object is None or name is None or not _is_scored(dataset, index, labels, name):
            continue
        frames += 1
        wrist_shift = labels.joints[_RIGHT_HAND, WRIST] - poses.joints[index, _RIGHT_HAND, WRIST]
        if index in poses.objects and np.isfinite(wrist_shift).all():
            estimate = poses.objects[index].copy()
            estimate[:3, 3] += wrist_shift
            error_m = mssd(load_object(name), estimate, labels.object.pose)
            errors_by_object[name].append(1000 * error_m)

    all_errors = [error for errors in errors_by_object.values() for error in errors]
    figures: dict[str, Any] = {
        "object_frames": frames,
        "objects_found": len(all_errors) / max(frames, 1),
    }
    if all_errors:
        figures["mssd_mm"] = float(np.mean(all_errors))
        figures["object_mssd_mm"] = {
            name: float(np.mean(errors)) for name, errors in sorted(errors_by_object.items())
        }
    return figures


def _is_scored(dataset: Dataset, index: int, labels: Labels, name: str) -> bool:
    """Whether a frame's object counts. H2O-3D leaves out its sugar box, and hidden objects."""
    if dataset.hands == 1:
        return True
    crop = ColourCrop.about(labels, with_object=True)
    if name == "sugar_box" or crop is None:
        return False
    mask = dataset.object_mask(index)
    if mask is None:
        return True
    share = crop.cut_mask(mask, dataset.colour(index).shape, _MASK_SIZE).mean()
    return share >= LEAST_OBJECT_SHARE
