"""A robot at a table in MuJoCo, for teleoperation to drive. It needs the extra `robot`."""

from ipnet_ros.extras import needs_extra

with needs_extra("robot", "the simulated robot"):
    from ipnet_ros.teleop.robot.control_loop import ControlLoop
    from ipnet_ros.teleop.robot.description import RobotDescription, load_description
    from ipnet_ros.teleop.robot.meshes import BodyMesh
    from ipnet_ros.teleop.robot.renderer import Renderer
    from ipnet_ros.teleop.robot.scene import TableObject
    from ipnet_ros.teleop.robot.simulated_robot import SimulatedRobot

__all__ = [
    "BodyMesh",
    "ControlLoop",
    "Renderer",
    "RobotDescription",
    "SimulatedRobot",
    "TableObject",
    "load_description",
]
