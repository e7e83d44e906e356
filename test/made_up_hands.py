"""Hands in known and random poses, for tests."""

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.hand.angles import ANGLE_INDEX, ANGLE_NAMES, LOWER, UPPER, angles_from_degrees
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import FINGERS
from ipnet_ros.hand.state import HandState

PINCH = {
    "thumb_cmc_flexion": 17,
    "thumb_cmc_abduction": 31,
    "thumb_mcp_flexion": 16,
    "thumb_ip_flexion": 20,
    "index_mcp_flexion": 49,
    "index_pip_flexion": 47,
    "index_dip_flexion": 25,
}


def posed_hand(side="right", **degrees):
    """The mean hand, with its wrist frame as the camera's."""
    shape = np.zeros(load_hand_model().shape_count)
    return HandState(side, np.eye(3), np.zeros(3), angles_from_degrees(**degrees), shape)


def random_hand(seed, side="right", scale=1.0):
    """Any bend and spread, with little twist and each end joint following its middle one."""
    random = np.random.default_rng(seed)
    angles = random.uniform(LOWER, UPPER)
    angles[
        [
            name.endswith(("twist", "arch", "abduction")) and "cmc_ab" not in name
            for name in ANGLE_NAMES
        ]
    ] *= 0.4
    for finger in FINGERS[1:]:
        pip, dip = (ANGLE_INDEX[f"{finger}_{joint}_flexion"] for joint in ("pip", "dip"))
        angles[dip] = angles[pip] * random.uniform(0.4, 0.75)
    rotation = Rotation.from_quat(random.normal(size=4)).as_matrix()
    shape = random.normal(size=load_hand_model().shape_count).clip(-2.5, 2.5)
    return HandState(side, rotation, random.normal([0, 0, 0.6], 0.1), angles, shape, scale)


def enclosed_volume(vertices, faces):
    """Negative when the triangles are wound inside out."""
    return np.linalg.det((vertices - vertices.mean(axis=0))[faces].astype(float)).sum() / 6
