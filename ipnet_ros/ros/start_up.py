"""Says in one line why a node cannot be imported. This module itself needs no ROS."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ipnet_ros.errors import Error

_INTERFACE_PACKAGES = ("_msgs", "_srvs", "_interfaces")


@contextmanager
def explained_start_up() -> Iterator[None]:
    """Exits with status 1 and one line if the block finds ROS missing, or raises an `Error`."""
    try:
        yield
    except Error as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        explanation = _explain(error.name or "")
        if explanation is None:
            raise
        sys.exit(f"error: {explanation}")


def _explain(missing_module: str) -> str | None:
    if missing_module == "rclpy._rclpy_pybind11":
        return (
            f"the sourced ROS 2 was not built for {sys.executable}, which is Python "
            f"{sys.version_info.major}.{sys.version_info.minor}; start the node with `ros2 run`, "
            "after `ros2 run ipnet_ros install_dependencies`"
        )
    if missing_module == "ipnet_ros.msg":
        return (
            "ipnet_ros's messages are not built; build it with colcon and source the workspace, "
            "or run `make setup` in a checkout"
        )
    if missing_module == "rclpy" or missing_module.endswith(_INTERFACE_PACKAGES):
        return (
            f"the nodes need ROS 2, and {missing_module} is missing; source a workspace with "
            "ipnet_ros built, or track without ROS: `ipnet track --help`"
        )
    return None
