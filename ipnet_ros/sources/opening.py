"""Opens the source that a user names."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from ipnet_ros.errors import InputError
from ipnet_ros.sources.bag import BagSource
from ipnet_ros.sources.bag_reader import ROS1_ENDINGS, ROS2_ENDINGS
from ipnet_ros.sources.folder import FolderSource
from ipnet_ros.sources.image_file import ARRAY_SUFFIXES
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.realsense import RealSenseSource
from ipnet_ros.sources.source import Faults, Source


def open_source(
    name: str, options: ReadOptions, should_stop: Callable[[], bool] = lambda: False
) -> Source:
    """Open a recording's path, "sim", "realsense" or "realsense:SERIAL". Close it after use.

    A path that exists wins over a name. `should_stop` ends the wait for an unplugged camera.
    """
    kind, _, serial = name.partition(":")
    source: Source
    if Path(name).exists():
        source = open_recording(Path(name), options)
    elif name == "sim":
        from ipnet_ros.sources.simulator import SimulatorSource  # Slow to import.

        source = SimulatorSource(options)
    elif kind == "realsense":
        source = RealSenseSource(options, serial or None, should_stop)
    else:
        raise InputError(f"{name} does not exist; name a folder, a bag, realsense or sim")
    source.provenance = {"path": name, "options": asdict(options)}
    return source


def open_recording(path: Path, options: ReadOptions) -> Source:
    """Open a folder, an array file or a bag with at least one usable frame. Close it after use."""
    source: Source
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if _is_bag(path):
        source = BagSource(path, options)
    elif path.is_dir() or path.suffix.lower() in ARRAY_SUFFIXES:
        source = FolderSource(path, options)
    else:
        raise InputError(
            f"{path} is not a folder, a bag (.mcap, .db3, .bag) or a stack of frames (.npy, .npz)"
        )
    with ExitStack() as on_error:
        on_error.callback(source.close)
        faults = Faults()
        if next(source.frames(faults), None) is None:
            cause = faults.first[0] if faults.first else "it is empty"
            raise InputError(f"{path} has no usable depth frame: {cause}")
        on_error.pop_all()
    return source


def _is_bag(path: Path) -> bool:
    if path.is_dir():
        return any(file.name.endswith(ROS2_ENDINGS) for file in path.iterdir())
    return path.name.endswith(ROS1_ENDINGS + ROS2_ENDINGS)
