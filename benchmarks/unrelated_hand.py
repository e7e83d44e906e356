"""Compares tracking errors on our hand mesh and an unrelated one, in the same poses and views.

The other is the MIT-licensed dist/profiles/generic-hand/right.glb of the npm package
@webxr-input-profiles/assets. Its truth is its own skeleton, whose joint centres are not MANO's, so
part of its error is a matter of definition.
"""

import json
import math
import struct
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer

from ipnet_ros import HandTracker, Intrinsics
from ipnet_ros.cli.options import AsJson, print_figures
from ipnet_ros.evaluation.scoring import FPS, MATCH_RADIUS_M
from ipnet_ros.evaluation.suite import FRAMES_PER_CASE, SENSORS
from ipnet_ros.geometry.rotations import random_rotation
from ipnet_ros.hand.fit import fit_hand
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import BONES, TIPS
from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.hands.poses import random_pose
from ipnet_ros.simulation.scenes.raster import draw_mesh
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import FIRST_HAND, FOREARM, rod
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import make_sensor

FINGER_BONES = ("phalanx-proximal", "phalanx-intermediate", "phalanx-distal", "tip")
WEBXR_NAMES = (
    "wrist",
    *(f"thumb-{bone}" for bone in ("metacarpal", "phalanx-proximal", "phalanx-distal", "tip")),
    *(
        f"{finger}-finger-{bone}"
        for finger in ("index", "middle", "ring", "pinky")
        for bone in FINGER_BONES
    ),
)
# glTF's codes for the types of its arrays, and the sizes of a binary file's headers.
COMPONENTS = {5121: "u1", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}
FILE_HEADER_BYTES = 12
CHUNK_HEADER_BYTES = 8

INTRINSICS = Intrinsics(500, 500, 200, 200, 400, 400)


class Mesh(NamedTuple):
    joints: np.ndarray  # (21, 3)
    vertices: np.ndarray
    faces: np.ndarray


class WebXRHand:
    """A skinned hand from a binary glTF file, with its bones mapped to our 21 joints."""

    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        (json_length,) = struct.unpack_from("<I", content, FILE_HEADER_BYTES)
        json_start = FILE_HEADER_BYTES + CHUNK_HEADER_BYTES
        json_end = json_start + json_length
        model = json.loads(content[json_start:json_end])
        binary = content[json_end + CHUNK_HEADER_BYTES :]

        def read(index: int) -> np.ndarray:
            accessor = model["accessors"][index]
            view = model["bufferViews"][accessor["bufferView"]]
            start = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
            shape = accessor["count"], WIDTHS[accessor["type"]]
            return np.ndarray(shape, COMPONENTS[accessor["componentType"]], binary, start)

        skin = model["skins"][0]
        mesh = model["meshes"][0]["primitives"][0]
        names = [model["nodes"][node]["name"] for node in skin["joints"]]
        bind_poses = np.linalg.inv(read(skin["inverseBindMatrices"]).reshape(-1, 4, 4))
        centres = bind_poses[:, 3, :3]  # glTF stores matrices by column.
        self.joints = centres[[names.index(name) for name in WEBXR_NAMES]].astype(float)
        self.vertices = read(mesh["attributes"]["POSITION"])
        self.weights = read(mesh["attributes"]["WEIGHTS_0"])
        # The fingers' metacarpals, which we lack, move with the wrist.
        ours = np.array([WEBXR_NAMES.index(name) if name in WEBXR_NAMES else 0 for name in names])
        self.bones = ours[read(mesh["attributes"]["JOINTS_0"])]
        self.faces = read(mesh["indices"]).reshape(-1, 3).astype(int)
        self.bind_pose = fit_hand(self.joints, "right")  # our model, fitted to this hand

    def posed_like(self, hand: HandState) -> Mesh:
        """Returns the mesh with each bone turned from the bind pose as that of `hand` is."""
        turns = hand.rotations @ self.bind_pose.rotations.transpose(0, 2, 1)
        joints = np.tile(hand.position, (len(self.joints), 1))
        for parent, child in BONES:
            bone = self.joints[child] - self.joints[parent]
            joints[child] = joints[parent] + turns[parent] @ bone
        from_joints = self.vertices[:, None] - self.joints[self.bones]
        by_bone = np.einsum("vkij,vkj->vki", turns[self.bones], from_joints) + joints[self.bones]
        vertices = (by_bone * self.weights[..., None]).sum(axis=1)
        return Mesh(joints, vertices, self.faces)


def random_hand(rng: np.random.Generator, template: HandState) -> HandState:
    """Returns a hand of the template's shape in a random pose, 0.3 to 1.2 m from the camera."""
    rest = load_hand_model().rest_joints(template.shape)
    hand = replace(template, rotation=random_rotation(rng), angles=random_pose(rng, rest))
    centre = (0, 0, rng.uniform(0.3, 1.2))
    return replace(hand, position=hand.position - hand.joints.mean(axis=0) + centre)


def tracking_errors_mm(
    rng: np.random.Generator,
    tracker: HandTracker,
    camera: SimulatedCamera,
    mesh: Mesh,
    forearm: np.ndarray,
) -> np.ndarray | None:
    """Returns the joint errors (21,) after a few frames of the mesh, or None if it is not found."""
    rendering = camera.render(Scene((), forearm), Viewpoint(np.zeros(3), np.eye(3)))
    lens = INTRINSICS.lens
    draw_mesh(rendering.depth, rendering.labels, lens, mesh.vertices, mesh.faces, FIRST_HAND)
    tracker.reset()
    for number in range(FRAMES_PER_CASE):
        hands = tracker.track(camera.capture(rendering, rng), INTRINSICS, number / FPS)
    if not hands:
        return None
    joints = hands[0].joints
    if math.dist(joints.mean(axis=0), mesh.joints.mean(axis=0)) >= MATCH_RADIUS_M:
        return None
    return 1000 * np.linalg.norm(joints - mesh.joints, axis=1)


def main(glb: Path, scenes: int = 200, as_json: AsJson = False) -> None:
    unrelated = WebXRHand(glb)
    tracker = HandTracker(device="cpu")
    errors: dict[str, list[np.ndarray]] = {"ours": [], "unrelated": []}
    for number in range(scenes):
        rng = np.random.default_rng([40, number])
        camera = SimulatedCamera(INTRINSICS, make_sensor(SENSORS[number % len(SENSORS)], rng))
        hand = random_hand(rng, unrelated.bind_pose)
        elbow = hand.position - 0.25 * hand.rotation[:, 0]
        forearm = rod(hand.position, elbow, 0.024, 0.04, FOREARM)
        meshes = {
            "ours": Mesh(hand.joints, hand.vertices, hand.faces),
            "unrelated": unrelated.posed_like(hand),
        }
        for name, mesh in meshes.items():
            joint_errors = tracking_errors_mm(rng, tracker, camera, mesh, forearm)
            if joint_errors is not None:
                errors[name].append(joint_errors)
    rows = {
        name: {
            "found": len(found) / scenes,
            "error_mm": np.mean(found),
            "tips_mm": np.array(found)[:, TIPS].mean(),
        }
        for name, found in errors.items()
    }
    print_figures(rows, as_json)


if __name__ == "__main__":
    typer.run(main)
