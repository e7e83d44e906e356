"""Teleoperation without ROS: hands, the tool's pose and a button in; robot commands out."""

from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.status import Status
from ipnet_ros.teleop.teleoperator import Commands, Teleoperator

__all__ = ["Commands", "Status", "TeleopOptions", "Teleoperator"]
