"""A folder of depth images with a calibration file."""

import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from ipnet_ros.errors import InputError
from ipnet_ros.sources.calibration import CALIBRATION_NAME, read_calibration
from ipnet_ros.sources.image_file import IMAGE_SUFFIXES, holds_depth, read_depth
from ipnet_ros.sources.recording import (
    Faults,
    MessageSink,
    ReadOptions,
    RecordedFrame,
    Recording,
    natural_order,
)

FRAME_ID = "camera_depth_optical_frame"
_NUMBER = re.compile(r"\d+")


class FolderRecording(Recording):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.fps, self.options = path, options.fps, options
        self._names = _depth_names(path, options.pattern)
        self.frame_count = len(self._names)
        self.source = options.pattern or _series(self._names[0])
        self._intrinsics = read_calibration(
            options.camera_info or path / CALIBRATION_NAME, options.rectified
        )

    def frames(self, faults: Faults, copy: MessageSink | None = None) -> Iterator[RecordedFrame]:
        for index, name in enumerate(self._names):
            try:
                image = self.options.depth_frame(read_depth(self.path / name), self._intrinsics)
            except InputError as error:
                faults.add(f"{name}: {error}")
                continue
            stamp_ns = round(index * 10**9 / self.fps)
            yield RecordedFrame(image, stamp_ns, stamp_ns, FRAME_ID, name)


def _depth_names(folder: Path, pattern: str | None) -> list[str]:
    kinds = {
        path.name: holds_depth(path)
        for path in folder.iterdir()
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not path.name.startswith(".")
        and fnmatch(path.name, pattern or "*")
    }
    depth_series = {_series(name) for name, is_depth in kinds.items() if is_depth}
    # A damaged file among depth images keeps its place in time, and is reported when its turn comes.
    names = [
        name
        for name, kind in kinds.items()
        if kind is not False and _series(name) in (depth_series or [_series(name)])
    ]
    if not names:
        matching = f" that match {pattern}" if pattern else ""
        others = f"; its {len(kinds)} images are colour or 8-bit" if kinds else ""
        raise InputError(
            f"{folder} has no depth images (16-bit PNG, PGM or TIFF, or NPY){matching}{others}"
        )
    return sorted(names if pattern else _one_series(folder, names), key=natural_order)


def _one_series(folder: Path, names: list[str]) -> list[str]:
    """A frame number under two names, as with infrared beside depth, means that the files are not one sequence."""
    numbers = [tuple(found) for name in names if (found := _NUMBER.findall(name))]
    if len(set(numbers)) == len(numbers):
        return names
    series = sorted({_series(name) for name in names})
    named_depth = [name for name in series if "depth" in name.lower()]
    if len(named_depth) != 1:
        raise InputError(
            f"{folder} has several series of images ({', '.join(series[:8])}); choose with --pattern"
        )
    return [name for name in names if _series(name) == named_depth[0]]


def _series(name: str) -> str:
    return _NUMBER.sub("*", name)
