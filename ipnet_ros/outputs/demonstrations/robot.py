"""A simulated robot follows a tool's path, to give its joints and to show that it can."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.geometry.planes import Plane
from ipnet_ros.geometry.rotations import degrees_between
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.outputs.demonstrations.embodiment import RobotHand
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.tool_path import ToolPath
from ipnet_ros.teleop.robot import SimulatedRobot
from ipnet_ros.teleop.robot.scene import TABLE

_JAWS_SWAPPED = np.diag([1.0, -1.0, -1.0, 1.0])
# The tool follows if it is this near to a pose that it was given in the last `_LONGEST_LAG_S`. It
# may cut a corner on its way, but not where the gripper closes or opens.
_ON_THE_WAY_M, _AT_A_GRASP_M, _FOLLOWING_DEGREES = 0.03, 0.01, 15.0
_LONGEST_LAG_S = 0.2
_SETTLING_S = 0.5


class Robot:
    """The state is the arm's measured joints, and then the gripper's or the fingers' command."""

    def __init__(self, options: DemonstrationOptions) -> None:
        self._robot = SimulatedRobot(options.robot, objects=())
        self._rate = options.rate
        teleop = self._robot.description.teleop_options()
        self._hand = RobotHand(teleop) if teleop.retarget else None
        self.side: Side | None = self._hand.side if self._hand else None
        if self.side and options.side not in ("auto", self.side):
            raise OptionError(f"{options.robot} has a {self.side} hand; leave out --side")
        grip_names = self._hand.joint_names if self._hand else ["gripper"]
        self.names: Sequence[str] = (*self._robot.arm_joints, *grip_names)

    def states(self, path: ToolPath, table: Plane | None) -> np.ndarray:
        robot = self._robot
        start = path.poses[0, :3, 3]
        robot.model.body(TABLE).pos[2] = start[2] - table.heights(start) if table else 0.0
        grips = self._hand.joints(path) if self._hand else path.grippers[:, None]
        fingers = dict(zip(self._hand.joint_names, grips.T, strict=True)) if self._hand else {}
        poses = as_the_robot_holds(robot, path.poses)

        joints = []
        lag_steps = round(_LONGEST_LAG_S * self._rate)
        is_grasp = np.diff(path.grippers, prepend=path.grippers[0]) != 0
        tolerances = np.where(is_grasp, _AT_A_GRASP_M, _ON_THE_WAY_M)
        for step in replay(robot, poses, path.grippers, fingers, self._rate):
            targets = poses[max(step - lag_steps, 0) : step + 1]
            if not _is_near_any(robot.tool_pose, targets, tolerances[step]):
                raise InputError(self._why_not(poses, step))
            measured = robot.joints
            joints.append([measured[name] for name in robot.arm_joints])
        return np.hstack([joints, grips])

    def _why_not(self, poses: np.ndarray, step: int) -> str:
        when = f"{step / self._rate:.1f} s into the episode"
        if self._robot.touching(TABLE):
            return f"the robot hits the table {when}; try a larger --clearance"
        if not self._robot.reachable([poses[step]]).all():
            return f"the robot cannot reach the tool's pose {when}"
        return f"the robot cannot follow {when}; try a lower --speed"


def as_the_robot_holds(robot: SimulatedRobot, poses: np.ndarray) -> np.ndarray:
    """A gripper's jaws may change places, so it takes a path the way round that is nearer home."""
    robot.reset()
    is_backwards = poses[:, :3, 1].mean(axis=0) @ robot.tool_pose[:3, 1] < 0
    return poses @ _JAWS_SWAPPED if is_backwards and robot.description.gripper else poses


def replay(
    robot: SimulatedRobot,
    poses: np.ndarray,
    grippers: np.ndarray,
    fingers: Mapping[str, np.ndarray],
    rate: float,
) -> Iterator[int]:
    """Starts the robot at the first pose, and yields each step once it has been carried out.

    `poses` is (T, 4, 4). `grippers` and each of `fingers`, by joint, are (T,).
    """
    try:
        robot.reset(poses[0])
    except InputError as error:
        raise InputError("the robot cannot reach the tool's first pose") from error
    for step, pose in enumerate(poses):
        joints = {name: float(positions[step]) for name, positions in fingers.items()}
        robot.command(pose, float(grippers[step]), joints)
        robot.advance(1 / rate if step else _SETTLING_S)
        yield step


def _is_near_any(pose: np.ndarray, targets: np.ndarray, metres: float) -> bool:
    distance = np.linalg.norm(targets[:, :3, 3] - pose[:3, 3], axis=1).min()
    degrees = min(degrees_between(pose[:3, :3], target[:3, :3]) for target in targets)
    return distance < metres and degrees < _FOLLOWING_DEGREES
