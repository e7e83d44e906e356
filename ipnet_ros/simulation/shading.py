"""A plain colour image of a rendering, for recordings that need one beside the depth."""

import cv2
import numpy as np

from ipnet_ros.simulation.scenes import solids
from ipnet_ros.simulation.scenes.scene import Rendering

_SKIN = (222, 170, 140)
_COLOURS = np.full((256, 3), _SKIN, np.uint8)  # by label; every hand's is skin
_COLOURS[solids.NOTHING] = (40, 40, 40)
_COLOURS[[solids.SLEEVE, solids.BODY]] = (70, 110, 170)
_COLOURS[solids.HELD] = (220, 60, 50)
_COLOURS[solids.FURNITURE] = (205, 205, 195)
_COLOURS[solids.ROBOT] = (240, 240, 240)
_AMBIENT = 0.35


def shaded(rendering: Rendering, focal_length: float) -> np.ndarray:
    """RGB (H, W, 3) uint8: a colour for each kind of thing, lit from the camera."""
    log_depth = cv2.log(rendering.depth)
    across = cv2.Sobel(log_depth, -1, 1, 0, scale=focal_length / 8)
    down = cv2.Sobel(log_depth, -1, 0, 1, scale=focal_length / 8)
    facing = 1 / np.sqrt(1 + across**2 + down**2)
    light = cv2.convertScaleAbs(_AMBIENT + (1 - _AMBIENT) * facing, alpha=255)
    colours = cv2.applyColorMap(rendering.labels, _COLOURS[:, None])
    return cv2.multiply(colours, cv2.merge([light] * 3), scale=1 / 255)
