"""What a MuJoCo model does not say of a robot: its tool, its gripper, and how to teleoperate it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import yaml

from ipnet_ros.errors import OptionError
from ipnet_ros.teleop.options import TeleopOptions

BUILT_IN = ("panda", "panda_allegro")
FORMAT_VERSION = 1
_ASSETS = Path(__file__).parents[2] / "assets"


@dataclass(frozen=True)
class RobotDescription:
    """The names in an MJCF file that a `SimulatedRobot` needs."""

    mjcf: Path  # an .xml file, or a .zip of one with its meshes
    tool: str  # the site or the body that follows the target pose
    arm_joints: tuple[str, ...] = ()  # by default, all between the base and the tool
    gripper: str = ""  # the actuator of a parallel gripper
    gripper_controls: tuple[float, ...] = ()  # its control when closed, then open; or its range
    teleop: Mapping[str, Any] = field(default_factory=dict)  # keywords of `TeleopOptions`

    def teleop_options(self, **options: Any) -> TeleopOptions:
        """The options that drive this robot, with `options` over them."""
        return TeleopOptions(**{**self.teleop, **options})


def load_description(robot: str | Path) -> RobotDescription:
    """Reads a built-in robot by its name, or a YAML file with the fields of `RobotDescription`."""
    path = _ASSETS / f"{robot}.yaml" if robot in BUILT_IN else Path(robot).expanduser()
    if not path.is_file() or path.suffix.lower() not in (".yaml", ".yml"):
        raise OptionError(
            f"the robot must be {' or '.join(BUILT_IN)}, or a YAML file that names an MJCF model "
            f"and its tool, not {str(robot)!r}"
        )
    try:
        entries = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise OptionError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not (isinstance(entries, dict) and entries.get("mjcf") and entries.get("tool")):
        raise OptionError(
            f"{path} must give mjcf, the model's file, and tool, a site or body in it"
        )
    if str(entries.pop("version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise OptionError(f"{path} is not of version {FORMAT_VERSION}; update ipnet_ros")

    entries = {key: value for key, value in entries.items() if value is not None}
    _check_keys(entries, RobotDescription, str(path))
    teleop = entries.get("teleop", {})
    _check_keys(teleop, TeleopOptions, f"teleop in {path}")
    # Files are named from the YAML file's folder. retarget may also name one of the library's own.
    for key in ("retarget", "urdf_dir"):
        if teleop.get(key) and (beside := path.parent / str(teleop[key])).exists():
            teleop[key] = str(beside)
    try:
        return RobotDescription(
            mjcf=path.parent / Path(entries["mjcf"]).expanduser(),
            tool=str(entries["tool"]),
            arm_joints=tuple(map(str, entries.get("arm_joints", ()))),
            gripper=str(entries.get("gripper", "")),
            gripper_controls=tuple(map(float, entries.get("gripper_controls", ()))),
            teleop=teleop,
        )
    except (TypeError, ValueError) as error:
        raise OptionError(
            f"in {path}, mjcf must be a path, arm_joints a list of names, "
            "and gripper_controls two numbers"
        ) from error


def _check_keys(entries: object, kind: type, where: str) -> None:
    if not isinstance(entries, dict):
        raise OptionError(f"{where} must be a mapping of names to values")
    known = [definition.name for definition in fields(kind)]
    if unknown := [str(key) for key in entries if key not in known]:
        raise OptionError(f"{where} has no {', '.join(unknown)}; it takes {', '.join(known)}")
