"""One camera's image with the tracker's results, for the outputs that draw on it or segment it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.geometry.transforms import transform_points
from ipnet_ros.objects.box import Box
from ipnet_ros.objects.tracker import HeldObject
from ipnet_ros.outputs.drawing import draw_frame
from ipnet_ros.outputs.held_boxes import find_held_boxes
from ipnet_ros.outputs.messages.sensors import scene_points
from ipnet_ros.sources.placement import UNPLACED, Placement
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.segmentation import label_points

_NEAREST_M = 0.01


@dataclass(frozen=True)
class CameraView:
    """`hands` and `objects` are in the world frame, and `crops` in the camera's."""

    image: DepthFrame
    hands: Sequence[Hand]
    crops: Sequence[Crop] = ()
    objects: Sequence[HeldObject] = ()
    placement: Placement = UNPLACED

    def picture(self) -> np.ndarray:
        objects = self.objects
        if (camera_from_world := self.placement.camera_from_world) is not None:
            objects = [replace(held, pose=camera_from_world @ held.pose) for held in objects]
        depth, intrinsics = self.image.depth, self.image.intrinsics
        boxes = self._boxes_ahead.values()
        return draw_frame(depth, intrinsics, self.hands_ahead, self.crops, objects, boxes)

    def labelled_points(self) -> np.ndarray:
        """The points of the hands and of what they hold, in the world frame."""
        return self._in_world(self._labelled_ahead.copy())

    def held_boxes(self) -> dict[int, Box]:
        """The box of what each hand holds, by track id, in the world frame."""
        pose = self.placement.world_from_camera
        boxes = self._boxes_ahead.items()
        return {key: box if pose is None else box.transformed(pose) for key, box in boxes}

    def scene_points(self) -> np.ndarray:
        """The thinned image, in the world frame."""
        return self._in_world(scene_points(self.image))

    @cached_property
    def _labelled_ahead(self) -> np.ndarray:
        return label_points(self.image, self.hands_ahead)

    @cached_property
    def _boxes_ahead(self) -> dict[int, Box]:
        if not any(hand.holding for hand in self.hands):
            return {}
        return find_held_boxes(self.image, self.hands_ahead, self._labelled_ahead)

    @cached_property
    def hands_ahead(self) -> Sequence[Hand]:
        """The hands in the camera's frame, without those that another camera sees behind it."""
        camera_from_world = self.placement.camera_from_world
        if camera_from_world is None:
            return self.hands
        hands = [hand.transformed(camera_from_world) for hand in self.hands]
        return [hand for hand in hands if hand.joints[:, 2].min() > _NEAREST_M]

    def _in_world(self, cloud: np.ndarray) -> np.ndarray:
        """Moves a structured array with the fields x, y and z, in place."""
        if (world_from_camera := self.placement.world_from_camera) is not None:
            points = structured_to_unstructured(cloud[["x", "y", "z"]])
            cloud["x"], cloud["y"], cloud["z"] = transform_points(world_from_camera, points).T
        return cloud
