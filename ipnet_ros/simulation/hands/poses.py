"""Random finger poses that cover what people do: rest, gestures, fists, pinches and everything between."""

import numpy as np

from ipnet_ros.hand.angles import ANGLE_INDEX, ANGLE_NAMES, LOWER, UPPER
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import FINGERS
from ipnet_ros.simulation.hands.contact import bring_thumb, untangle

KNUCKLES, SPREADS, TWISTS, MIDDLES, ENDS = (
    np.array([ANGLE_INDEX[f"{finger}_{angle}"] for finger in FINGERS[1:]])
    for angle in ("mcp_flexion", "mcp_abduction", "mcp_twist", "pip_flexion", "dip_flexion")
)
THUMB = np.array([index for index, name in enumerate(ANGLE_NAMES) if name.startswith("thumb")])
_THUMB_REACHERS = THUMB[ANGLE_INDEX["thumb_cmc_twist"] != THUMB]
ACROSS = np.array([-1.0, -0.33, 0.33, 1.0])
_FAN_DEGREES = np.array([16.0, 2.0, -12.0, -28.0])
_THUMB_OUT, _THUMB_IN = np.array([[-6, 14, 0, -2, 0, -4], [22, 26, 0, 30, 0, 40]])
# Which fingers are shut, index to little; the common gestures appear more than once.
_PATTERNS = (
    "0000 0000 1111 1111 1111 0111 0111 0011 0011 0001 1000 1110 1110 0110 1011 0100 0010 1100"
)
_SHUT = np.array([[digit == "1" for digit in pattern] for pattern in _PATTERNS.split()])


def finger_pose(
    rng: np.random.Generator, knuckles: np.ndarray, middles: np.ndarray, fan: float
) -> np.ndarray:
    """Flexions in degrees, and a spread from 0 (together) to 1, completed with what goes with them."""
    angles = np.zeros(len(ANGLE_NAMES))
    noise = rng.standard_normal((3, 4))
    angles[KNUCKLES], angles[MIDDLES] = knuckles, middles
    angles[ENDS] = middles * rng.uniform(0.3, 0.8) + 6 * noise[0]
    freedom = np.clip(1.1 - knuckles / 90, 0.15, 1)
    angles[SPREADS] = (
        fan * _FAN_DEGREES + (1.5 + 4 * abs(fan)) * noise[1] + rng.normal(0, 4)
    ) * freedom
    angles[TWISTS] = 4 * noise[2]
    angles[ANGLE_INDEX["palm_arch"]] = rng.normal(knuckles[2:].mean() / 15, 3)
    angles = np.radians(angles)
    angles[THUMB] = LOWER[THUMB] + (UPPER - LOWER)[THUMB] * rng.beta(1.8, 2.2, len(THUMB))
    return np.clip(angles, LOWER, UPPER)


def _random_fan(rng: np.random.Generator) -> float:
    return rng.uniform(-0.25, 0.1) if rng.random() < 0.3 else rng.uniform(0, 1.15)


def _common_curl(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    curl = rng.beta(1.1, 1.9)
    knuckles = -8 + 85 * curl + rng.normal(0, 16) + rng.normal(3, 8) * ACROSS + rng.normal(0, 5, 4)
    middles = 95 * curl + rng.normal(0, 16) + rng.normal(2, 8) * ACROSS + rng.normal(0, 6, 4)
    angles = finger_pose(rng, knuckles, middles, _random_fan(rng))
    if rng.random() < 0.65:  # The thumb opens and closes with the fingers.
        closing = curl + rng.normal(0, 0.2)
        angles[THUMB] = np.radians(
            rng.normal(_THUMB_OUT + closing * (_THUMB_IN - _THUMB_OUT), (10, 14, 10, 9, 7, 14))
        )
    return angles


def _independent(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    knuckles = rng.uniform(-20, 90, 4)
    knuckles[1:] = 0.7 * knuckles[1:] + 0.3 * knuckles[:-1]
    return finger_pose(rng, knuckles, rng.uniform(-10, 105, 4), _random_fan(rng))


def _open_or_shut(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    shut = _SHUT[rng.integers(len(_SHUT))]
    knuckles = np.where(shut, 92 - 60 * rng.random() ** 2, rng.normal(2, 10)) + rng.normal(0, 5, 4)
    middles = np.where(shut, rng.uniform(85, 108), rng.normal(2, 5)) + rng.normal(0, 4, 4)
    angles = finger_pose(rng, knuckles, middles, _random_fan(rng))
    thumb = rng.random()
    if thumb < 0.3:  # Straight out.
        angles[THUMB] = LOWER[THUMB] + (UPPER - LOWER)[THUMB] * rng.normal(
            (0.15, 0.3, 0.5, 0.25, 0.5, 0.15), 0.12
        )
    elif thumb < 0.45:  # Along the index finger.
        angles = thumb_to(rest, angles, 6, rng.normal((-0.004, 0.02, -0.004), 0.005))
    elif thumb < 0.85 and shut.any():  # Over a shut finger.
        finger = np.flatnonzero(shut[:3])[:2] if shut[:3].any() else np.array([3])
        angles = thumb_to(
            rest, angles, 7 + 4 * rng.choice(finger), rng.normal((0.008, 0, -0.018), 0.004)
        )
    elif thumb < 0.75:  # Across the palm.
        angles = thumb_to(rest, angles, 13, rng.normal((-0.005, 0.005, -0.025), 0.008))
    return angles


def _pinch(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    finger = (0, 0, 0, 0, 0, 1, 1, 2, 3)[rng.integers(9)]
    others = rng.random() ** 2
    knuckles, middles = 85 * others + rng.normal(5, 8, 4), 95 * others + rng.normal(8, 8, 4)
    knuckles[finger], middles[finger] = rng.uniform(35, 65), rng.uniform(25, 70)
    angles = finger_pose(rng, knuckles, middles, _random_fan(rng))
    gap = 0.005 if rng.random() < 0.55 else rng.uniform(0.005, 0.06)
    return pinched(rest, angles, finger + 1, gap)


def thumb_to(rest: np.ndarray, angles: np.ndarray, joint: int, offset: np.ndarray) -> np.ndarray:
    return bring_thumb(load_hand_model().rig, rest, angles, int(joint), offset, _THUMB_REACHERS)


def pinched(rest: np.ndarray, angles: np.ndarray, finger: int, gap: float) -> np.ndarray:
    """The thumb and one finger (1 is the index) moved until their tips are `gap` apart."""
    movable = np.append(_THUMB_REACHERS, (KNUCKLES[finger - 1], MIDDLES[finger - 1]))
    offset = gap * np.array([-0.8, 0.3, -0.5])
    return bring_thumb(load_hand_model().rig, rest, angles, 4 + 4 * finger, offset, movable)


_FAMILIES = (_common_curl,) * 5 + (_open_or_shut,) * 5 + (_pinch,) * 2 + (_independent,)


def random_pose(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    """`rest` holds the flat hand's joints."""
    angles = _FAMILIES[rng.integers(len(_FAMILIES))](rng, rest)
    if rng.random() < 0.15:
        angles += rng.uniform(0, 0.5) * (
            _FAMILIES[rng.integers(len(_FAMILIES))](rng, rest) - angles
        )
    return untangled(rng, rest, angles)


def showy_pose(rng: np.random.Generator, rest: np.ndarray) -> np.ndarray:
    """A pose made for a camera: whichever fingers are out are stretched back and spread as far as they go."""
    shut = _SHUT[rng.integers(len(_SHUT))] & (rng.random() < 0.6)
    knuckles = np.where(shut, rng.uniform(55, 90), rng.normal(-6, 11)) + rng.normal(0, 6, 4)
    middles = np.where(shut, rng.uniform(80, 105), rng.normal(3, 7)) + rng.normal(0, 4, 4)
    angles = finger_pose(rng, knuckles, middles, rng.uniform(0.8, 1.7))
    if shut.any() and rng.random() < 0.5:
        holder = 7 + 4 * rng.choice(np.flatnonzero(shut))
        angles = thumb_to(rest, angles, holder, rng.normal((0.006, 0, -0.018), 0.005))
    else:
        angles[THUMB] = np.radians(rng.normal((-20, 8, 0, -12, 0, -10), (8, 16, 14, 12, 12, 14)))
    return untangled(rng, rest, angles)


def untangled(rng: np.random.Generator, rest: np.ndarray, angles: np.ndarray) -> np.ndarray:
    nudges = rng.normal(0, 0.09, (30, len(angles)))
    return untangle(load_hand_model().rig, rest, np.clip(angles, LOWER, UPPER), nudges)
