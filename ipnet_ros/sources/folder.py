"""The depth frames of a folder of images, or of one NPY or NPZ stack."""

from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.errors import InputError
from ipnet_ros.sources.calibration import CalibrationFile
from ipnet_ros.sources.correction import corrected
from ipnet_ros.sources.file_names import frame_numbers_in, natural_order, series, times_in
from ipnet_ros.sources.folder_layout import (
    CALIBRATION_NAME,
    dataset_folders,
    find_calibration,
    find_depth_images,
)
from ipnet_ros.sources.image_file import ImageFile
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.source import DEFAULT_FPS, Faults, Frame, Source

_TUM_UNIT = 1 / 5000
# BOP and ScanNet name their files by frame number, however many frames they skip.
_NUMBERED_LAYOUTS = ("scene_camera.json", "intrinsic_depth.txt", "_info.txt")


class FolderSource(Source):
    """Frames in the order of the times or frame numbers in their files' names."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        options.refuse("topic", "camera_info_topic", because=f"{path} has no topics")
        self._options = options
        files = sorted(find_depth_images(path, options), key=lambda file: natural_order(file.name))
        self.name = options.pattern or series(files[0].name)
        self.frame_count = sum(file.frame_count for file in files)
        self.remarks: list[str] = []

        calibration = options.camera_info or find_calibration(path, files)
        if calibration not in (options.camera_info, path / CALIBRATION_NAME):
            self.remarks.append(f"The calibration is {calibration}.")
        # Depth that was aligned to the colour image has the colour camera's intrinsics.
        image_name = f"{files[0].path.resolve().parent.name}/{files[0].name}"
        stream = "color" if "aligned" in image_name.lower() else "depth"
        self._calibration = CalibrationFile(calibration, options, stream)
        self._layout_unit = None
        if not options.depth_scale and _is_tum_layout(path):
            self._layout_unit = _TUM_UNIT
            self.remarks.append(
                "With depth.txt, as in TUM's data sets, 5000 units are taken for a metre; "
                "--depth-scale gives another unit."
            )

        self._frame_period_ns = 10**9 / (options.fps or DEFAULT_FPS)
        stamps_ns = self._stamp_files(files, calibration.name in _NUMBERED_LAYOUTS)
        self._files = sorted(zip(stamps_ns, files, strict=True), key=lambda pair: pair[0])
        period_ns = self._frame_period_ns
        if self.frame_count == len(files) > 1:
            period_ns = float(np.median(np.diff(sorted(stamps_ns))))
        self.fps = round(max(10**9 / period_ns, 0.1), 2)

    def frames(self, faults: Faults) -> Iterator[Frame]:
        for first_stamp_ns, file in self._files:
            try:
                for index, raw in enumerate(file.read()):
                    image = self._corrected(raw, file)
                    stamp_ns = first_stamp_ns + round(index * self._frame_period_ns)
                    name = f"{file.name}[{index}]" if file.frame_count > 1 else file.name
                    yield Frame(image, stamp_ns, file_name=name)
            except InputError as error:
                faults.add(f"{file.name}: {error}")

    def _corrected(self, raw: np.ndarray, file: ImageFile) -> DepthFrame:
        camera = self._calibration.camera(raw.shape, file.name)
        # Floating-point images are metres, whatever unit the sensor had.
        unit = None if raw.dtype.kind == "f" else camera.depth_unit or self._layout_unit
        return corrected(raw, camera.intrinsics, self._options, unit)

    def _stamp_files(self, files: list[ImageFile], are_numbered: bool) -> list[int]:
        """The stamp of each file's first frame, in nanoseconds."""
        names = [file.name for file in files]
        has_stacks = any(file.frame_count > 1 for file in files)
        times = None if has_stacks or are_numbered else times_in(names)
        if times and not self._options.fps:
            if times.guessed_unit:
                self.remarks.append(
                    f"The numbers in the files' names are taken for {times.guessed_unit}; "
                    "--fps spaces the frames evenly instead."
                )
            return [round(seconds * 10**9) for seconds in times.seconds]

        numbers = None if has_stacks else frame_numbers_in(names)
        if times:
            ranks = {time: rank for rank, time in enumerate(sorted(times.seconds))}
            numbers = [ranks[time] for time in times.seconds]
        if not numbers:
            numbers = list(accumulate((file.frame_count for file in files[:-1]), initial=0))
        first = min(numbers)
        return [round((number - first) * self._frame_period_ns) for number in numbers]


def _is_tum_layout(path: Path) -> bool:
    return any((folder / "depth.txt").is_file() for folder in dataset_folders(path))
