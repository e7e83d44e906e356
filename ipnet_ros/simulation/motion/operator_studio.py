"""An operator's body, room and depth camera, all drawn at random. Metres and radians."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.rotations import frame_along, turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import ANGLE_NAMES, LOWER, UPPER
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import INDEX_TIP, SIDES, THUMB_TIP, Side, opposite
from ipnet_ros.hand.state import MIRROR, HandState
from ipnet_ros.simulation.hands.poses import ENDS, KNUCKLES, MIDDLES, SPREADS, THUMB, pinched
from ipnet_ros.simulation.motion.operator import Intent
from ipnet_ros.simulation.scenes.people import (
    Arm,
    Clothes,
    body,
    forearm_frame,
    make_arm,
    tucked_arm,
)
from ipnet_ros.simulation.scenes.scene import UP, Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import BODY, CYLINDER, ball, solid
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import SENSOR_KINDS, make_sensor

INTRINSICS = Intrinsics(fx=260, fy=260, cx=159.5, cy=119.5, width=320, height=240)
START = np.array([0.0, 0.0, 0.1])  # the wrist's first shift from the middle of its space

_MIDDLE = np.array([0.33, -0.16, -0.06])  # for a right wrist, from between the shoulders
# The camera's place, as seen from the hand. An azimuth of 0 is straight ahead of the operator.
_DISTANCES_M = (0.5, 0.8)
_AZIMUTHS, _ELEVATIONS = np.radians([(-40, 40), (-20, 25)])
_FLEXIONS, _DEVIATIONS = (-1.2, 1.1), (-0.6, 0.4)  # that a wrist allows
# No hand is still: it sways by sines of these frequencies in Hz, and amplitudes in metres.
_SWAY_HZ, _SWAY_M = np.array([0.3, 0.9, 8.0]), np.array([0.0015, 0.0006, 0.0002])
_SWAY_RAD_PER_M = 8.0
# Opening and closing the hand also bends the wrist, and so moves it.
_CLOSING_SHIFT_M, _CLOSING_TURN_RAD = 0.004, 0.04
_SCREEN_RADIUS_M, _SCREEN_DISTANCE_M = 0.035, 0.12


class OperatorStudio:
    """Turns an operator's `Intent` into an arm, and the arm into a depth image."""

    def __init__(
        self,
        rng: np.random.Generator,
        side: Side | None = None,
        whole_hand: bool = False,
        intrinsics: Intrinsics = INTRINSICS,
    ) -> None:
        """With `whole_hand`, all the fingers close. Otherwise only the index finger need."""
        self._rng = rng
        self.side: Side = side or SIDES[rng.integers(len(SIDES))]
        self._shape = rng.standard_normal(load_hand_model().shape_count)
        self._clothes = Clothes.random(rng)
        self._swivel = rng.uniform(0.2, 0.6)
        self._open, self._closed = _finger_poses(rng, self._shape, whole_hand)
        # The fingers point up and forwards, and the palm faces away from the operator.
        fingers = rng.normal((0.55, 0.15, 0.8), 0.08)
        self._attitude = frame_along(fingers, rng.normal((-0.8, -0.2, 0.5), 0.1))
        self._sway_phases = rng.uniform(0, 2 * np.pi, (2, 3, len(_SWAY_HZ)))
        self._closing_motion = rng.normal(0, [[_CLOSING_SHIFT_M], [_CLOSING_TURN_RAD]], (2, 3))

        self.viewpoint = _random_viewpoint(rng, MIRROR[self.side] * _MIDDLE + (0.05, 0, 0.06))
        self.sensor = str(rng.choice([kind for kind in SENSOR_KINDS if kind != "ideal"]))
        self._camera = SimulatedCamera(intrinsics, make_sensor(self.sensor, rng))
        wall = solid(CYLINDER, (-rng.uniform(0.5, 1.5) - 9, 0, 0), (9, 9, 3), BODY)
        person = body(int(rng.integers(2**31)))
        self._solids = np.vstack([person, tucked_arm(opposite(self.side)), wall])

    def arm(self, intent: Intent, seconds: float) -> Arm:
        """The arm that does what the operator intends, `seconds` from the start."""
        sway = np.sin(2 * np.pi * _SWAY_HZ * seconds + self._sway_phases) @ _SWAY_M
        unintended = sway * [[1.0], [_SWAY_RAD_PER_M]] + intent.closure * self._closing_motion
        # A left arm is a mirrored right one, and a mirror reverses turns.
        mirror = MIRROR[self.side]
        wrist = _MIDDLE + mirror * intent.shift + unintended[0]
        turning = mirror.prod() * mirror * intent.turn + unintended[1]
        attitude = Rotation.from_rotvec(turning).as_matrix() @ self._attitude

        forearm = forearm_frame(wrist, self._swivel)
        _, flexion, deviation = Rotation.from_matrix(forearm.T @ attitude).as_euler("XYZ")
        bend = (np.clip(flexion, *_FLEXIONS), np.clip(deviation, *_DEVIATIONS))
        # Where the wrist can bend no farther, the elbow gives way.
        forearm = attitude @ (turn(1, bend[0]) @ turn(2, bend[1])).T
        arm = make_arm(self.side, wrist, forearm, bend, self._shape, 1.0, self._clothes)
        return arm.posed(self._open + intent.closure * (self._closed - self._open))

    def depth(self, arm: Arm, hides_fingertips: bool = False) -> np.ndarray:
        """The camera's image, in uint16 millimetres. A ball can hide the pinching fingertips."""
        solids = self._solids
        if hides_fingertips:
            tips = arm.hand.joints[[THUMB_TIP, INDEX_TIP]].mean(axis=0)
            centre = tips + _SCREEN_DISTANCE_M * unit(self.viewpoint.position - tips)
            solids = np.vstack([solids, ball(centre, _SCREEN_RADIUS_M, BODY)])
        rendering = self._camera.render(Scene((arm,), solids), self.viewpoint)
        return self._camera.capture(rendering, self._rng)

    def true_hand(self, arm: Arm) -> HandState:
        """The hand in the camera's frame."""
        return self.viewpoint.hand_in_camera(arm.hand)


def _random_viewpoint(rng: np.random.Generator, target: np.ndarray) -> Viewpoint:
    direction = turn(2, rng.uniform(*_AZIMUTHS)) @ turn(1, -rng.uniform(*_ELEVATIONS))[:, 0]
    position = target + rng.uniform(*_DISTANCES_M) * direction
    return Viewpoint.looking_at(target, position, UP + rng.normal(0, 0.1, 3))


def _finger_poses(
    rng: np.random.Generator, shape: np.ndarray, whole_hand: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The joint angles of one person's open hand, and of their pinch."""

    def pose(thumb_degrees: tuple[float, ...], curls: np.ndarray) -> np.ndarray:
        degrees = rng.normal(0, 3, len(ANGLE_NAMES))
        degrees[THUMB] += thumb_degrees
        degrees[SPREADS] += (1 - curls) * (8, 0, -6, -14)
        degrees[KNUCKLES] += 50 * curls
        degrees[MIDDLES] += 45 * curls
        degrees[ENDS] += 22 * curls
        return np.clip(np.radians(degrees), LOWER, UPPER)

    opened = pose((0, 40, 0, 0, 0, 0), np.full(4, rng.uniform(0.05, 0.2)))
    others = 1.0 if whole_hand else math.sqrt(rng.uniform(0.02, 1.0))
    closed = pose((17, 36, 2, 16, -4, 15), np.array([1.0, others, others, others]))
    return opened, pinched(load_hand_model().rest_joints(shape), closed, 1, 0.008)
