"""The Keypoint Transformer's crop: a larger cube about one hand or two, never mirrored."""

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.geometry.rotations import look_along

PAIR_HALF_M = 0.2
PAIR_CROP_CONVENTION = "look-at, wrists level, 400 mm, xyz and mask"
# Hands whose centres are farther apart than this do not fit in one cube.
SHARED_CROP_M = 0.22
_WRIST_TO_CENTRE_M = 0.085


def pair_crop(centres: np.ndarray, ups: np.ndarray) -> Crop:
    """About hands with these centres and wrist-to-knuckle directions, (1, 3) or (2, 3).

    Two hands get their wrists level and their fingers upwards. The rule ignores which is which, so that a crop
    cannot talk the network into keeping a wrong guess of the sides.
    """
    centre = centres.mean(axis=0)
    ups = ups / (np.linalg.norm(ups, axis=1, keepdims=True) + 1e-9)
    up, wrists = ups.mean(axis=0), centres - _WRIST_TO_CENTRE_M * ups
    if len(centres) == 2:
        across = wrists[1] - wrists[0]
        level = look_along(centre, across)
        sideways = level[:, 0] * abs(across @ level[:, 1]) / _WRIST_TO_CENTRE_M
        up = up + (sideways if sideways @ up > 0 else -sideways)
    return Crop(centre, up, half_m=PAIR_HALF_M)
