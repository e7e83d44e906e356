"""ROS's points, quaternions and poses as arrays."""

import numpy as np
from geometry_msgs.msg import Point, Quaternion

from ipnet_ros.errors import InputError
from ipnet_ros.geometry.rotations import quaternion_matrix
from ipnet_ros.geometry.transforms import rigid_transform


def xyz(point: Point) -> np.ndarray:
    return np.array([point.x, point.y, point.z])


def xyzw(quaternion: Quaternion) -> np.ndarray:
    return np.array([quaternion.x, quaternion.y, quaternion.z, quaternion.w])


def pose_matrix(position: Point, orientation: Quaternion) -> np.ndarray:
    """The 4 x 4 matrix of a pose's or a transform's two parts."""
    quaternion = xyzw(orientation)
    if not quaternion.any():
        raise InputError("the pose's quaternion is all zeros")
    return rigid_transform(quaternion_matrix(quaternion.tolist()), xyz(position))
