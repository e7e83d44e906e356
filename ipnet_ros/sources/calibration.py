"""A calibration file, and which of its cameras took an image."""

import re
import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ipnet_ros.errors import InputError
from ipnet_ros.sources.calibration_camera import Camera, image_size, read_camera
from ipnet_ros.sources.calibration_formats import MAX_BYTES, load_document
from ipnet_ros.sources.calibration_keys import Fields, find_cameras
from ipnet_ros.sources.options import ReadOptions

# How far the principal point may lie from the image's centre, as a share of the width or height.
# Real lenses stay within a few percent, and the matrix of a similar resolution is 10% off or more.
_LARGEST_OFFSET = 0.08
# A file that states the size, or has a matrix for each frame, may describe a crop.
_LARGEST_OFFSET_OF_A_CROP = 0.24


class CalibrationFile:
    """The calibration of ROS, OpenCV, Open3D, RealSense, BOP or Kalibr, or a bare matrix.

    Of several cameras, the one whose section's name holds `stream` is preferred.
    """

    def __init__(self, path: Path, options: ReadOptions, stream: str = "depth") -> None:
        if not path.is_file():
            raise InputError(f"there is no calibration file {path}; give one with --camera-info")
        self._path = path
        self._rectified = options.rectified
        self._stream = stream
        self._latest: tuple[tuple[int, ...], Camera] | None = None
        with self._naming_the_file(), path.open("rb") as file:
            document = load_document(file.read(MAX_BYTES + 1))
            self._sections = {name: Fields(each) for name, each in find_cameras(document).items()}
            if not self._sections:
                keys = reprlib.repr(list(document))
                raise InputError(f"there is no camera_matrix among its keys, {keys}")
            if wanted := options.camera_info_section:
                if wanted not in self._sections:
                    raise InputError(f"it has no section {wanted}, only: {self._section_names()}")
                self._sections = {wanted: self._sections[wanted]}
            self._is_per_frame = not wanted and all(map(str.isdecimal, self._sections))
            if len(self._sections) == 1:  # A mistake is then named before any image is read.
                (fields,) = self._sections.values()
                read_camera(fields, self._rectified)

    @staticmethod
    def from_options(options: ReadOptions) -> "CalibrationFile | None":
        """The file that the user gave, if any."""
        if options.camera_info is None:
            options.refuse("camera_info_section", because="there is no --camera-info")
            return None
        return CalibrationFile(options.camera_info, options)

    def camera(self, image_shape: tuple[int, ...], image_name: str = "") -> Camera:
        """The camera for an image of shape (height, width). Raises if none can have taken it."""
        if self._latest and self._latest[0] == image_shape and not self._is_per_frame:
            return self._latest[1]
        height, width = image_shape[:2]
        with self._naming_the_file():
            camera = self._choose_camera(width, height, image_name)
            self._check_principal_point(camera, width, height)
        self._latest = (image_shape, camera)
        return camera

    def _camera_of_frame(self, image_name: str) -> Camera:
        """BOP has a section for each frame, named by the number in the image's name."""
        numbers = re.findall(r"\d+", image_name)
        for name in (numbers[-1], str(int(numbers[-1]))) if numbers else ():
            if name in self._sections:
                return read_camera(self._sections[name], self._rectified)
        raise InputError("it has no section for this frame; name one with --camera-info-section")

    def _choose_camera(self, width: int, height: int, image_name: str) -> Camera:
        if self._is_per_frame:
            return self._camera_of_frame(image_name)
        sections = self._sections
        of_this_stream = [
            name
            for name, fields in sections.items()
            if self._stream in f"{name} {fields.text('rostopic')}".lower()
        ]
        names = of_this_stream or list(sections)
        names = [name for name in names if image_size(sections[name]) == (width, height)] or names
        cameras = {read_camera(sections[name], self._rectified) for name in names}
        if len(cameras) > 1:
            raise InputError(
                f"it has several cameras ({self._section_names()}); "
                "choose with --camera-info-section"
            )
        return cameras.pop()

    def _check_principal_point(self, camera: Camera, width: int, height: int) -> None:
        lens = camera.intrinsics
        states_size = bool(lens.width and lens.height)
        if camera.is_cropped or (states_size and (lens.width, lens.height) != (width, height)):
            return  # DepthFrame refuses another size, and names both.
        offset = max(abs(lens.cx / width - 0.5), abs(lens.cy / height - 0.5))
        may_be_crop = states_size or self._is_per_frame
        if offset > (_LARGEST_OFFSET_OF_A_CROP if may_be_crop else _LARGEST_OFFSET):
            remedy = "its roi" if may_be_crop else "image_width and image_height"
            raise InputError(
                f"its principal point ({lens.cx:g}, {lens.cy:g}) is far from the centre of a "
                f"{width} x {height} image, so it seems to be for another size; "
                f"if the image is a crop, add {remedy}"
            )

    def _section_names(self) -> str:
        return ", ".join(name or "the top level" for name in list(self._sections)[:8])

    @contextmanager
    def _naming_the_file(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self._path}: {error}") from error
        except RecursionError as error:
            raise InputError(f"{self._path}: it is nested too deeply") from error
