"""Random finger poses: at rest, gestures, fists, pinches, and everything between.

A pose is the hand model's joint angles in radians, in the order of `ANGLE_NAMES`. `rest` is always
the flat hand's joints (21, 3). Offsets are in metres, in the wrist frame. Arrays of four run from
the index finger to the little finger.
"""

import numpy as np

from ipnet_ros.hand.angles import ANGLE_INDEX, ANGLE_NAMES, LOWER, UPPER
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import FINGERS, JOINT_NAMES, TIPS
from ipnet_ros.simulation.hands.contact import bring_thumb, untangle


def _angles_named(name: str) -> np.ndarray:
    return np.array([ANGLE_INDEX[f"{finger}_{name}"] for finger in FINGERS[1:]])


def _joints_named(name: str) -> list[int]:
    return [JOINT_NAMES.index(f"{finger}_{name}") for finger in FINGERS[1:]]


# Indices into a pose.
KNUCKLES = _angles_named("mcp_flexion")
SPREADS = _angles_named("mcp_abduction")
TWISTS = _angles_named("mcp_twist")
MIDDLES = _angles_named("pip_flexion")
ENDS = _angles_named("dip_flexion")
THUMB = np.array([index for index, name in enumerate(ANGLE_NAMES) if name.startswith("thumb")])
_THUMB_BUT_TWIST = THUMB[ANGLE_INDEX["thumb_cmc_twist"] != THUMB]

# Indices into the joints.
MCP_JOINTS = _joints_named("mcp")
PIP_JOINTS = _joints_named("pip")
DIP_JOINTS = _joints_named("dip")
TIP_JOINTS = _joints_named("tip")
INDEX, MIDDLE, RING, LITTLE = range(4)

ACROSS = np.array([-1.0, -0.33, 0.33, 1.0])  # each finger's place across the hand
_FAN_DEGREES = np.array([16.0, 2.0, -12.0, -28.0])  # the abductions of a spread hand
_THUMB_OUT_DEGREES = np.array([-6, 14, 0, -2, 0, -4])
_THUMB_IN_DEGREES = np.array([22, 26, 0, 30, 0, 40])
# Which fingers are shut in a gesture. The common gestures appear more than once.
_GESTURES = (
    "0000 0000 1111 1111 1111 0111 0111 0011 0011 0001 1000 1110 1110 0110 1011 0100 0010 1100"
)
_SHUT = np.array([[digit == "1" for digit in gesture] for gesture in _GESTURES.split()])
_PINCHING_FINGERS = (INDEX,) * 5 + (MIDDLE, MIDDLE, RING, LITTLE)
_FINGER_TO_THUMB = np.array([-0.8, 0.3, -0.5])  # the direction of a pinch's gap


def random_pose(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    """A pose of any family, or sometimes one on its way to another."""
    angles = _pose_of_any_family(rng, rest)
    if rng.random() < 0.15:
        share = rng.uniform(0, 0.5)
        angles += share * (_pose_of_any_family(rng, rest) - angles)
    return untangled(rng, rest, angles)


def showy_pose(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    """A gesture made for a camera: the fingers that are out are stretched back and spread wide."""
    shut = _SHUT[rng.integers(len(_SHUT))] & (rng.random() < 0.6)
    knuckles = np.where(shut, rng.uniform(55, 90), rng.normal(-6, 11)) + rng.normal(0, 6, 4)
    middles = np.where(shut, rng.uniform(80, 105), rng.normal(3, 7)) + rng.normal(0, 4, 4)
    angles = finger_pose(rng, knuckles, middles, fan=rng.uniform(0.8, 1.7))
    if shut.any() and rng.random() < 0.5:
        held_down = DIP_JOINTS[rng.choice(np.flatnonzero(shut))]
        angles = thumb_to(rest, angles, held_down, rng.normal((0.006, 0, -0.018), 0.005))
    else:
        angles[THUMB] = np.radians(rng.normal((-20, 8, 0, -12, 0, -10), (8, 16, 14, 12, 12, 14)))
    return untangled(rng, rest, angles)


def finger_pose(
    rng: np.random.Generator, knuckles: np.ndarray, middles: np.ndarray, fan: float
) -> np.ndarray:
    """A pose with these flexions (4,) in degrees, the other angles to suit, and a random thumb.

    `fan` is 0 for fingers side by side, and 1 for a spread hand.
    """
    end_noise, spread_noise, twist_noise = rng.standard_normal((3, 4))
    degrees = np.zeros(len(ANGLE_NAMES))
    degrees[KNUCKLES] = knuckles
    degrees[MIDDLES] = middles
    degrees[ENDS] = middles * rng.uniform(0.3, 0.8) + 6 * end_noise
    spreads = fan * _FAN_DEGREES + (1.5 + 4 * abs(fan)) * spread_noise + rng.normal(0, 4)
    freedom = np.clip(1.1 - knuckles / 90, 0.15, 1)  # A bent knuckle can hardly spread.
    degrees[SPREADS] = spreads * freedom
    degrees[TWISTS] = 4 * twist_noise
    degrees[ANGLE_INDEX["palm_arch"]] = rng.normal(knuckles[RING:].mean() / 15, 3)
    angles = np.radians(degrees)
    angles[THUMB] = _thumb_angles(rng.beta(1.8, 2.2, len(THUMB)))
    return np.clip(angles, LOWER, UPPER)


def thumb_to(rest: np.ndarray, angles: np.ndarray, joint: int, offset: np.ndarray) -> np.ndarray:
    """The pose with the thumb moved until its tip is at `offset` from a joint."""
    return bring_thumb(load_hand_model().rig, rest, angles, int(joint), offset, _THUMB_BUT_TWIST)


def pinched(rest: np.ndarray, angles: np.ndarray, finger: int, gap: float) -> np.ndarray:
    """The pose with the tips of the thumb and a finger (1 is the index) brought `gap` apart."""
    movable = np.append(_THUMB_BUT_TWIST, (KNUCKLES[finger - 1], MIDDLES[finger - 1]))
    offset = gap * _FINGER_TO_THUMB
    return bring_thumb(load_hand_model().rig, rest, angles, TIPS[finger], offset, movable)


def untangled(rng: np.random.Generator, rest: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """A nearby pose within the joints' limits, in which the fingers do not overlap."""
    nudges = rng.normal(0, 0.09, (30, len(angles)))
    return untangle(load_hand_model().rig, rest, np.clip(angles, LOWER, UPPER), nudges)


def _pose_of_any_family(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    families = (_common_curl,) * 5 + (_gesture,) * 5 + (_pinch,) * 2 + (_independent_fingers,)
    return families[rng.integers(len(families))](rng, rest)


def _common_curl(rng: np.random.Generator, _rest: np.ndarray) -> np.ndarray:
    """All fingers bent about equally."""
    curl = rng.beta(1.1, 1.9)
    knuckles = -8 + 85 * curl + rng.normal(0, 16) + rng.normal(3, 8) * ACROSS + rng.normal(0, 5, 4)
    middles = 95 * curl + rng.normal(0, 16) + rng.normal(2, 8) * ACROSS + rng.normal(0, 6, 4)
    angles = finger_pose(rng, knuckles, middles, _random_fan(rng))
    if rng.random() < 0.65:  # The thumb opens and closes with the fingers.
        closing = curl + rng.normal(0, 0.2)
        degrees = _THUMB_OUT_DEGREES + closing * (_THUMB_IN_DEGREES - _THUMB_OUT_DEGREES)
        angles[THUMB] = np.radians(rng.normal(degrees, (10, 14, 10, 9, 7, 14)))
    return angles


def _independent_fingers(rng: np.random.Generator, _rest: np.ndarray) -> np.ndarray:
    """Each finger on its own, but for the pull of its neighbour's tendon."""
    knuckles = rng.uniform(-20, 90, 4)
    knuckles[1:] = 0.7 * knuckles[1:] + 0.3 * knuckles[:-1]
    middles = rng.uniform(-10, 105, 4)
    return finger_pose(rng, knuckles, middles, _random_fan(rng))


def _gesture(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    """Each finger either straight or shut."""
    shut = _SHUT[rng.integers(len(_SHUT))]
    knuckles = np.where(shut, 92 - 60 * rng.random() ** 2, rng.normal(2, 10)) + rng.normal(0, 5, 4)
    middles = np.where(shut, rng.uniform(85, 108), rng.normal(2, 5)) + rng.normal(0, 4, 4)
    angles = finger_pose(rng, knuckles, middles, _random_fan(rng))
    thumb_place = rng.random()
    if thumb_place < 0.3:  # Straight out.
        angles[THUMB] = _thumb_angles(rng.normal((0.15, 0.3, 0.5, 0.25, 0.5, 0.15), 0.12))
    elif thumb_place < 0.45:  # Along the index finger.
        offset = rng.normal((-0.004, 0.02, -0.004), 0.005)
        angles = thumb_to(rest, angles, PIP_JOINTS[INDEX], offset)
    elif thumb_place < 0.85 and shut.any():  # Over one of the nearest shut fingers.
        nearest = np.flatnonzero(shut[:LITTLE])[:2]
        finger = rng.choice(nearest if len(nearest) else np.array([LITTLE]))
        angles = thumb_to(rest, angles, DIP_JOINTS[finger], rng.normal((0.008, 0, -0.018), 0.004))
    elif thumb_place < 0.75:  # Across the palm.
        offset = rng.normal((-0.005, 0.005, -0.025), 0.008)
        angles = thumb_to(rest, angles, MCP_JOINTS[RING], offset)
    return angles


def _pinch(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    """The thumb's tip at or near one finger's."""
    finger = _PINCHING_FINGERS[rng.integers(len(_PINCHING_FINGERS))]
    others_curl = rng.random() ** 2
    knuckles = 85 * others_curl + rng.normal(5, 8, 4)
    middles = 95 * others_curl + rng.normal(8, 8, 4)
    knuckles[finger] = rng.uniform(35, 65)
    middles[finger] = rng.uniform(25, 70)
    angles = finger_pose(rng, knuckles, middles, _random_fan(rng))
    gap = 0.005 if rng.random() < 0.55 else rng.uniform(0.005, 0.06)
    return pinched(rest, angles, finger + 1, gap)


def _random_fan(rng: np.random.Generator) -> float:
    return rng.uniform(-0.25, 0.1) if rng.random() < 0.3 else rng.uniform(0, 1.15)


def _thumb_angles(shares: np.ndarray) -> np.ndarray:
    """The thumb's angles, each at its share, from 0 to 1, of its range."""
    return LOWER[THUMB] + (UPPER - LOWER)[THUMB] * shares
