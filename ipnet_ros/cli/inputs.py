"""The options of the commands that follow hands through a recording."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from ipnet_ros.errors import OptionError

Input = Annotated[
    Path,
    typer.Argument(metavar="INPUT", help="A folder of depth images, a rosbag2 or a ROS 1 bag."),
]
Topic = Annotated[str | None, Option(help="A bag's depth topic, if it has several.")]
CameraInfoTopic = Annotated[str | None, Option(help="Its CameraInfo, if that is not beside it.")]
CameraInfoFile = Annotated[
    Path | None, Option(help="A calibration file to use instead of the input's.")
]
Rectified = Annotated[
    bool, Option("--rectified", help="The images are undistorted: use P, not K and D.")
]
Pattern = Annotated[str | None, Option(help="Which of a folder's files to read, as in 'depth_*'.")]
Fps = Annotated[float, Option(help="The rate that stamps a folder's images.")]
DepthScale = Annotated[float, Option(help="Metres per unit of 16-bit depth.")]
OnlySide = Annotated[str, Option(help="any, left or right.")]
Workspace = Annotated[
    str, Option(metavar="BOX", help="Follow hands only in x,y,z,x,y,z: min, then max.")
]
Excluded = Annotated[
    list[str] | None, Option(metavar="BOX", help="Ignore hands in it; may be repeated.")
]
PoseWeights = Annotated[
    Path | None, Option(help="Pose weights to use instead of the shipped ones.")
]
DetectorWeights = Annotated[Path | None, Option(help="The same for the detector.")]


def shipped_weights() -> list[Path]:
    """The weights files that a command reads unless it is given others."""
    return list((Path(__file__).parents[1] / "assets").glob("*.safetensors"))


def boxes(workspace: str, excluded: list[str] | None) -> dict[str, list[float]]:
    """As `HandTracker`'s keywords."""
    return {
        "workspace": _box("--workspace", workspace) if workspace else [],
        "excluded": [number for box in excluded or () for number in _box("--excluded", box)],
    }


def _box(name: str, text: str) -> list[float]:
    try:
        numbers = [float(number) for number in text.strip("[] ").replace(",", " ").split()]
    except ValueError:
        numbers = []
    if len(numbers) != 6:
        raise OptionError(
            f"{name} takes min x,y,z and max x,y,z in metres, as in -0.3,-0.3,0.2,0.3,0.3,1; not {text!r}"
        )
    return numbers
