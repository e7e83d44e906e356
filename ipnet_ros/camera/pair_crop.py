"""The Keypoint Transformer's crop: a larger cube about one hand or two, never mirrored."""

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.geometry.rotations import look_along
from ipnet_ros.geometry.vectors import unit

PAIR_HALF_M = 0.2
PAIR_CROP_CONVENTION = "look-at, wrists level, 400 mm, xyz and mask"
# Hands whose centres are farther apart than this do not fit in one cube.
SHARED_CROP_M = 0.22
_WRIST_TO_CENTRE_M = 0.085


def pair_crop(centres: np.ndarray, ups: np.ndarray) -> Crop:
    """The crop about one or two hands, from their centres and wrist-to-knuckle directions (n, 3).

    Two hands get their wrists level and their fingers upwards. The order of the hands does not
    matter, so a wrong guess of their sides cannot reach the network through the crop.
    """
    centre = centres.mean(axis=0)
    ups = unit(ups, epsilon=1e-9)
    up = ups.mean(axis=0)
    if len(centres) == 2:
        wrists = centres - _WRIST_TO_CENTRE_M * ups
        across = wrists[1] - wrists[0]
        axes = look_along(centre, across)
        # Square to the line between the wrists, and the longer the farther apart they appear.
        levelling = axes[:, 0] * abs(across @ axes[:, 1]) / _WRIST_TO_CENTRE_M
        up = up + (levelling if levelling @ up > 0 else -levelling)
    return Crop(centre, up, half_m=PAIR_HALF_M)
