"""The small messages that the others are made of."""

from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.cdr import message_type
from ipnet_ros.errors import InputError

Duration = message_type("builtin_interfaces/Duration")
Header = message_type("std_msgs/Header")
Point = message_type("geometry_msgs/Point")
Pose = message_type("geometry_msgs/Pose")
Quaternion = message_type("geometry_msgs/Quaternion")
Time = message_type("builtin_interfaces/Time")
Transform = message_type("geometry_msgs/Transform")
TransformStamped = message_type("geometry_msgs/TransformStamped")
Vector3 = message_type("geometry_msgs/Vector3")


def make_header(nanoseconds: int, frame_id: str) -> Any:
    seconds, rest = divmod(nanoseconds, 10**9)
    if not -(2**31) <= seconds < 2**31:
        raise InputError(f"the stamp, {seconds} s, does not fit a ROS 2 header")
    # tf2 refuses the leading slash that ROS 1 drivers send.
    return Header(Time(seconds, rest), frame_id.lstrip("/"))


def make_points(points: np.ndarray) -> list[Any]:
    return [Point(*point) for point in points.tolist()]


def make_poses(rows: np.ndarray) -> list[Any]:
    """A `Pose` for each row of x, y, z, qx, qy, qz, qw."""
    return [Pose(Point(*row[:3]), Quaternion(*row[3:])) for row in rows.tolist()]


def make_pose(matrix: np.ndarray) -> Any:
    """The `Pose` of a 4 x 4 transform."""
    quaternion = Rotation.from_matrix(matrix[:3, :3]).as_quat()
    return Pose(Point(*matrix[:3, 3].tolist()), Quaternion(*quaternion.tolist()))


def make_transform(header: Any, child: str, pose: Any) -> Any:
    position = pose.position
    return TransformStamped(
        header, child, Transform(Vector3(position.x, position.y, position.z), pose.orientation)
    )
