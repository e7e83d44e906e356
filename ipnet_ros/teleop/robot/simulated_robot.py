"""A robot arm with a gripper or a hand, at a table, in MuJoCo's physics."""

import copy
import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np

from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.geometry.transforms import checked_transform, rigid_transform
from ipnet_ros.teleop.robot.description import RobotDescription, load_description
from ipnet_ros.teleop.robot.inverse_kinematics import InverseKinematics
from ipnet_ros.teleop.robot.meshes import BodyMesh, body_name, visible_meshes
from ipnet_ros.teleop.robot.scene import DEFAULT_OBJECTS, TableObject, add_table, load_robot

_CONTROL_PERIOD_S = 0.02  # at most, between two steps of the inverse kinematics
_TOOL_SITE = "ipnet_ros_tool"
_ONE_AXIS_JOINTS = (mujoco.mjtJoint.mjJNT_HINGE.value, mujoco.mjtJoint.mjJNT_SLIDE.value)


class SimulatedRobot:
    """Takes commands and gives measurements, as a robot's driver does.

    Poses are 4 x 4, in metres, in the base frame: x forwards and z up, with the table at z = 0.
    A built-in robot's tool is between its fingertips, with the axes of `Hand.grasp_pose`: x towards
    the object, and y along the closing direction. It starts above the table, pointing down.

        robot = SimulatedRobot("panda", [TableObject("cube", "box", (0.04,) * 3, (0.5, 0.0))])
        robot.command(pose=target, gripper=0.0)
        robot.advance(1 / 30)
        print(robot.tool_pose, robot.body_pose("cube"))
    """

    def __init__(
        self,
        robot: str | Path | RobotDescription = "panda",
        objects: Sequence[TableObject] = DEFAULT_OBJECTS,
        goal: Sequence[float] | None = None,
    ) -> None:
        """`robot` is as for `load_description`. `goal` is an x and y to mark on the table."""
        self.description = robot if isinstance(robot, RobotDescription) else load_description(robot)
        self.objects = tuple(objects)
        try:
            spec = load_robot(self.description.mjcf)
            self._tool = _tool_site(spec, self.description.tool)
            self._robot_model = spec.compile()  # without the objects, for the kinematics
            add_table(spec, objects, goal)
            self.model = spec.compile()
        except OptionError:
            raise
        except ValueError as error:
            cause = " ".join(str(error).split())
            raise OptionError(f"MuJoCo cannot use {self.description.mjcf}: {cause}") from error
        self.data = mujoco.MjData(self.model)
        self._joint_addresses = {
            joint.name: joint.qposadr.item()
            for joint in map(self.model.joint, range(self._robot_model.njnt))
            if joint.name and joint.type.item() in _ONE_AXIS_JOINTS
        }
        self._actuators = _position_actuators(self.model)
        self.arm_joints = self.description.arm_joints or _joints_up_to(self.model, self._tool)
        self._check_driven(self.arm_joints)
        self._gripper_controls = _gripper_controls(self.model, self.description)
        self.reset()

    def reset(self, tool_pose: np.ndarray | None = None) -> None:
        """Puts the objects back, opens the gripper, and puts the arm at home or at `tool_pose`.

        Home is the model's first keyframe. Raises `InputError` for a pose out of reach.
        """
        robot = self._robot_model
        home = robot.key_qpos[0] if robot.nkey else robot.qpos0
        kinematics = InverseKinematics(robot, home, self._tool, self.arm_joints)
        if tool_pose is not None and not kinematics.solve(
            checked_transform("tool_pose", tool_pose)
        ):
            raise InputError("the robot cannot reach that tool pose")
        self._kinematics = kinematics
        mujoco.mj_resetData(self.model, self.data)
        self.data.qpos[: robot.nq] = home
        self.data.qpos[[self._joint_addresses[name] for name in self.arm_joints]] = (
            kinematics.positions
        )
        mujoco.mj_forward(self.model, self.data)
        self._target = self.tool_pose
        self._seconds = 0.0
        driven = {name: value for name, value in self.joints.items() if name in self._actuators}
        self.command(gripper=1.0, joints=driven)

    def command(
        self,
        pose: np.ndarray | None = None,
        gripper: float | None = None,
        joints: Mapping[str, float] | None = None,
    ) -> None:
        """Sets targets, which stand until they are replaced. None leaves one as it is.

        Args:
            pose: base_from_tool. The arm goes as near to it as it can.
            gripper: The opening, from 0 (closed) to 1 (open). A robot without one ignores it.
            joints: Positions of a hand's joints, by name.
        """
        joints = joints or {}
        self._check_driven(list(joints))
        if not np.isfinite([gripper or 0.0, *joints.values()]).all():
            raise InputError("a command to the robot holds a number that is not finite")
        if pose is not None:
            self._target = checked_transform("the target pose", pose)
        if gripper is not None and self._gripper_controls:
            control = np.interp(gripper, (0, 1), self._gripper_controls)
            self.data.actuator(self.description.gripper).ctrl = control
        for name, position in joints.items():
            self.data.ctrl[self._actuators[name]] = position

    def advance(self, seconds: float) -> None:
        """Runs the physics for so long."""
        arm_actuators = [self._actuators[name] for name in self.arm_joints]
        periods = math.ceil(seconds / _CONTROL_PERIOD_S)
        for _ in range(periods):
            self._seconds += seconds / periods
            self.data.ctrl[arm_actuators] = self._kinematics.step(self._target, seconds / periods)
            steps = round((self._seconds - self.data.time) / self.model.opt.timestep)
            mujoco.mj_step(self.model, self.data, max(steps, 0))
        mujoco.mj_kinematics(self.model, self.data)

    def mirror(self, joints: Mapping[str, float], objects: Mapping[str, np.ndarray]) -> None:
        """Takes on the joints and the objects' poses of a robot that is simulated elsewhere."""
        for name, position in joints.items():
            self.data.qpos[self._joint_addresses[name]] = position
        for name, pose in objects.items():
            address = self.model.jnt_qposadr[self.model.body(name).jntadr.item()]
            self.data.qpos[address : address + 3] = pose[:3, 3]
            mujoco.mju_mat2Quat(self.data.qpos[address + 3 : address + 7], pose[:3, :3].ravel())
        mujoco.mj_forward(self.model, self.data)

    @property
    def tool_pose(self) -> np.ndarray:
        """The measured base_from_tool."""
        site = self.data.site(self._tool)
        return rigid_transform(site.xmat.reshape(3, 3), site.xpos)

    @property
    def joints(self) -> dict[str, float]:
        """The measured position of each of the robot's joints, in radians or metres."""
        positions = self.data.qpos[list(self._joint_addresses.values())]
        return dict(zip(self._joint_addresses, positions.tolist(), strict=True))

    def reachable(self, tool_poses: Sequence[np.ndarray]) -> np.ndarray:
        """(N,) bool: which poses of a path the arm can take in turn, starting from its posture now.

        Only the joints' limits count, not collisions. The robot does not move.
        """
        kinematics = copy.deepcopy(self._kinematics)
        return np.array([kinematics.solve(pose) for pose in tool_poses], bool)

    def body_pose(self, name: str) -> np.ndarray:
        """base_from_body of an object, whose origin is its centre, or of a link of the robot."""
        body = self.data.body(name)
        return rigid_transform(body.xmat.reshape(3, 3), body.xpos)

    def touching(self, name: str) -> set[str]:
        """The bodies in contact with an object or a link. The table's is called "table"."""
        body = self.model.body(name).id
        pairs = self.model.geom_bodyid[self.data.contact.geom]
        others = set(pairs[(pairs == body).any(axis=1)].ravel().tolist()) - {body}
        return {body_name(self.model, other) for other in others}

    @cached_property
    def meshes(self) -> list[BodyMesh]:
        """What there is to draw of the robot, the table and the objects. It never changes."""
        return visible_meshes(self.model)

    def body_poses(self) -> dict[str, np.ndarray]:
        """base_from_body for each body that `meshes` may name."""
        return {
            body_name(self.model, body): rigid_transform(rotation.reshape(3, 3), position)
            for body, (rotation, position) in enumerate(
                zip(self.data.xmat, self.data.xpos, strict=True)
            )
        }

    def _check_driven(self, joints: Sequence[str]) -> None:
        if undriven := [name for name in joints if name not in self._actuators]:
            raise OptionError(
                f"{self.description.mjcf.name} has no position actuator on {', '.join(undriven)}; "
                f"it has one on {', '.join(self._actuators) or 'no joint'}"
            )


def _tool_site(spec: mujoco.MjSpec, tool: str) -> str:
    """The name of a site at the tool. One is added if the tool is a body."""
    if spec.site(tool):
        return tool
    if body := spec.body(tool):
        return body.add_site(name=_TOOL_SITE).name
    names = [part.name for part in (*spec.sites, *spec.bodies[1:]) if part.name]
    raise OptionError(f"the robot has no site or body {tool!r}; it has {', '.join(names)}")


def _joints_up_to(model: mujoco.MjModel, site: str) -> tuple[str, ...]:
    """The joints that move a site, from the base outwards."""
    chain = []
    body = model.site(site).bodyid.item()
    while body:
        chain.append(body)
        body = model.body_parentid[body]
    joints = np.flatnonzero(np.isin(model.jnt_bodyid, chain))
    if not joints.size:
        raise OptionError("no joint of the robot moves its tool")
    return tuple(model.joint(joint).name or f"joint {joint}" for joint in joints)


def _position_actuators(model: mujoco.MjModel) -> dict[str, int]:
    """For each joint that has a servo whose control is the joint's position, that actuator."""
    is_on_joint = model.actuator_trntype == mujoco.mjtTrn.mjTRN_JOINT.value
    gains, stiffnesses = model.actuator_gainprm[:, 0], -model.actuator_biasprm[:, 1]
    is_servo = np.isclose(gains, stiffnesses * model.actuator_gear[:, 0])
    return {
        model.joint(model.actuator_trnid[actuator, 0]).name: actuator
        for actuator in np.flatnonzero(is_on_joint & is_servo).tolist()
    }


def _gripper_controls(model: mujoco.MjModel, description: RobotDescription) -> tuple[float, ...]:
    """The gripper actuator's control when closed and when open. Empty without a gripper."""
    if not description.gripper:
        return ()
    names = [model.actuator(actuator).name for actuator in range(model.nu)]
    if description.gripper not in names:
        raise OptionError(
            f"the robot has no actuator {description.gripper!r}; it has {', '.join(names)}"
        )
    controls = description.gripper_controls or tuple(model.actuator(description.gripper).ctrlrange)
    if len(controls) != 2 or controls[0] == controls[1]:
        raise OptionError("gripper_controls must be two different numbers, closed and then open")
    return controls
