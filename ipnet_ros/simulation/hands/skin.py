"""Random offsets of the skin, for bony, plump, lumpy or gloved hands on the same skeleton."""

import math
from functools import cache

import numpy as np

from ipnet_ros.hand.depth_fit import vertex_normals
from ipnet_ros.hand.model import load_hand_model

_WAVES = 48
_WAVE_NUMBER = 45  # radians per metre: the spread of each component
_LEANEST_M = -0.003
_GLOVED_SHARE = 0.05


def random_padding(rng: np.random.Generator) -> np.ndarray:
    """Returns how far each vertex stands out from the model's skin: (V,) metres."""
    is_gloved = rng.random() < _GLOVED_SHARE
    thickness = rng.uniform(0.001, 0.003) if is_gloved else rng.normal(-0.0001, 0.0007)
    lumpiness = rng.uniform(0, 0.0013)
    amplitudes = lumpiness * rng.standard_normal(_WAVES, np.float32)
    return np.maximum(thickness + amplitudes @ _waves(), _LEANEST_M)


def padded(vertices: np.ndarray, faces: np.ndarray, padding: np.ndarray) -> np.ndarray:
    """Returns the vertices (V, 3), each moved out along its normal by `padding` (V,)."""
    return vertices + padding[:, None] * vertex_normals(vertices, faces)


@cache
def _waves() -> np.ndarray:
    """Returns fixed sine waves over the skin, (waves, V).

    With unit normal amplitudes their sum has unit variance on the fingers, and more towards the
    forearm, where there is more flesh.
    """
    rng = np.random.default_rng(4)
    vertices = load_hand_model().surface.mean_vertices
    wave_vectors = rng.normal(0, _WAVE_NUMBER, (_WAVES, 3))
    phases = wave_vectors @ vertices.T + rng.uniform(0, 2 * math.pi, (_WAVES, 1))
    from_wrist_m = vertices[:, 0]
    fleshiness = np.interp(from_wrist_m, (-0.05, 0.03, 0.1), (2.5, 1.8, 1.0))
    return (np.sin(phases) * fleshiness * math.sqrt(2 / _WAVES)).astype(np.float32)
