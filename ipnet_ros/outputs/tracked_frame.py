"""What every output is given for a frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from ipnet_ros.sources.source import Frame

if TYPE_CHECKING:
    from ipnet_ros.camera.crop import Crop
    from ipnet_ros.objects.tracker import HeldObject
    from ipnet_ros.tracking.hand import Hand


@dataclass(frozen=True)
class TrackedFrame:
    frame: Frame
    hands: Sequence["Hand"]
    crops: Sequence["Crop"] = ()
    objects: Sequence["HeldObject"] | None = None  # None if no object was asked for.
