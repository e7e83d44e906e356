"""The maximum symmetry-aware surface distance."""

import numpy as np

from ipnet_ros.objects.models import ObjectModel


def mssd(model: ObjectModel, estimate: np.ndarray, truth: np.ndarray) -> float:
    """The worst vertex's error in metres, under the symmetry that fits best. Poses are 4 x 4."""
    rotation_gaps = estimate[:3, :3] - truth[:3, :3] @ model.symmetries
    gaps = rotation_gaps @ model.vertices.T + (estimate[:3, 3:] - truth[:3, 3:])
    return float(np.linalg.norm(gaps, axis=1).max(axis=1).min())
