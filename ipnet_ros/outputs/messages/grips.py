"""How the hands grip, and the boxes of what they hold."""

from collections.abc import Mapping, Sequence
from typing import Any

from ipnet_ros.cdr import message_type
from ipnet_ros.objects.box import Box
from ipnet_ros.outputs.messages.geometry import Vector3, make_pose
from ipnet_ros.tracking.hand import Hand

Grip = message_type("ipnet_ros/Grip")
GripArray = message_type("ipnet_ros/GripArray")
HeldBox = message_type("ipnet_ros/HeldBox")
HeldBoxArray = message_type("ipnet_ros/HeldBoxArray")


def make_grips(header: Any, hands: Sequence[Hand]) -> Any:
    grips = [Grip(hand.track_id, hand.side, bool(hand.holding), hand.grip_width) for hand in hands]
    return GripArray(header, grips)


def make_held_boxes(header: Any, boxes: Mapping[int, Box]) -> Any:
    """`boxes` are by track id."""
    held = [
        HeldBox(track_id, make_pose(box.pose), Vector3(*box.size.tolist()))
        for track_id, box in boxes.items()
    ]
    return HeldBoxArray(header, held)
