"""The anatomical joint angles, in radians. All zero is a flat hand with parallel fingers.

Flexion closes the hand. A finger's abduction is positive towards the thumb, and its twist turns
the pad towards the thumb. The thumb's base flexes across the palm and abducts out of it. The same
values pose a left and a right hand.
"""

import numpy as np

from ipnet_ros.hand.skeleton import FINGERS

_ABDUCTION_DEGREES = {
    "index": (-20, 30),
    "middle": (-22, 22),
    "ring": (-28, 18),
    "little": (-45, 18),
}
_LIMITS_DEGREES = {
    "thumb_cmc_flexion": (-25, 50),
    "thumb_cmc_abduction": (-15, 60),
    "thumb_cmc_twist": (-30, 30),
    "thumb_mcp_flexion": (-25, 65),
    "thumb_mcp_abduction": (-20, 25),
    "thumb_ip_flexion": (-25, 85),
    **{
        f"{finger}_{angle}": limits
        for finger in FINGERS[1:]
        for angle, limits in {
            "mcp_flexion": (-25, 90),
            "mcp_abduction": _ABDUCTION_DEGREES[finger],
            "mcp_twist": (-20, 20),
            "pip_flexion": (-5, 105),
            "dip_flexion": (-10, 80),
        }.items()
    },
    "palm_arch": (-5, 15),
}

ANGLE_NAMES = tuple(_LIMITS_DEGREES)
ANGLE_INDEX = {name: index for index, name in enumerate(ANGLE_NAMES)}
LOWER = np.radians([lower for lower, _ in _LIMITS_DEGREES.values()])
UPPER = np.radians([upper for _, upper in _LIMITS_DEGREES.values()])


def angles_from_degrees(**degrees: float) -> np.ndarray:
    """The full vector in radians, zero wherever no value is named."""
    angles = np.zeros(len(ANGLE_NAMES))
    for name, value in degrees.items():
        angles[ANGLE_INDEX[name]] = np.radians(value)
    return angles
