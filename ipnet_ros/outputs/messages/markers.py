"""Skeleton and mesh markers for RViz."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ipnet_ros.cdr import message_type, placeholder_points, splice_points
from ipnet_ros.hand.skeleton import BONES
from ipnet_ros.hand.state import Mesh
from ipnet_ros.objects.tracker import HeldObject
from ipnet_ros.outputs.messages.geometry import (
    Duration,
    Header,
    Point,
    Pose,
    Quaternion,
    Time,
    Vector3,
)
from ipnet_ros.outputs.messages.template import serialise_by_template
from ipnet_ros.outputs.style import OBJECT_COLOUR, Rgb, hand_colour
from ipnet_ros.tracking.hand import Hand

Colour = message_type("std_msgs/ColorRGBA")
Marker = message_type("visualization_msgs/Marker")
MarkerArray = message_type("visualization_msgs/MarkerArray")

_Drawn = tuple[str, int, Rgb | None]  # a marker's namespace, id and colour

_LIFETIME = Duration(0, 300_000_000)
_BONE_ENDS = np.ravel(BONES)
# Namespace: type, scale and opacity.
_STYLES = {
    "joints": (Marker.SPHERE_LIST, 0.009, 1.0),
    "bones": (Marker.LINE_LIST, 0.004, 1.0),
    "mesh": (Marker.TRIANGLE_LIST, 1.0, 0.6),
    "object": (Marker.TRIANGLE_LIST, 1.0, 0.6),
}
_HAND_PARTS = ("joints", "bones", "mesh")
_NO_BYTES = np.empty(0, np.uint8)
_UNUSED_FIELDS = {
    "pose": Pose(Point(0, 0, 0), Quaternion(0, 0, 0, 1)),
    "frame_locked": False,
    "colors": [],
    "texture_resource": "",
    "texture": message_type("sensor_msgs/CompressedImage")(Header(Time(0, 0), ""), "", _NO_BYTES),
    "uv_coordinates": [],
    "text": "",
    "mesh_resource": "",
    "mesh_file": message_type("visualization_msgs/MeshFile")("", _NO_BYTES),
    "mesh_use_embedded_materials": False,
}


def serialise_markers(
    header: Any,
    hands: Sequence[Hand],
    vanished_track_ids: Iterable[int],
    objects: Sequence[HeldObject] = (),
    object_vanished: bool = False,
) -> bytes:
    """A MarkerArray that draws these hands and objects, and deletes those that vanished."""
    markers: list[_Drawn] = [
        (name, track_id, None) for track_id in vanished_track_ids for name in _HAND_PARTS
    ]
    point_lists: list[np.ndarray] = []
    for hand in hands:
        markers += [
            (name, hand.track_id, hand_colour(hand) if name == "mesh" else (1, 1, 1))
            for name in _HAND_PARTS
        ]
        point_lists += [hand.joints, hand.joints.take(_BONE_ENDS, axis=0), _triangles(hand.mesh)]
    if object_vanished:
        markers.append(("object", 0, None))
    for held in objects:
        markers.append(("object", 0, OBJECT_COLOUR))
        point_lists.append(_triangles(held.mesh))
    return splice_points(serialise_by_template(_marker_array, header, (), *markers), point_lists)


def _triangles(mesh: Mesh) -> np.ndarray:
    """The three corners of each face in turn, (3F, 3)."""
    return mesh.vertices.take(mesh.faces.ravel(), axis=0)


def _marker_array(header: Any, _: object, *markers: _Drawn) -> Any:
    return MarkerArray([_marker(header, *marker) for marker in markers])


def _marker(header: Any, name: str, track_id: int, colour: Rgb | None) -> Any:
    """A marker with placeholder points or, without a colour, that marker's deletion."""
    kind, scale, opacity = _STYLES[name]
    return Marker(
        header=header,
        ns=name,
        id=track_id,
        type=kind,
        action=Marker.ADD if colour else Marker.DELETE,
        scale=Vector3(scale, 0, 0) if kind == Marker.LINE_LIST else Vector3(scale, scale, scale),
        color=Colour(*(colour or (0, 0, 0)), opacity),
        lifetime=_LIFETIME,
        points=placeholder_points() if colour else [],
        **_UNUSED_FIELDS,
    )
