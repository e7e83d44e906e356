"""Hands that the model's shapes do not reach: bony, plump, lumpy or gloved, on the same skeleton."""

import math
from functools import cache

import numpy as np

from ipnet_ros.hand.depth_fit import vertex_normals
from ipnet_ros.hand.model import load_hand_model

_WAVES = 48
_LEANEST_M = -0.003


def random_padding(rng: np.random.Generator) -> np.ndarray:
    """(V,) metres by which each vertex stands out from the model's skin."""
    even = rng.uniform(0.001, 0.003) if rng.random() < 0.05 else rng.normal(-0.0001, 0.0007)
    uneven = (rng.uniform(0, 0.0013) * rng.standard_normal(_WAVES, np.float32)) @ _waves()
    return np.maximum(even + uneven, _LEANEST_M)


def padded(vertices: np.ndarray, faces: np.ndarray, padding: np.ndarray) -> np.ndarray:
    return vertices + padding[:, None] * vertex_normals(vertices, faces)


@cache
def _waves() -> np.ndarray:
    """Smooth fields whose sum has unit variance on the fingers, and more towards the forearm."""
    rng, vertices = np.random.default_rng(4), load_hand_model().surface.mean_vertices
    phases = rng.normal(0, 45, (_WAVES, 3)) @ vertices.T + rng.uniform(0, 2 * math.pi, (_WAVES, 1))
    fleshiness = np.interp(vertices[:, 0], (-0.05, 0.03, 0.1), (2.5, 1.8, 1.0))
    return (np.sin(phases) * fleshiness * math.sqrt(2 / _WAVES)).astype(np.float32)
