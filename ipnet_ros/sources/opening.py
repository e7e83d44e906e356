"""Tells a bag from a folder of images."""

from pathlib import Path

from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.sources.bag import BagRecording
from ipnet_ros.sources.folder import FolderRecording
from ipnet_ros.sources.recording import ReadOptions, Recording

_BAG_SUFFIXES = (".mcap", ".db3", ".bag", ".active")
_ROSBAG2_FILES = ("*.mcap", "*.db3", "*.mcap.zstd", "*.db3.zstd")


def open_recording(path: Path, options: ReadOptions) -> Recording:
    """A recording with at least one usable frame; close it after use."""
    recording: Recording
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if path.is_dir() and not any(any(path.glob(files)) for files in _ROSBAG2_FILES):
        if options.topic or options.camera_info_topic:
            raise OptionError(f"{path} is a folder without a bag, so it has no topics")
        recording = FolderRecording(path, options)
    elif path.is_dir() or path.suffix in _BAG_SUFFIXES:
        recording = BagRecording(path, options)
    else:
        raise InputError(f"{path} is neither a folder nor a bag ({', '.join(_BAG_SUFFIXES[:3])})")
    try:
        recording.check_usable()
    except BaseException:
        recording.close()
        raise
    return recording
