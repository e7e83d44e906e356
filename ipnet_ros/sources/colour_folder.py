"""Colour images in files, paired with a folder's depth by the times or numbers in their names."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from ipnet_ros.errors import InputError
from ipnet_ros.sources.calibration import CalibrationFile
from ipnet_ros.sources.colour import ColourImage, ColourSource, check_offset, decode_picture
from ipnet_ros.sources.file_names import (
    frame_numbers_in,
    names_other_image,
    natural_order,
    series,
    times_in,
)
from ipnet_ros.sources.folder_layout import CALIBRATION_NAME, dataset_folders, find_depth_images
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.source import DEFAULT_FPS, Frame

_SUFFIXES = (".jpg", ".jpeg", ".png", ".ppm", ".bmp", ".webp", ".tif", ".tiff")
_NAMED_COLOUR = re.compile(r"colou?r|rgb(?!d)", re.IGNORECASE)


class ColourFolder(ColourSource):
    """The images are taken to be aligned with the depth, unless a camera_info.yaml is beside them.

    Names that hold times are paired by those, and others by their frame numbers.
    """

    def __init__(self, files: Sequence[Path], depth_path: Path, options: ReadOptions) -> None:
        depth_files = find_depth_images(depth_path, options)
        depth_names = [
            f"{file.name}[{index}]" if file.frame_count > 1 else file.name
            for file in sorted(depth_files, key=lambda file: natural_order(file.name))
            for index in range(file.frame_count)
        ]
        fps = options.fps or DEFAULT_FPS
        depth_times, depth_clock = _times(depth_names, fps)
        self._times, colour_clock = _times([file.name for file in files], fps)
        if depth_clock != colour_clock:
            raise InputError(
                f"the depth images are named by {depth_clock}, but those in {files[0].parent} by "
                f"{colour_clock}, so they cannot be paired; --colour none leaves colour out"
            )
        self._depth_times = dict(zip(depth_names, depth_times, strict=True))
        self._files = files

        calibration = files[0].parent / CALIBRATION_NAME
        is_own = calibration.is_file() and files[0].parent != depth_files[0].path.parent
        is_own &= files[0].parent not in dataset_folders(depth_path)
        self._calibration = CalibrationFile(calibration, ReadOptions(), "color") if is_own else None
        if is_own:
            self.remarks = ["For the mask, the colour camera is taken to be at the depth camera."]

    def image_of(self, frame: Frame) -> ColourImage:
        offsets = self._times - self._depth_times[frame.file_name or ""]
        nearest = int(np.abs(offsets).argmin())
        check_offset(offsets[nearest])
        with self._files[nearest].open("rb") as file:
            pixels = decode_picture(file)
        if self._calibration:
            return ColourImage(pixels, self._calibration.camera(pixels.shape[:2]).intrinsics)
        if not self.remarks and pixels.shape[:2] != frame.image.depth.shape:
            self.remarks = [
                "The colour images have another size than the depth. For the mask, both are taken "
                f"to show the same view; a {CALIBRATION_NAME} in their own folder says otherwise."
            ]
        return ColourImage(pixels)


def find_colour_files(depth_path: Path, wanted: str | None) -> list[Path]:
    """The one series of colour images, in order, or none.

    `wanted` is a folder or a pattern, absolute or within the recording. Without it, the
    recording's folder is searched, and its subfolders with colour or rgb in their names.
    """
    own_folders = dataset_folders(depth_path)
    files = _wanted_files(own_folders, wanted) if wanted else _nearby_files(own_folders)
    by_series = defaultdict(list)
    for file in files:
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith("."):
            by_series[f"{file.parent.name}/{series(file.name)}"].append(file)
    found = [name for name, each in by_series.items() if len(each) > 1 and _is_colour(each)]
    if not wanted:
        # Depth is often saved in false colours too.
        found = [name for name in found if not _is_named_as_other_image(by_series[name][0])]
        found = [name for name in found if _NAMED_COLOUR.search(name)] or found
    if len(found) > 1:
        raise InputError(
            f"{depth_path} has several series of colour images ({', '.join(sorted(found))}); "
            "choose with --colour"
        )
    if wanted and not found:
        raise InputError(f"--colour {wanted} names no series of colour images for {depth_path}")
    chosen = by_series[found[0]] if found else []
    return sorted(chosen, key=lambda file: natural_order(file.name))


def _wanted_files(own_folders: Sequence[Path], wanted: str) -> list[Path]:
    for place in (folder / wanted for folder in own_folders):
        if files := _nearby_files([place]) if place.is_dir() else [*place.parent.glob(place.name)]:
            return files
    return []


def _nearby_files(own_folders: Sequence[Path]) -> list[Path]:
    files = list(own_folders[0].iterdir())
    for folder in own_folders:
        for entry in folder.iterdir():
            is_colour_folder = entry.is_dir() and _NAMED_COLOUR.search(entry.name)
            if is_colour_folder and "depth" not in entry.name.lower():
                files += entry.iterdir()
    return files


def _is_named_as_other_image(file: Path) -> bool:
    return names_other_image(file.name) or "depth" in file.name.lower()


def _is_colour(files: Sequence[Path]) -> bool:
    """Judges by the first header that can be read."""
    for file in files:
        with suppress(OSError, ValueError), Image.open(file) as picture:
            return picture.mode in ("RGB", "RGBA")
    return False


def _times(names: Sequence[str], fps: float) -> tuple[np.ndarray, str]:
    """The seconds that the names give, and what they give them by."""
    if times := times_in(names):
        return np.array(times.seconds, np.float64), "time"
    return np.array(frame_numbers_in(names) or range(len(names))) / fps, "number"
