"""Checks a reading against the image, for joints of which the network has no right to be sure."""

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Lens, project_point
from ipnet_ros.compiled import kernel

UNSEEN_JOINT_ERROR_M = 0.03

# Sensors lose the thin end of a finger, so a surface this near to a joint still bears it out.
_SEARCH_RADIUS_M = 0.016
_BEHIND_M = 0.03
_ANGLES = np.arange(12) * np.pi / 6
_RING = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_PROBES = _SEARCH_RADIUS_M * np.vstack([(0, 0), 0.5 * _RING[::2], _RING])


def check_joints(
    frame: DepthFrame, joints: np.ndarray, errors: np.ndarray
) -> tuple[np.ndarray, float]:
    """The errors of camera-frame joints, raised where they are unseen, and the share in view.

    A joint is unseen if it is outside the image, or in space that the camera sees to be empty. It
    is in view only if it is well inside, as the network squeezes a cut-off hand into the image.
    """
    pixels = _probe_pixels(frame.intrinsics.lens, frame.width, frame.height, joints, _PROBES)
    return _checked(pixels, frame.metres_at(pixels), joints, errors)


@kernel
def _probe_pixels(
    lens: Lens, width: int, height: int, joints: np.ndarray, probes: np.ndarray
) -> np.ndarray:
    """(joints, probes) flat pixel indices about each joint, its own first; -1 outside the image."""
    pixels = np.empty((len(joints), len(probes)), np.int64)
    for joint in range(len(joints)):
        x, y, z = joints[joint, 0], joints[joint, 1], joints[joint, 2]
        for probe in range(len(probes)):
            u, v = project_point(lens, x + probes[probe, 0], y + probes[probe, 1], z)
            is_inside = -0.5 <= u < width - 0.5 and -0.5 <= v < height - 0.5
            pixels[joint, probe] = int(v + 0.5) * width + int(u + 0.5) if is_inside else -1
    return pixels


@kernel
def _checked(
    pixels: np.ndarray, depths: np.ndarray, joints: np.ndarray, errors: np.ndarray
) -> tuple[np.ndarray, float]:
    checked = errors.copy()
    in_view = 0
    for joint in range(len(joints)):
        is_inside = pixels[joint, 0] >= 0
        in_view += pixels[joint].min() >= 0
        # A hole proves nothing, as it may be a finger that gave no return.
        is_empty = True
        for depth in depths[joint]:
            is_empty &= depth > joints[joint, 2] + _BEHIND_M
        if is_empty or not is_inside:
            checked[joint] = max(errors[joint], UNSEEN_JOINT_ERROR_M)
    return checked, in_view / len(joints)
