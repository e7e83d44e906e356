"""MSSD on HO-3D and H2O-3D, by the Keypoint Transformer's protocol."""

from collections import defaultdict
from typing import Any

import numpy as np

from ipnet_ros.datasets.public.colour_samples import LEAST_OBJECT_SHARE, ColourCrop, object_name
from ipnet_ros.datasets.public.dataset import Dataset, Labels, Poses
from ipnet_ros.hand.skeleton import WRIST
from ipnet_ros.objects.models import load_object
from ipnet_ros.objects.mssd import mssd

_MASK_SIZE = 128


def score_objects(dataset: Dataset, poses: Poses) -> dict[str, Any]:
    """Each pose counts from its own right wrist."""
    distances, frames = defaultdict(list), 0
    for index in range(len(dataset)):
        labels = dataset.labels(index)
        name, wrists = (
            object_name(labels.object),
            (poses.joints[index, -1, WRIST], labels.joints[-1, WRIST]),
        )
        if labels.object is None or name is None or not _is_scored(dataset, index, labels, name):
            continue
        frames += 1
        if index in poses.objects and np.isfinite(wrists).all():
            estimate = poses.objects[index].copy()
            estimate[:3, 3] += wrists[1] - wrists[0]
            distances[name].append(1000 * mssd(load_object(name), estimate, labels.object.pose))
    found = [distance for each in distances.values() for distance in each]
    figures: dict[str, Any] = {
        "object_frames": frames,
        "objects_found": len(found) / max(frames, 1),
    }
    if found:
        by_object = {name: float(np.mean(each)) for name, each in sorted(distances.items())}
        figures |= {"mssd_mm": float(np.mean(found)), "object_mssd_mm": by_object}
    return figures


def _is_scored(dataset: Dataset, index: int, labels: Labels, name: str) -> bool:
    """H2O-3D leaves out its sugar box, and any object that is all but hidden."""
    if dataset.hands == 1:
        return True
    mask, crop = dataset.object_mask(index), ColourCrop.about(labels, with_object=True)
    if name == "sugar_box" or crop is None:
        return False
    return (
        mask is None
        or crop.cut_mask(mask, dataset.colour(index).shape, _MASK_SIZE).mean() >= LEAST_OBJECT_SHARE
    )
