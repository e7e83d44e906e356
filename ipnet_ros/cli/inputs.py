"""The options of the commands that follow hands through a recording."""

from pathlib import Path
from typing import Annotated

from typer import Option

from ipnet_ros.errors import OptionError

Topic = Annotated[str | None, Option(help="A bag's depth topic, if it has several.")]
Topics = Annotated[
    list[str] | None,
    Option("--topic", help="A bag's depth topic, if it has several; repeat it for each camera."),
]
FrameIds = Annotated[
    list[str] | None,
    Option(
        "--frame-id",
        help="The camera's optical frame; repeat it for each camera.",
        show_default="the images' own, or the folders' names",
    ),
]
CameraInfoTopic = Annotated[str | None, Option(help="Its CameraInfo, if that is not beside it.")]
CameraInfoFile = Annotated[
    Path | None, Option(help="A calibration file to use instead of the input's.")
]
CameraInfoSection = Annotated[
    str | None, Option(help="The camera to take from a calibration file with several, as in cam1.")
]
Rectified = Annotated[
    bool, Option("--rectified", help="The images are undistorted: use P, not K and D.")
]
Pattern = Annotated[str | None, Option(help="Which of a folder's files to read, as in 'depth_*'.")]
Fps = Annotated[
    float | None,
    Option(
        help="The frame rate of a camera, or of a folder's images.",
        show_default="the times in the files' names, or 30",
    ),
]
DepthScale = Annotated[
    float | None,
    Option(
        help="Metres per unit of depth.",
        show_default="the input's own, or 0.001 for integers and 1 for floats",
    ),
]
Mirrored = Annotated[bool, Option("--mirrored", help="The images are flipped left to right.")]
Radial = Annotated[
    bool, Option("--radial", help="Depth is measured along each ray, not along the optical axis.")
]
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
    """The --workspace and --excluded options, as `HandTracker`'s keywords."""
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
            f"{name} takes min x,y,z and max x,y,z in metres, "
            f"as in -0.3,-0.3,0.2,0.3,0.3,1; not {text!r}"
        )
    return numbers
