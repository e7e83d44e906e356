"""How recordings become episodes."""

import math
from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.errors import OptionError
from ipnet_ros.geometry.transforms import rigid_transform
from ipnet_ros.options import checked_value, option

_LONGEST_OFFSET_M = 1.0


@dataclass(frozen=True)
class DemonstrationOptions:
    """The options of `ipnet demonstrations` with the same names. Bad values raise `OptionError`."""

    task: str = option("", "What the episodes show, in words.")
    side: str = option(
        "auto",
        "The hand to export; auto is the one that travels farther in each recording.",
        choices=("auto", "left", "right", "both"),
    )
    rate: int = option(30, "The data set's frames per second.", range=(1, 120))
    speed: float = option(1.0, "0.5 makes each episode take twice as long.", range=(0.05, 2.0))
    tool_offset: tuple[float, ...] = option(
        (), "The tool's pose in the grasp's frame: x,y,z in metres, or with roll,pitch,yaw degrees."
    )
    clearance: float = option(
        0.01, "The tool stays this many metres above the table.", range=(0.0, 0.5)
    )
    rest: float = option(
        1.0, "Seconds for which an open hand rests or is away between episodes.", range=(0.3, 3600)
    )
    min_confidence: float = option(
        0.8, "An episode with a stretch of lower confidence is left out.", range=(0.0, 1.0)
    )
    robot: str = option("", "Export the joints of panda, panda_allegro or a robot's YAML file.")
    retarget: tuple[str, ...] = option(
        (), "Export a robot hand's joints, by a dex-retargeting config; left, then right for two."
    )
    urdf_dir: str = option("", "The folder of the URDF that --retarget names.")
    colour: str = option("", "The colour topic, folder or pattern of files, or none.")
    depth: bool = option(False, "Store the depth images too.")
    image_width: int = option(640, "Wider images are scaled down to this.", range=(32, 4096))

    def __post_init__(self) -> None:
        for definition in fields(self):
            value = checked_value(definition, getattr(self, definition.name))
            object.__setattr__(self, definition.name, value)
        if not self.task.strip():
            raise OptionError("--task must say in words what the episodes show")
        if len(self.tool_offset) not in (0, 3, 6) or not all(map(math.isfinite, self.tool_offset)):
            raise OptionError("--tool-offset takes x,y,z, or x,y,z,roll,pitch,yaw")
        if math.hypot(*self.tool_offset[:3]) > _LONGEST_OFFSET_M:
            raise OptionError(f"--tool-offset is in metres, and at most {_LONGEST_OFFSET_M:g} long")
        if self.robot and self.retarget:
            raise OptionError("give --robot or --retarget; a robot's file names its own hand")
        if self.robot and self.side == "both":
            raise OptionError("--robot has one arm, so it cannot follow --side both")
        if self.retarget and len(self.retarget) != (2 if self.side == "both" else 1):
            raise OptionError("give --retarget once or, with --side both, for left and then right")

    @property
    def hand_from_tool(self) -> np.ndarray:
        """`tool_offset` as a 4 x 4 transform."""
        numbers = np.zeros(6)
        numbers[: len(self.tool_offset)] = self.tool_offset
        rotation = Rotation.from_euler("xyz", numbers[3:], degrees=True)
        return rigid_transform(rotation.as_matrix(), numbers[:3])
