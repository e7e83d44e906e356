"""A person who moves their hands before a camera 0.6 m away."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import OptionError
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.hand.measures import grasp_pose
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import SIDES, Side
from ipnet_ros.hand.state import HandState
from ipnet_ros.objects.models import load_object
from ipnet_ros.simulation.hands.grasps import random_grasp
from ipnet_ros.simulation.motion import pick_and_place
from ipnet_ros.simulation.motion.scripts import ONE_HAND_SCRIPTS, Posture, named_poses
from ipnet_ros.simulation.motion.two_hands import meeting_for_a_camera, two_hands_at
from ipnet_ros.simulation.scenes.furniture import room, table
from ipnet_ros.simulation.scenes.objects import placed, scanned
from ipnet_ros.simulation.scenes.people import (
    Arm,
    Clothes,
    body,
    forearm_frame,
    make_arm,
    tucked_arm,
)
from ipnet_ros.simulation.scenes.scene import PlacedObject, Rendering, Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import (
    CYLINDER,
    NO_SOLIDS,
    ROBOT,
    maps_of,
    moved,
    rod,
    solid,
)
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import make_sensor
from ipnet_ros.simulation.shading import shaded

# These always show both hands, which are together from 2 to 3 seconds and again every 4. The seed
# chooses one of the ways in which they meet.
_TWO_HAND_SCRIPTS = {"clasp": ("wrapping", "palms", "interlaced"), "handover": ("sharing",)}
PICK_AND_PLACE = "pick_and_place"
SCRIPTS = (*ONE_HAND_SCRIPTS, "empty", *_TWO_HAND_SCRIPTS, PICK_AND_PLACE)
DEFAULT_INTRINSICS = Intrinsics(fx=600, fy=600, cx=319.5, cy=239.5, width=640, height=480)

SEVERITY = 0.3  # of the sensor's faults

_WRIST = np.array([0.33, -0.17, -0.03])
_ELBOW_SWIVEL = 0.35
_TABLE_HEIGHT = -0.42
_TOOL_REACH = np.array([0.12, 0.1, 0.0])  # from a robot's tool tip to its flange
_VIEWPOINT = Viewpoint.looking_at(np.array([0.38, 0.0, 0.04]), np.array([0.98, 0.0, 0.08]))


class SimulatedFrame(NamedTuple):
    depth: np.ndarray  # uint16 millimetres
    hands: tuple[HandState, ...]  # the truth, in the camera frame


class Sequence:
    """The same seed gives the same person, room and sensor under every script."""

    def __init__(
        self,
        seed: int = 0,
        script: str = "wave",
        sides: tuple[Side, ...] = ("right",),
        sensor: str = "active_stereo",
        intrinsics: Intrinsics | None = None,
        clutter: bool = True,
        object_name: str = "mustard_bottle",
    ) -> None:
        if script not in SCRIPTS:
            raise OptionError(f"script {script!r} is not one of {', '.join(SCRIPTS)}")
        if not set(sides) <= set(SIDES) or len(set(sides)) != len(sides):
            raise OptionError(f"sides must be left, right or one of each, not {sides}")
        if seed < 0:
            raise OptionError(f"the seed must be 0 or more, not {seed}")
        if script in _TWO_HAND_SCRIPTS:
            sides = ("right", "left")
        self.intrinsics = intrinsics or DEFAULT_INTRINSICS
        self.seed = seed
        self.script = script
        self._sides = () if script == "empty" else sides
        self._object = load_object(object_name).name

        rng = np.random.default_rng([20, seed])
        self._shape = 0.7 * rng.standard_normal(load_hand_model().shape_count)
        self._clothes = Clothes.random(rng)
        rest = load_hand_model().rest_joints(self._shape)
        self._poses = named_poses(rest)
        can = moved(solid(CYLINDER, (0, 0, 0), (0.03, 0.03, 0.06)), turn(0, math.pi / 2))
        self._poses["grip"], can = random_grasp(rng, rest, can)
        self._held = can if script == "grasp" else NO_SOLIDS
        self._solids = self._surroundings(rng, clutter)
        self._camera = SimulatedCamera(self.intrinsics, make_sensor(sensor, rng, SEVERITY))
        self.viewpoint = _VIEWPOINT
        self.task: pick_and_place.PickAndPlace | None = None
        if script == PICK_AND_PLACE and sides:
            self.task = pick_and_place.PickAndPlace(rng, self._shape, self._clothes)
            self.viewpoint = pick_and_place.random_viewpoint(rng, sides)
            self._solids = np.vstack([self._person(), pick_and_place.work_table(rng, clutter)])
        # Depth and colour of one instant share a rendering.
        self._view_at = lru_cache(maxsize=1)(self._render)
        if kinds := _TWO_HAND_SCRIPTS.get(script):
            thing = scanned(object_name) if script == "handover" else NO_SOLIDS
            at_rest = Posture(self._poses["open"])
            arms = (self._arm("right", at_rest), self._arm("left", at_rest))
            self._pair = meeting_for_a_camera(
                rng, arms, kinds[seed % len(kinds)], thing, _VIEWPOINT
            )

    def scene_at(self, seconds: float) -> Scene:
        """The scene in the world frame, for any camera to render."""
        if self.script in _TWO_HAND_SCRIPTS:
            pair, thing = two_hands_at(self._pair, self._poses["open"], seconds)
            return Scene(pair, np.vstack([self._solids, thing]))
        if not self._sides:
            return Scene((), self._solids)
        if self.task:
            arms = tuple(self.task.arm(side, seconds) for side in self._sides)
            blocks = (self.task.block(side, seconds) for side in self._sides)
            return Scene(arms, np.vstack([self._solids, *blocks]))
        posture = ONE_HAND_SCRIPTS[self.script](self._poses, seconds)
        arms = tuple(self._arm(side, posture) for side in self._sides)
        if self.script == "pinches":
            tip = grasp_pose(arms[0].hand)[:3, 3]
            tool = rod(tip, tip + _TOOL_REACH, 0.003, 0.008, ROBOT)
            return Scene(arms, np.vstack([self._solids, tool]))
        return Scene(arms, self._solids)

    def frame(self, seconds: float) -> SimulatedFrame:
        """What the sequence's own camera sees. It is a pure function of the time."""
        scene, rendering = self._view_at(seconds)
        rng = np.random.default_rng([21, self.seed, abs(round(seconds * 1e6))])
        hands = tuple(self.viewpoint.hand_in_camera(arm.hand) for arm in scene.arms)
        return SimulatedFrame(self._camera.capture(rendering, rng), hands)

    def rendering_at(self, seconds: float) -> Rendering:
        """The clean depth and each pixel's label, before any distortion of the lens."""
        return self._view_at(seconds)[1]

    def colour_at(self, seconds: float) -> np.ndarray:
        """That rendering in plain colours: RGB (H, W, 3) uint8."""
        return shaded(self.rendering_at(seconds), self.intrinsics.fx)

    def objects_at(self, seconds: float) -> list[PlacedObject]:
        """What is handed over, or the block of each hand that moves one, in the camera frame."""
        things = []
        if self.task:
            things = [("block", self.task.block_pose(side, seconds)) for side in self._sides]
        elif self.script == "handover":
            _, thing = two_hands_at(self._pair, self._poses["open"], seconds)
            things = [placed(self._object, thing)]
        return [PlacedObject(name, self.viewpoint.pose_in_camera(pose)) for name, pose in things]

    def object_at(self, seconds: float) -> PlacedObject | None:
        """The first of `objects_at`, if there is any."""
        return next(iter(self.objects_at(seconds)), None)

    def _render(self, seconds: float) -> tuple[Scene, Rendering]:
        scene = self.scene_at(seconds)
        return scene, self._camera.render(scene, self.viewpoint)

    def _person(self) -> np.ndarray:
        """The solids of the body, and of each arm that takes no part."""
        idle_arms = (tucked_arm(side) for side in SIDES if side not in self._sides)
        return np.vstack([body(self.seed), *idle_arms])

    def _surroundings(self, rng: np.random.Generator, clutter: bool) -> np.ndarray:
        """The body and the room, without whatever would stand between the camera and the hands."""
        parts = [self._person()]
        if clutter:
            parts += [table(rng, _TABLE_HEIGHT, [], reserved=True), room(rng, [])]
        solids = np.vstack(parts)
        maps = maps_of(solids)
        x, _, z = maps[:, :, 3].T
        half_heights = np.abs(maps[:, 2, 2])
        is_behind_the_hands = x < 0.25
        is_low = (z < -0.25) & (half_heights < 0.2)
        return solids[is_behind_the_hands | is_low]

    def _arm(self, side: Side, posture: Posture) -> Arm:
        wrist = _WRIST + posture.shift
        forearm = forearm_frame(wrist, _ELBOW_SWIVEL) @ turn(0, posture.roll)
        bend = (posture.flexion, posture.deviation)
        arm = make_arm(side, wrist, forearm, bend, self._shape, 1.0, self._clothes)
        return arm.posed(posture.angles, self._held)
