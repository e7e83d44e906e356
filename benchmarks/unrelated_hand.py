"""Tracks a hand mesh that has nothing to do with ours, beside ours in the same poses, views and sensors.

The mesh is the MIT-licensed right.glb in dist/profiles/generic-hand of the npm package @webxr-input-profiles/assets.
Its truth is its own skeleton, whose joint centres are not MANO's, so part of its error is a matter of definition.
"""

import json
import math
import struct
from dataclasses import replace
from pathlib import Path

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
COMPONENTS = {5121: "u1", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4, "MAT4": 16}


class WebXRHand:
    def __init__(self, path: Path) -> None:
        content = path.read_bytes()
        (length,) = struct.unpack_from("<I", content, 12)
        model, binary = json.loads(content[20 : 20 + length]), content[28 + length :]

        def read(index: int) -> np.ndarray:
            accessor = model["accessors"][index]
            start = model["bufferViews"][accessor["bufferView"]].get(
                "byteOffset", 0
            ) + accessor.get("byteOffset", 0)
            shape = accessor["count"], WIDTHS[accessor["type"]]
            return np.ndarray(shape, COMPONENTS[accessor["componentType"]], binary, start)

        skin, mesh = model["skins"][0], model["meshes"][0]["primitives"][0]
        names = [model["nodes"][node]["name"] for node in skin["joints"]]
        centres = np.linalg.inv(read(skin["inverseBindMatrices"]).reshape(-1, 4, 4))[:, 3, :3]
        self.joints = centres[[names.index(name) for name in WEBXR_NAMES]].astype(float)
        self.vertices, self.weights = (
            read(mesh["attributes"][name]) for name in ("POSITION", "WEIGHTS_0")
        )
        # The fingers' metacarpals move with the wrist.
        ours = np.array([WEBXR_NAMES.index(name) if name in WEBXR_NAMES else 0 for name in names])
        self.bones = ours[read(mesh["attributes"]["JOINTS_0"])]
        self.faces = read(mesh["indices"]).reshape(-1, 3).astype(int)
        self.bound = fit_hand(self.joints, "right")

    def posed_like(self, hand: HandState) -> tuple[np.ndarray, np.ndarray]:
        """Joints and vertices, with each bone turned as ours is."""
        turns = hand.rotations @ self.bound.rotations.transpose(0, 2, 1)
        joints = np.tile(hand.position, (len(self.joints), 1))
        for parent, child in BONES:
            joints[child] = joints[parent] + turns[parent] @ (
                self.joints[child] - self.joints[parent]
            )
        local = self.vertices[:, None] - self.joints[self.bones]
        carried = np.einsum("vkij,vkj->vki", turns[self.bones], local) + joints[self.bones]
        return joints, (carried * self.weights[..., None]).sum(axis=1)


def main(glb: Path, scenes: int = 200, as_json: AsJson = False) -> None:
    other, tracker = WebXRHand(glb), HandTracker(device="cpu")
    lens = Intrinsics(500, 500, 200, 200, 400, 400)
    rest = load_hand_model().rest_joints(other.bound.shape)
    errors: dict[str, list[np.ndarray]] = {"ours": [], "unrelated": []}
    for number in range(scenes):
        rng = np.random.default_rng([40, number])
        camera = SimulatedCamera(lens, make_sensor(SENSORS[number % len(SENSORS)], rng))
        hand = replace(other.bound, rotation=random_rotation(rng), angles=random_pose(rng, rest))
        hand = replace(
            hand, position=hand.position - hand.joints.mean(axis=0) + (0, 0, rng.uniform(0.3, 1.2))
        )
        forearm = rod(
            hand.position, hand.position - 0.25 * hand.rotation[:, 0], 0.024, 0.04, FOREARM
        )
        meshes = (hand.joints, hand.vertices, hand.faces), (*other.posed_like(hand), other.faces)
        for name, (joints, vertices, faces) in zip(errors, meshes, strict=True):
            rendering = camera.render(Scene((), forearm), Viewpoint(np.zeros(3), np.eye(3)))
            draw_mesh(rendering.depth, rendering.labels, lens.lens, vertices, faces, FIRST_HAND)
            tracker.reset()
            hands = [
                tracker.track(camera.capture(rendering, rng), lens, n / FPS)
                for n in range(FRAMES_PER_CASE)
            ][-1]
            if (
                hands
                and math.dist(hands[0].joints.mean(axis=0), joints.mean(axis=0)) < MATCH_RADIUS_M
            ):
                errors[name].append(1000 * np.linalg.norm(hands[0].joints - joints, axis=1))
    rows = {
        name: {
            "found": len(mm) / scenes,
            "error_mm": np.mean(mm),
            "tips_mm": np.array(mm)[:, TIPS].mean(),
        }
        for name, mm in errors.items()
    }
    print_figures(rows, as_json)


if __name__ == "__main__":
    typer.run(main)
