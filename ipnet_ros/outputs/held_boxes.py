"""The box of whatever a hand holds, from the depth. It needs no model of the object."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.geometry.planes import largest_plane
from ipnet_ros.hand.measures import grip_contacts
from ipnet_ros.hand.skeleton import WRIST
from ipnet_ros.objects.box import Box, box_around
from ipnet_ros.outputs.thinning import thinned
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.segmentation import HELD, label_points, sample_points

_SPACING_M = 0.005  # Between the points that the table is taken out of.
_TABLE_RING_M = (0.12, 0.3)  # The table is looked for at these distances from the grip.
_TABLE_THICKNESS_M = 0.008
_PLANES_TRIED = 48


def find_held_boxes(
    frame: DepthFrame, hands: Sequence[Hand], cloud: np.ndarray | None = None
) -> dict[int, Box]:
    """The box of what each holding hand holds, by track id. All is in the camera's frame.

    A hand is left out if the frame shows nothing of what it holds. `cloud` is the result of
    `label_points`, if the caller has it already.
    """
    holders = [hand for hand in hands if hand.holding]
    if not holders:
        return {}
    if cloud is None:
        cloud = label_points(frame, hands)
    boxes = {}
    for hand in holders:
        contacts = grip_contacts(hand.state)
        points = _held_points(cloud, hand)
        # What still stands on a table is one surface with it.
        if not len(points) and (cleared := _without_table(frame, contacts.mean(axis=0))):
            points = _held_points(label_points(cleared, hands), hand)
        if len(points):
            # The fingers tell how far the thing goes on behind the side that is seen.
            points = np.vstack([points, contacts])
            boxes[hand.track_id] = box_around(points, hand.rotations[WRIST].sum(axis=1))
    return boxes


def _held_points(cloud: np.ndarray, hand: Hand) -> np.ndarray:
    own = cloud[(cloud["label"] == HELD) & (cloud["track_id"] == hand.track_id)]
    return structured_to_unstructured(own[["x", "y", "z"]])


def _without_table(frame: DepthFrame, grip: np.ndarray) -> DepthFrame | None:
    """A thinned frame without the largest plane around `grip` (3,), or None if there is none."""
    frame = thinned(frame, max(1, round(_SPACING_M * frame.intrinsics.fx / max(grip[2], 0.1))))
    points = sample_points(frame, slice(None), slice(None))
    offsets = points - grip.astype(np.float32)
    squared_distances = np.einsum("...i,...i", offsets, offsets)
    near, far = np.square(_TABLE_RING_M)
    ring = points[(points[..., 2] > 0) & (squared_distances > near) & (squared_distances < far)]
    plane = largest_plane(ring, _TABLE_THICKNESS_M, _PLANES_TRIED)
    if plane is None:
        return None
    depth = np.where(np.abs(plane.heights(points)) < _TABLE_THICKNESS_M, 0, points[..., 2])
    return DepthFrame(depth, frame.intrinsics)
