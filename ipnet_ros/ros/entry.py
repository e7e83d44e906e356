"""The nodes' executables. They import late, so that Ctrl-C during start-up is clean too."""

import os
import sys
from importlib import import_module


def _start(module: str) -> None:
    # The matrices are tiny, and idle threads of BLAS and torch would spin on the other cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    try:
        import_module(f"ipnet_ros.ros.{module}").main()
    except KeyboardInterrupt:
        pass
    except ModuleNotFoundError as error:
        if error.name not in (
            "rclpy",
            "ipnet_ros.msg",
            "diagnostic_msgs",
            "sensor_msgs",
            "rcl_interfaces",
            "tf2_msgs",
        ):
            raise
        sys.exit(
            f"error: {error.name} is missing: "
            "source a ROS 2 workspace with ipnet_ros built, or run `make setup`"
        )


def hand_pose_node() -> None:
    _start("hand_pose_node")


def simulated_camera_node() -> None:
    _start("simulated_camera_node")


def simulated_robot_node() -> None:
    _start("simulated_robot_node")


def teleop_node() -> None:
    _start("teleop_node")
