"""The command that puts a calibration into TF."""

import shlex

from ipnet_ros.geometry.rotations import quaternions
from ipnet_ros.geometry.transform_buffer import Transform, TransformBuffer, TransformError


def publisher_command(transform: Transform, driver_frames: TransformBuffer) -> str:
    """The `static_transform_publisher` line for a transform whose child is an optical frame.

    A frame has only one parent, and a camera's driver gives the optical frame one already. So the
    line names the topmost frame that is fixed to it in `driver_frames`, such as camera_link.
    """
    child, parent_from_child = transform.child, transform.matrix
    shared = driver_frames.ancestry(transform.parent)
    for frame in driver_frames.ancestry(transform.child)[1:]:
        if frame in shared:
            break
        try:
            parent_from_child = transform.matrix @ driver_frames.lookup(transform.child, frame)
        except TransformError:
            break
        child = frame
    (quaternion,) = quaternions(parent_from_child[None, :3, :3].copy())
    names = ("x", "y", "z", "qx", "qy", "qz", "qw")
    values = (*parent_from_child[:3, 3], *quaternion)
    numbers = " ".join(f"--{name} {value:.6f}" for name, value in zip(names, values, strict=True))
    frames = shlex.join(["--frame-id", transform.parent, "--child-frame-id", child])
    return f"ros2 run tf2_ros static_transform_publisher {numbers} {frames}"
