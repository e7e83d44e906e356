"""What every output is given for a frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from ipnet_ros.outputs.camera_view import CameraView
from ipnet_ros.sources.source import Frame

if TYPE_CHECKING:
    from ipnet_ros.camera.crop import Crop
    from ipnet_ros.objects.box import Box
    from ipnet_ros.objects.tracker import HeldObject
    from ipnet_ros.tracking.hand import Hand


@dataclass(frozen=True)
class TrackedFrame:
    frame: Frame
    hands: Sequence["Hand"]
    crops: Sequence["Crop"] = ()
    objects: Sequence["HeldObject"] | None = None  # None if no object was asked for.
    # Other cameras' frames that count in these hands, and have no result of their own.
    merged: Sequence["TrackedFrame"] = ()

    def views(self) -> list[tuple[Frame, CameraView]]:
        """Each of its frames, with the hands."""
        return self._views

    def held_boxes(self) -> dict[int, "Box"]:
        """The box of what each hand holds, by track id, from the first frame that shows it."""
        holders = sum(hand.holding for hand in self.hands)
        boxes: dict[int, Box] = {}
        for _, view in self._views:
            if len(boxes) < holders:
                boxes = view.held_boxes() | boxes
        return boxes

    @cached_property
    def _views(self) -> list[tuple[Frame, CameraView]]:
        """Kept, so that several outputs share what a view has computed."""
        objects = self.objects or ()
        return [
            (frame, CameraView(frame.image, self.hands, crops, objects, frame.placement))
            for frame, crops in ((each.frame, each.crops) for each in (self, *self.merged))
        ]
