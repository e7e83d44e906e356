"""Draws snapshots into viser's 3D scene, whose z is up."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import viser
from scipy.spatial import KDTree

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.geometry.rotations import quaternions
from ipnet_ros.geometry.transforms import rigid_transform
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.objects.box import Box
from ipnet_ros.objects.models import BOX_EDGES
from ipnet_ros.outputs.camera_view import CameraView
from ipnet_ros.outputs.drawing import colour_depth
from ipnet_ros.outputs.style import OBJECT_COLOUR, hand_colour, hand_name
from ipnet_ros.outputs.viewer.snapshot import Snapshot
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.segmentation import sample_points

if TYPE_CHECKING:
    from ipnet_ros.teleop.robot import BodyMesh

WORKSPACE_COLOUR, EXCLUDED_COLOUR = (1.0, 0.9, 0.2), (1.0, 0.25, 0.25)
_FARTHEST_M = 1.6  # No hand is tracked beyond this, and walls would hide the rest.
_POINT_M = 0.0025
_ON_SKIN_M = 0.009
_AXES_M = 0.012
_AXES_SCALES = np.array([4.0, *[1.0] * (JOINT_COUNT - 1), 3.0])  # The wrist and grasp are larger.
_LABEL_OFFSET = np.array([-0.08, 0.0, 0.0])  # in the wrist frame


class Scene:
    """What the tracker reports hangs under `/world`, and the robot under `/robot`."""

    def __init__(self, scene: viser.SceneApi) -> None:
        self._scene = scene
        self._nodes: dict[str, Any] = {}
        self._drawn: set[str] = set()
        self._bodies: dict[str, viser.FrameHandle] = {}
        self._world = scene.add_frame("/world", show_axes=False)

    def place_world(self, scene_from_world: np.ndarray) -> None:
        self._world.wxyz, self._world.position = _placed(scene_from_world).values()

    def add_boxes(self, name: str, bounds: Sequence[float], colour: Sequence[float]) -> None:
        """Outlines boxes of six numbers each: the least x, y and z, and then the greatest."""
        for number, (low, high) in enumerate(np.reshape(bounds, (-1, 2, 3))):
            box = Box(rigid_transform(np.eye(3), (low + high) / 2), high - low)
            self._outline(colour)(f"/world/{name}_{number}", points=box.corners[BOX_EDGES])

    def add_robot(self, meshes: Iterable["BodyMesh"]) -> None:
        for number, mesh in enumerate(meshes):
            if mesh.body not in self._bodies:
                name = f"/robot/{len(self._bodies)}"
                self._bodies[mesh.body] = self._scene.add_frame(name, show_axes=False)
            *colour, opacity = mesh.colour
            self._scene.add_mesh_simple(
                f"{self._bodies[mesh.body].name}/{number}",
                mesh.vertices,
                mesh.faces,
                color=_bytes(colour),
                opacity=opacity if opacity < 1 else None,
                flat_shading=True,
                cast_shadow=False,
                receive_shadow=False,
            )

    def draw(self, snapshot: Snapshot) -> None:
        """Shows this snapshot, and hides whatever only earlier ones had."""
        self._drawn = set()
        for body, frame in self._bodies.items():
            frame.wxyz, frame.position = _placed(snapshot.body_poses[body]).values()
        for number, view in enumerate(snapshot.views.values()):
            if not view.placement.fault:
                self._draw_depth(f"/world/depth_{number}", view)
        if view_of_hands := snapshot.newest:
            for number, hand in enumerate(view_of_hands.hands):
                self._draw_hand(f"/world/hand_{number}", hand)
            self._draw_held(view_of_hands)
        for name in self._nodes.keys() - self._drawn:
            self._nodes[name].visible = False

    def _draw_depth(self, name: str, view: CameraView) -> None:
        points, colours = _coloured_points(view.image, view.hands_ahead)
        if len(points):
            pose = view.placement.world_from_camera
            add = partial(self._scene.add_point_cloud, point_size=_POINT_M, point_shading="flat")
            placed = _placed(np.eye(4) if pose is None else pose)
            self._put(add, name, points=points, colors=colours, **placed)

    def _draw_hand(self, name: str, hand: Hand) -> None:
        self._put_mesh(f"{name}_mesh", *hand.mesh, hand_colour(hand))
        rotations = np.concatenate([hand.rotations, hand.grasp_pose[None, :3, :3]])
        add_axes = partial(
            self._scene.add_batched_axes,
            batched_scales=_AXES_SCALES,
            axes_length=_AXES_M,
            axes_radius=_AXES_M / 25,
        )
        self._put(
            add_axes,
            f"{name}_frames",
            batched_wxyzs=np.roll(quaternions(rotations), 1, axis=1),
            batched_positions=np.vstack([hand.joints, hand.grasp_pose[:3, 3]]),
        )
        position = hand.state.to_camera(_LABEL_OFFSET)
        add_label = partial(self._scene.add_label, anchor="top-center")
        self._put(add_label, f"{name}_label", text=hand_name(hand), position=position)

    def _draw_held(self, view: CameraView) -> None:
        for number, box in enumerate(view.held_boxes().values()):
            edges = box.corners[BOX_EDGES]
            self._put(self._outline(OBJECT_COLOUR), f"/world/held_{number}", points=edges)
        for held in view.objects:
            self._put_mesh(f"/world/object_{held.name}", *held.mesh, OBJECT_COLOUR)

    def _outline(self, colour: Sequence[float]) -> Callable[..., Any]:
        add = self._scene.add_line_segments
        return partial(add, colors=_bytes(colour), thickness=2, thickness_units="screen")

    def _put_mesh(
        self, name: str, vertices: np.ndarray, faces: np.ndarray, colour: Sequence[float]
    ) -> None:
        add = partial(self._scene.add_mesh_simple, cast_shadow=False, receive_shadow=False)
        self._put(add, name, vertices=vertices, faces=faces, color=_bytes(colour))

    def _put(self, add: Callable[..., Any], name: str, **properties: Any) -> None:
        """Makes a node with `add` the first time, and afterwards sends only what has changed."""
        self._drawn.add(name)
        if name not in self._nodes:
            self._nodes[name] = add(name, **properties)
            return
        for key, value in (properties | {"visible": True}).items():
            setattr(self._nodes[name], key, value)


def _coloured_points(image: DepthFrame, hands: Sequence[Hand]) -> tuple[np.ndarray, np.ndarray]:
    """The measured points (N, 3) within range, and their red, green and blue as bytes.

    Those on a hand's mesh would hide it, and are left out. So a bad fit shows as points beside it.
    """
    points = sample_points(image, slice(None), slice(None)).reshape(-1, 3)
    depths = points[:, 2]
    is_shown = (depths > 0) & (depths < _FARTHEST_M)
    for hand in hands:
        skin = hand.mesh.vertices
        low, high = skin.min(axis=0) - _ON_SKIN_M, skin.max(axis=0) + _ON_SKIN_M
        near = np.flatnonzero(cv2.inRange(points[None], tuple(low), tuple(high)))
        tree = KDTree(skin, balanced_tree=False, compact_nodes=False)
        distances, _ = tree.query(points[near], distance_upper_bound=_ON_SKIN_M)
        is_shown[near[np.isfinite(distances)]] = False
    shown = np.flatnonzero(is_shown)
    colours = colour_depth(image.depth).reshape(-1, 3)
    return points.take(shown, axis=0), colours.take(shown, axis=0)[:, ::-1]


def _placed(pose: np.ndarray) -> dict[str, np.ndarray]:
    """A 4 x 4 transform, as viser takes it."""
    (quaternion,) = quaternions(pose[None, :3, :3].copy())
    return {"wxyz": np.roll(quaternion, 1), "position": pose[:3, 3]}


def _bytes(colour: Sequence[float]) -> tuple[int, int, int]:
    red, green, blue = (round(255 * part) for part in colour)
    return red, green, blue
