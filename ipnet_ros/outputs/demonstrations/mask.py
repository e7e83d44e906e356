"""Marks the pixels that show the person: the tracked hands, and what their wrists lead to."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from ipnet_ros.camera.depth import DepthFrame, to_metres
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.planes import Plane
from ipnet_ros.hand.skeleton import WRIST, wrist_to_knuckle
from ipnet_ros.tracking.hand import Hand

_SPACING_RAD = 0.006  # between the depth's samples
_MARGIN_RAD = 0.008  # round the person, for the error of the fit and the sensor's ragged edges
_HOLES_RAD = 0.03  # Narrower holes in the mask are filled.
_HIDDEN_M = 0.025  # Skin that is this far behind the measured surface is hidden by something.
_ON_THE_TABLE_M = 0.015
_DEPTH_EDGE_M = 0.03  # A larger step between neighbouring samples parts two surfaces.
_HAND_REACH_M, _PERSON_REACH_M, _WRIST_REACH_M = 0.25, 1.0, 0.06  # from the wrist
_PALM_SHARE = 0.4  # Of the way to the knuckles. From there on, a surface may be a held thing.
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def person_points(frame: DepthFrame, hands: Sequence[Hand], table: Plane | None) -> np.ndarray:
    """Points (N, 3) all over the visible hands and arms. Everything is in the camera's frame."""
    skins = [_visible_skin(frame, hand) for hand in hands]
    return np.vstack([np.empty((0, 3)), *skins, _arm_points(frame, hands, table)])


def draw_mask(
    points: np.ndarray, lens: Intrinsics, lens_size: tuple[int, int], size: tuple[int, ...]
) -> np.ndarray:
    """(H, W) bool of `size`, which covers `points` (N, 3) as a camera of `lens_size` sees them."""
    zoom = np.divide(size, lens_size)
    pixels = np.rint((lens.project(points) + 0.5) * zoom - 0.5)
    columns, rows = pixels[((pixels >= 0) & (pixels < size)).all(axis=1)].astype(int).T
    mask = np.zeros(size[::-1], np.uint8)
    mask[rows, columns] = 1

    def square(radians: float) -> np.ndarray:
        side = 2 * round(radians * lens.fx * zoom[0]) + 1
        return np.ones((side, side), np.uint8)

    grown = cv2.dilate(mask, square(_HOLES_RAD / 2 + _MARGIN_RAD))
    return cv2.erode(grown, square(_HOLES_RAD / 2)).astype(bool)


def _visible_skin(frame: DepthFrame, hand: Hand) -> np.ndarray:
    """The fitted hand covers the fingers that the sensor lost, or merged with the table."""
    vertices = hand.state.vertices
    pixels = np.rint(frame.intrinsics.project(vertices))
    is_in_view = ((pixels >= 0) & (pixels < (frame.width, frame.height))).all(axis=1)
    indices = np.where(is_in_view, pixels[:, 1] * frame.width + pixels[:, 0], -1).astype(int)
    measured = frame.metres_at(indices)
    return vertices[(measured == 0) | (measured > vertices[:, 2] - _HIDDEN_M)]


def _arm_points(frame: DepthFrame, hands: Sequence[Hand], table: Plane | None) -> np.ndarray:
    """The surfaces above the table that are joined to a wrist."""
    stride = max(1, round(_SPACING_RAD * frame.intrinsics.fx))
    depth = to_metres(frame.depth[::stride, ::stride])
    points = _rays(frame.intrinsics, frame.width, frame.height, stride) * depth[..., None]
    is_free = depth > 0
    if table:
        is_free &= table.heights(points) > _ON_THE_TABLE_M
    is_in_reach = np.zeros_like(is_free)
    is_wrist = np.zeros_like(is_free)
    for hand in hands:
        offsets = points - hand.joints[WRIST].astype(np.float32)
        distances = np.sqrt(np.einsum("...i,...i", offsets, offsets))
        palm = wrist_to_knuckle(hand.joints)
        is_free &= (distances > _HAND_REACH_M) | (offsets @ palm < _PALM_SHARE * palm @ palm)
        is_in_reach |= distances < _PERSON_REACH_M
        is_wrist |= distances < _WRIST_REACH_M
    is_free &= is_in_reach

    # Dropping the far side of each step in depth parts two surfaces and keeps the nearer whole.
    nearest = cv2.erode(np.where(is_free, depth, np.float32(np.inf)), _NEIGHBOURS)
    is_free &= depth - nearest < _DEPTH_EDGE_M
    _, surfaces = cv2.connectedComponents(is_free.astype(np.uint8), connectivity=4)
    return points[is_free & np.isin(surfaces, np.unique(surfaces[is_free & is_wrist]))]


@lru_cache(maxsize=2)
def _rays(lens: Intrinsics, width: int, height: int, stride: int) -> np.ndarray:
    """(rows, columns, 3): each sampled pixel's point at a depth of 1."""
    pixels = np.stack(np.meshgrid(range(0, width, stride), range(0, height, stride)), axis=-1)
    return lens.unproject(pixels, 1.0).astype(np.float32)
