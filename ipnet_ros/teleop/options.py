"""The options of teleoperation, for the Python API and the node alike."""

import math
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from ipnet_ros.errors import OptionError
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.options import checked_value, option

_PER_JOINT = (
    "driver_joint_names",
    "joint_signs",
    "joint_offsets",
    "joint_lower",
    "joint_upper",
    "joint_home",
)


@dataclass(frozen=True)
class TeleopOptions:
    """Each field is also a parameter of the node. Bad values raise `OptionError`."""

    operator_side: str = option(
        "auto",
        "The operator's hand. auto is right, unless the name in retarget says left.",
        choices=("auto", "left", "right"),
    )
    joy_button: int = option(
        -1, "The dead man's button on joy; -1 listens to teleop/enable instead.", range=(-1, 63)
    )
    button_timeout: float = option(
        0.25, "Seconds without the button's message before a stop.", range=(0.02, 2.0)
    )
    tracker_timeout: float = option(
        0.25, "Seconds without a new frame before a stop.", range=(0.02, 2.0)
    )
    robot_timeout: float = option(
        0.25, "Seconds for which the robot's pose and joints are fresh.", range=(0.02, 2.0)
    )
    max_gap: float = option(
        0.2, "Seconds for which a lost hand only pauses the robot.", range=(0.0, 2.0)
    )
    max_age: float = option(
        0.25, "Seconds by which an input's stamp may differ from now.", range=(0.02, 2.0)
    )
    min_confidence: float = option(
        0.8, "The robot pauses while the hand's confidence is lower.", range=(0.0, 1.0)
    )
    max_joint_error: float = option(
        0.012,
        "A grip holds while its keypoints' expected error is over this many metres.",
        range=(0.001, 0.03),
    )

    base_from_camera: tuple[float, ...] = option(
        (),
        "The camera's rotation in the tool pose's frame, as x, y, z, w. Empty takes it from TF.",
    )
    arm_with_fingers: bool = option(
        False, "With retarget, drive the arm too, even though base_from_camera is empty."
    )
    scale: float = option(
        1.0, "Metres of tool motion for a metre of wrist motion.", range=(0.01, 5.0)
    )
    follow: str = option(
        "wrist",
        "The point that the tool moves with. grasp is between the thumb and the index fingertip.",
        choices=("wrist", "grasp"),
    )
    position_only: bool = option(False, "Keep the tool's orientation.")
    box: tuple[float, ...] = option(
        (), "The target stays within min x, y, z, max x, y, z of the tool pose's frame."
    )
    max_speed: float = option(0.25, "The target's speed limit, in m/s.", range=(0.001, 2.0))
    max_turn_rate: float = option(1.0, "The target's turning limit, in rad/s.", range=(0.01, 6.0))
    max_lead: float = option(
        0.05, "Metres by which the target may lead the tool.", range=(0.001, 0.5)
    )
    max_lead_angle: float = option(
        0.3, "Radians by which the target may lead the tool.", range=(0.01, 1.5)
    )
    twist_gain: float = option(
        5.0, "The twist is this many times the lead, per second.", range=(0.1, 20.0)
    )
    grip_input: str = option(
        "hand", "What closes the grip: the hand, or a button.", choices=("hand", "button")
    )
    joy_grip_button: int = option(
        -1, "The grip's button on joy; -1 listens to teleop/grip instead.", range=(-1, 63)
    )
    gripper_closed: float = option(
        0.03, "The pinch distance that gives opening 0, in metres.", range=(0.0, 0.2)
    )
    gripper_open: float = option(
        0.09, "The pinch distance that gives opening 1, in metres.", range=(0.0, 0.2)
    )
    max_gripper_speed: float = option(
        2.0, "The opening's speed limit, in strokes a second.", range=(0.01, 20.0)
    )
    gripper_positions: tuple[float, ...] = option(
        (), "The gripper joint's position when closed, then when open, for teleop/gripper_command."
    )
    gripper_joint: str = option(
        "", "The gripper's joint in joint_states. Empty means that it is not measured."
    )

    retarget: str = option(
        "", "A dex-retargeting config: a file, or a name such as leap_hand_right. Empty is none."
    )
    urdf_dir: str = option(
        "", "The folder that the config's urdf_path starts from; by default the config's own."
    )
    finger_message: str = option(
        "JointState", "The type of teleop/fingers.", choices=("JointState", "Float64MultiArray")
    )
    joint_names: tuple[str, ...] = option(
        (), "The URDF's joints to send, in order; by default all that are driven."
    )
    driver_joint_names: tuple[str, ...] = option(
        (), "The driver's name for each, where it is not the URDF's."
    )
    joint_signs: tuple[float, ...] = option(
        (), "1 or -1 for each: the driver gets sign x angle + offset."
    )
    joint_offsets: tuple[float, ...] = option(
        (), "The driver's position of each at the URDF's zero."
    )
    joint_lower: tuple[float, ...] = option(
        (), "Lower limits in the driver's terms; the URDF's hold as well."
    )
    joint_upper: tuple[float, ...] = option(
        (), "Upper limits in the driver's terms; the URDF's hold as well."
    )
    joint_home: tuple[float, ...] = option(
        (), "Where the joints start, in the driver's terms, if it reports none."
    )
    max_joint_speed: float = option(
        2.0, "The joints' speed limit, in rad/s; the URDF's holds too.", range=(0.01, 20.0)
    )
    squeeze: float = option(
        0.02, "Metres by which each fingertip aims inside the operator's grip.", range=(0.0, 0.05)
    )

    def __post_init__(self) -> None:
        for definition in fields(self):
            values = checked_value(definition, getattr(self, definition.name))
            if isinstance(values, tuple):
                _check_items(definition.name, values)
            object.__setattr__(self, definition.name, values)
        self._check_arm()
        self._check_gripper()
        self._check_fingers()

    @property
    def followed_side(self) -> Side:
        """The side of the operator's hand, with "auto" decided."""
        config_is_left = "left" in Path(self.retarget).name.lower()
        if self.operator_side == "left" or (self.operator_side == "auto" and config_is_left):
            return "left"
        return "right"

    @property
    def drives_arm(self) -> bool:
        return bool(self.base_from_camera) or self.arm_with_fingers or not self.retarget

    @property
    def speed_limits(self) -> np.ndarray:
        """(2,) in m/s and rad/s."""
        return np.array([self.max_speed, self.max_turn_rate])

    @property
    def lead_limits(self) -> np.ndarray:
        """(2,) in metres and radians."""
        return np.array([self.max_lead, self.max_lead_angle])

    def _check_arm(self) -> None:
        quaternion = self.base_from_camera
        if quaternion and not (len(quaternion) == 4 and abs(math.hypot(*quaternion) - 1) < 0.01):
            raise OptionError(
                f"base_from_camera must be a unit quaternion x, y, z, w, not {list(quaternion)}"
            )
        if self.box and not (
            len(self.box) == 6 and all(self.box[axis] < self.box[axis + 3] for axis in range(3))
        ):
            raise OptionError(
                f"box must be min x, y, z and then a larger max x, y, z, not {list(self.box)}"
            )

    def _check_gripper(self) -> None:
        if self.gripper_closed >= self.gripper_open:
            raise OptionError(
                f"gripper_closed ({self.gripper_closed}) must be under "
                f"gripper_open ({self.gripper_open})"
            )
        if self.joy_grip_button >= 0 and self.grip_input != "button":
            raise OptionError("joy_grip_button needs grip_input to be button")
        if self.joy_grip_button == self.joy_button >= 0:
            raise OptionError("joy_grip_button must be another button than joy_button")
        positions = self.gripper_positions
        if positions and not (len(positions) == 2 and positions[0] != positions[1]):
            raise OptionError(
                "gripper_positions must be two different numbers, closed and then open, "
                f"not {list(positions)}"
            )
        if self.gripper_joint and not positions:
            raise OptionError("gripper_joint needs gripper_positions, which give its range")

    def _check_fingers(self) -> None:
        if self.finger_message == "Float64MultiArray" and not self.joint_names:
            raise OptionError(
                "a Float64MultiArray carries no names, "
                "so joint_names must give the controller's order"
            )
        for name in _PER_JOINT:
            values = getattr(self, name)
            if values and len(values) != len(self.joint_names):
                raise OptionError(
                    f"{name} has {len(values)} values, but joint_names has {len(self.joint_names)}"
                )
        for names in (self.joint_names, self.driver_joint_names):
            if repeated := sorted({name for name in names if names.count(name) > 1}):
                raise OptionError(
                    f"each joint is named once, but {', '.join(repeated)} is repeated"
                )
        if any(abs(sign) != 1 for sign in self.joint_signs):
            raise OptionError(f"joint_signs must each be 1 or -1, not {list(self.joint_signs)}")


def _check_items(name: str, values: tuple[object, ...]) -> None:
    if name.endswith("_names"):
        if not all(isinstance(value, str) for value in values):
            raise OptionError(
                f"{name} must be a list of names; put numbers in quotes: {list(values)}"
            )
    elif not all(isinstance(value, int | float) and math.isfinite(value) for value in values):
        raise OptionError(f"{name} must be a list of finite numbers, not {list(values)}")
