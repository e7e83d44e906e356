"""Labels the measured points that belong to a hand, and those of what it holds."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from ipnet_ros.camera.depth import DepthFrame, to_metres
from ipnet_ros.hand.skeleton import PALM, TIPS, WRIST
from ipnet_ros.tracking.hand import Hand

HAND, HELD = 1, 2
LABELLED_POINT = np.dtype(
    [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("label", "<u4"), ("track_id", "<u4")]
)

_REACH_M = 0.25  # Whatever goes on past this distance from the hand is furniture or a body.
_SPACING_M = 0.005  # Between the points that are labelled.
_SKIN_M = 0.012  # Covers the error of the fit and the gaps between vertices.
_TOUCH_M = 0.025  # A point this near the skin touches the hand.
_PALM_START_M = 0.04  # From the wrist. What touches the hand nearer than this is not gripped.
# A point this near the hand's centre counts as gripped, as an object can hide where it touches.
_GRIP_M = 0.07
_DEPTH_EDGE_M = 0.03  # A larger step between neighbouring points parts two surfaces.
_SMALLEST_OBJECT_M2 = 0.0006
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def label_points(frame: DepthFrame, hands: Sequence[Hand]) -> np.ndarray:
    """The points of the hands and of what they hold, as `LABELLED_POINT`s in the camera frame."""
    if not hands:
        return np.empty(0, LABELLED_POINT)
    vertices = [hand.mesh.vertices for hand in hands]
    skin = KDTree(np.concatenate(vertices), balanced_tree=False, compact_nodes=False)
    owners = np.repeat([hand.track_id for hand in hands], [len(each) for each in vertices])
    return np.concatenate([_label_around(frame, hand, skin, owners) for hand in hands])


def sample_points(frame: DepthFrame, rows: slice, columns: slice) -> np.ndarray:
    """The points (rows, columns, 3) of a window, with z = 0 where nothing was measured."""
    us = np.arange(frame.width)[columns]
    vs = np.arange(frame.height)[rows]
    pixels = np.stack(np.meshgrid(us, vs), axis=-1)
    depths = to_metres(frame.depth[rows, columns])
    return frame.intrinsics.unproject(pixels, depths).astype(np.float32)


def _label_around(frame: DepthFrame, hand: Hand, skin: KDTree, owners: np.ndarray) -> np.ndarray:
    """Labels one hand's points. `skin` has all hands' vertices, and `owners` their track ids."""
    centre = hand.joints[[*PALM, *TIPS]].mean(axis=0)
    pixel = frame.intrinsics.project(centre)
    if not np.isfinite(pixel).all():
        return np.empty(0, LABELLED_POINT)
    pixel_m = centre[2] / frame.intrinsics.fx
    stride = max(1, round(_SPACING_M / pixel_m))
    reach_px = _REACH_M / pixel_m
    columns, rows = (
        slice(max(0, int(middle - reach_px)), max(0, int(middle + reach_px)), stride)
        for middle in pixel
    )
    points = sample_points(frame, rows, columns)
    if not points.size:
        return np.empty(0, LABELLED_POINT)

    measured = points[..., 2] > 0
    radius = np.linalg.norm(points - centre.astype(np.float32), axis=-1)
    hand_radius = np.linalg.norm(hand.mesh.vertices - centre, axis=1).max()
    near = measured & (radius < hand_radius + _TOUCH_M)
    distance = np.full(near.shape, np.inf)  # to the nearest skin
    owner = np.full(near.shape, -1)
    distance[near], vertex = skin.query(points[near], distance_upper_bound=_TOUCH_M)
    owner[near] = owners.take(vertex, mode="clip")
    touches = (owner == hand.track_id) & (distance < _TOUCH_M)

    from_wrist = (points - hand.joints[WRIST]) @ hand.rotations[WRIST][:, 0]
    held = _held_pieces(
        points[..., 2],
        free=measured & (distance > _SKIN_M),
        gripped=(radius < _GRIP_M) | (touches & (from_wrist > _PALM_START_M)),
        # The forearm is no object, even when a sleeve hides its far end.
        ruled_out=(radius > _REACH_M) | (touches & (from_wrist < 0)),
        fewest_points=_SMALLEST_OBJECT_M2 / (stride * pixel_m) ** 2,
    )
    labels = np.where(touches & (distance <= _SKIN_M), HAND, held * HELD)
    chosen = labels > 0
    cloud = np.empty(chosen.sum(), LABELLED_POINT)
    cloud["x"], cloud["y"], cloud["z"] = points[chosen].T
    cloud["label"] = labels[chosen]
    cloud["track_id"] = hand.track_id
    return cloud


def _held_pieces(
    depth: np.ndarray,
    free: np.ndarray,
    gripped: np.ndarray,
    ruled_out: np.ndarray,
    fewest_points: float,
) -> np.ndarray:
    """The mask of the held surfaces. All arrays are (rows, columns).

    A surface is a connected set of `free` points. It is held if it is large enough, has a
    `gripped` point, and has none that is `ruled_out`.
    """
    depth = np.ascontiguousarray(depth)
    # Dropping the far side of each step in depth parts two surfaces and keeps the nearer whole.
    nearest_neighbour = cv2.erode(np.where(free, depth, np.float32(1e9)), _NEIGHBOURS)
    surface = free & (depth - nearest_neighbour < _DEPTH_EDGE_M)
    count, pieces = cv2.connectedComponents(surface.astype(np.uint8), connectivity=4)
    # A piece that the window cuts may be of any size.
    ruled_out[[0, -1]] = ruled_out[:, [0, -1]] = True

    def points_in(mask: np.ndarray) -> np.ndarray:
        return np.bincount(pieces[surface & mask], minlength=count)

    is_large = points_in(surface) >= fewest_points
    is_held = is_large & (points_in(gripped) > 0) & (points_in(ruled_out) == 0)
    return is_held[pieces]
