"""A person who moves their hands before a camera 0.6 m away."""

import math
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import OptionError
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import SIDES, Side
from ipnet_ros.hand.state import HandState
from ipnet_ros.objects.models import load_object
from ipnet_ros.simulation.hands.grasps import random_grasp
from ipnet_ros.simulation.hands.poses import ENDS, KNUCKLES, MIDDLES, SPREADS, THUMB, pinched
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
from ipnet_ros.simulation.scenes.scene import PlacedObject, Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import CYLINDER, NO_SOLIDS, moved, solid
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import make_sensor

SCRIPTS = ("wave", "gestures", "still", "sweep", "grasp", "empty", "clasp", "handover")
# These always show both hands, which are together from 2 to 3 seconds and again every 4.
_TWO_HAND_SCRIPTS = {"clasp": ("wrapping", "palms", "interlaced"), "handover": ("sharing",)}
# The "gestures" script holds each for half a second, and takes another half to reach the next.
GESTURES = ("open", "fist", "open", "pinch", "open", "point", "victory")
SWEEP_SPEED = 0.5
DEFAULT_INTRINSICS = Intrinsics(fx=600, fy=600, cx=319.5, cy=239.5, width=640, height=480)
_SEVERITY = 0.3
_WRIST = np.array([0.33, -0.17, -0.03])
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
        self._object = load_object(object_name).name
        sides = ("right", "left") if script in _TWO_HAND_SCRIPTS else sides
        self.intrinsics = intrinsics or DEFAULT_INTRINSICS
        self._seed, self._script, self._sides = seed, script, () if script == "empty" else sides
        rng = np.random.default_rng([20, seed])
        self._shape = 0.7 * rng.standard_normal(load_hand_model().shape_count)
        self._clothes = Clothes.random(rng)
        rest = load_hand_model().rest_joints(self._shape)
        self._poses = _named_poses(rest)
        can = moved(solid(CYLINDER, (0, 0, 0), (0.03, 0.03, 0.06)), turn(0, math.pi / 2))
        self._grip, self._can = random_grasp(rng, rest, can)
        surroundings = [table(rng, -0.42, [], reserved=True), room(rng, [])] if clutter else []
        idle_arms = [tucked_arm(side) for side in SIDES if side not in self._sides]
        solids = np.vstack([body(seed), *idle_arms, *surroundings])
        # Nothing may stand between the camera and the hands.
        self._solids = solids[
            (solids[:, 3] < 0.25) | (solids[:, 11] < -0.25) & (np.abs(solids[:, 10]) < 0.2)
        ]
        self._camera = SimulatedCamera(self.intrinsics, make_sensor(sensor, rng, _SEVERITY))
        if script in _TWO_HAND_SCRIPTS:
            kind = _TWO_HAND_SCRIPTS[script][seed % len(_TWO_HAND_SCRIPTS[script])]
            thing = scanned(object_name) if script == "handover" else NO_SOLIDS
            arms = (self._arm("right", 0), self._arm("left", 0))
            self._pair = meeting_for_a_camera(rng, arms, kind, thing, _VIEWPOINT)

    def object_at(self, seconds: float) -> PlacedObject | None:
        """What is handed over, in the camera frame."""
        if self._script != "handover":
            return None
        name, pose = placed(self._object, two_hands_at(self._pair, self._poses["open"], seconds)[1])
        return PlacedObject(name, _VIEWPOINT.pose_in_camera(pose))

    def frame(self, seconds: float) -> SimulatedFrame:
        """A pure function of the time."""
        arms: tuple[Arm, ...]
        if self._script in _TWO_HAND_SCRIPTS:
            arms, thing = two_hands_at(self._pair, self._poses["open"], seconds)
        else:
            arms, thing = tuple(self._arm(side, seconds) for side in self._sides), NO_SOLIDS
        rendering = self._camera.render(Scene(arms, np.vstack([self._solids, thing])), _VIEWPOINT)
        rng = np.random.default_rng([21, self._seed, abs(round(seconds * 1e6))])
        hands = tuple(_VIEWPOINT.hand_in_camera(arm.hand) for arm in arms)
        return SimulatedFrame(self._camera.capture(rendering, rng), hands)

    def _arm(self, side: Side, seconds: float) -> Arm:
        def swing(period: float) -> float:
            return math.sin(2 * math.pi * seconds / period)

        angles, held = self._poses["open"], NO_SOLIDS
        shift, roll, flexion, deviation = (0.0, 0.0, 0.0), -1.3, -0.5, 0.0
        if self._script == "wave":
            shift, deviation = (0.02 * swing(5), 0.04 * swing(2), 0.02 * swing(3)), 0.25 * swing(2)
            angles = angles + 0.2 * (1 + swing(2.6)) * (self._poses["fist"] - angles)
        elif self._script == "gestures":
            shift = (0.03 * swing(6.1), 0.03 * swing(4.3), 0.02 * swing(3.7))
            roll, flexion = (
                roll + 2.3 * math.sin(math.pi * seconds / 23) ** 6,
                flexion + 0.25 * swing(5.3),
            )
            now, after = (
                self._poses[GESTURES[(math.floor(seconds) + k) % len(GESTURES)]] for k in (0, 1)
            )
            angles = now + math.sin(math.pi * max(seconds % 1 - 0.5, 0)) ** 2 * (after - now)
        elif self._script == "sweep":
            shift = (0.0, abs(SWEEP_SPEED * seconds % 0.6 - 0.3) - 0.03, 0.0)
        elif self._script == "grasp":
            shift, roll = (0.03 * swing(5), 0.04 * swing(3), 0.03 * swing(4)), 0.3 + 0.6 * swing(6)
            angles, held, flexion = self._grip, self._can, -0.1
        wrist = _WRIST + shift
        forearm = forearm_frame(wrist, 0.35) @ turn(0, roll)
        return make_arm(
            side, wrist, forearm, (flexion, deviation), self._shape, 1.0, self._clothes
        ).posed(angles, held)


def _named_poses(rest: np.ndarray) -> dict[str, np.ndarray]:
    def pose(thumb: tuple[float, ...], curls: tuple[float, ...]) -> np.ndarray:
        degrees, curl = np.zeros(len(ANGLE_NAMES)), np.array(curls)
        degrees[THUMB], degrees[SPREADS] = thumb, (1 - curl) * (11, 0, -9, -20)
        degrees[KNUCKLES], degrees[MIDDLES], degrees[ENDS] = (
            4 + 80 * curl,
            4 + 96 * curl,
            2 + 62 * curl,
        )
        return np.radians(degrees)

    over_the_fingers = (8, 34, 8, 36, -4, 62)
    return {
        "open": pose((-5, 12, 0, 0, 0, 0), (0, 0, 0, 0)),
        "fist": pose(over_the_fingers, (1, 1, 1, 1)),
        "pinch": pinched(rest, pose((17, 31, 2, 16, -4, 20), (0.5, 0.15, 0.1, 0.1)), 1, 0.005),
        "point": pose(over_the_fingers, (0, 1, 1, 1)),
        "victory": pose((28, 36, 8, 40, 0, 45), (0, 0, 1, 1)),
    }
