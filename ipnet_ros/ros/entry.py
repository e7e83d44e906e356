"""The nodes' executables. They import late, so that Ctrl-C during start-up is clean too."""

import os
from contextlib import suppress
from importlib import import_module

from ipnet_ros.ros.start_up import explained_start_up


def _start(module: str) -> None:
    # The matrices are tiny, and idle threads of BLAS and torch would spin on the other cores.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    with suppress(KeyboardInterrupt), explained_start_up():
        import_module(f"ipnet_ros.ros.{module}").main()


def hand_pose_node() -> None:
    _start("hand_pose_node")


def simulated_camera_node() -> None:
    _start("simulated_camera_node")


def simulated_robot_node() -> None:
    _start("simulated_robot_node")


def teleop_node() -> None:
    _start("teleop_node")
