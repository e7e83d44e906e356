"""Vectors in three dimensions."""

import numpy as np


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scales each vector of (..., 3) to a length of 1."""
    return vectors / np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
