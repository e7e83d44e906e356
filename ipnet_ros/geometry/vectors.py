"""Vectors in three dimensions: `unit` for NumPy code, and the rest for compiled kernels.

The kernels return tuples, which need no allocation and compile far sooner than NumPy's own
functions do. They take tuples or arrays.
"""

import math

import numpy as np

from ipnet_ros.compiled import kernel

Vector = tuple[float, float, float]
VectorLike = Vector | np.ndarray


def unit(vectors: np.ndarray, epsilon: float = 0.0) -> np.ndarray:
    """Scales each vector of (..., 3) to a length of 1. With `epsilon`, a zero vector stays zero."""
    return vectors / (np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True)) + epsilon)


@kernel
def vector_at(vectors: np.ndarray, index: int) -> Vector:
    """A row of `vectors` (n, 3). Unlike a slice, it costs no reference count in a tight loop."""
    return vectors[index, 0], vectors[index, 1], vectors[index, 2]


@kernel
def minus(a: VectorLike, b: VectorLike) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@kernel
def divided(vector: VectorLike, divisor: float) -> Vector:
    return vector[0] / divisor, vector[1] / divisor, vector[2] / divisor


@kernel
def dot(a: VectorLike, b: VectorLike) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel
def cross(a: VectorLike, b: VectorLike) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel
def norm(vector: VectorLike) -> float:
    return math.sqrt(vector[0] * vector[0] + vector[1] * vector[1] + vector[2] * vector[2])


@kernel
def turned(rotation: np.ndarray, vector: VectorLike) -> Vector:
    """`rotation[:3, :3] @ vector`, so `rotation` may also be a 3 x 4 transform."""
    x, y, z = vector[0], vector[1], vector[2]
    return (
        rotation[0, 0] * x + rotation[0, 1] * y + rotation[0, 2] * z,
        rotation[1, 0] * x + rotation[1, 1] * y + rotation[1, 2] * z,
        rotation[2, 0] * x + rotation[2, 1] * y + rotation[2, 2] * z,
    )


@kernel
def turned_back(rotation: np.ndarray, vector: VectorLike) -> Vector:
    """`rotation[:3, :3].T @ vector`, which undoes `turned`."""
    x, y, z = vector[0], vector[1], vector[2]
    return (
        rotation[0, 0] * x + rotation[1, 0] * y + rotation[2, 0] * z,
        rotation[0, 1] * x + rotation[1, 1] * y + rotation[2, 1] * z,
        rotation[0, 2] * x + rotation[1, 2] * y + rotation[2, 2] * z,
    )
