"""The images of an episode's steps: colour, the mask of the person, and depth."""

from typing import NamedTuple

import cv2
import numpy as np

from ipnet_ros.camera.depth import to_metres
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.planes import Plane
from ipnet_ros.geometry.transforms import transform_points
from ipnet_ros.outputs.demonstrations.mask import draw_mask, person_points
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.sightings import hands_at
from ipnet_ros.outputs.demonstrations.spans import longest_step
from ipnet_ros.outputs.demonstrations.tracks import Tracks, first_cameras_frames
from ipnet_ros.sources.colour import ColourImage, ColourSource
from ipnet_ros.sources.source import Frame, Source

COLOUR, GREY_DEPTH = "colour", "grey_depth"
_BLACK_M = 2.0


class Pictures(NamedTuple):
    """One instant. A policy looks at `image`, which is the depth in grey if there is no colour."""

    kind: str  # of the image: COLOUR or GREY_DEPTH
    image: np.ndarray  # (H, W, 3) uint8 RGB
    mask: np.ndarray  # (H, W) bool, of that image
    depth: np.ndarray | None  # uint16 millimetres, in the depth camera's own view


class PictureReader:
    """Goes once through a recording's first camera. `table` is in the frame of `tracks`."""

    def __init__(
        self,
        source: Source,
        colour: ColourSource | None,
        tracks: Tracks,
        table: Plane | None,
        options: DemonstrationOptions,
        is_mirrored: bool,
    ) -> None:
        self._colour = colour
        self._tracks = tracks
        self._table = table
        self._options = options
        self._is_mirrored = is_mirrored
        self._longest_offset = longest_step(next(iter(source.cameras.values())).fps)
        self._frames = first_cameras_frames(source, tracks.start_ns)
        self._current = next(self._frames)
        self._next = next(self._frames, None)

    def pictures_at(self, seconds: float) -> Pictures:
        """Those of the nearest frame. Times must rise. Raises `InputError` if any is missing."""
        while self._next and abs(self._next[0] - seconds) <= abs(self._current[0] - seconds):
            self._current, self._next = self._next, next(self._frames, None)
        frame_seconds, frame = self._current
        if abs(frame_seconds - seconds) > self._longest_offset:
            raise InputError("the first camera has no frame")
        points = self._person_points(frame, frame_seconds)

        depth = self._millimetres(frame) if self._options.depth else None
        if self._colour:
            colour = self._colour.image_of(frame)
            return Pictures(COLOUR, *self._colour_and_mask(colour, frame, points), depth)
        metres = self._millimetres(frame) / 1000
        grey = np.where(metres > 0, 255 * np.clip(1 - metres / _BLACK_M, 0, 1), 0).astype(np.uint8)
        image = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
        return Pictures(GREY_DEPTH, image, _mask_in_depth(points, frame, grey.shape[::-1]), depth)

    def _millimetres(self, frame: Frame) -> np.ndarray:
        size = self._stored_size((frame.image.width, frame.image.height))
        metres = cv2.resize(
            to_metres(frame.image.depth), size, interpolation=cv2.INTER_NEAREST_EXACT
        )
        return np.rint(metres * 1000).clip(0, 65535).astype(np.uint16)

    def _person_points(self, frame: Frame, seconds: float) -> np.ndarray:
        pose = frame.placement.camera_from_world
        camera_from_world = np.eye(4) if pose is None else pose
        # Always copies, as a hand keeps its mesh, and a long recording's would fill the memory.
        hands = hands_at(self._tracks.sightings, seconds)
        hands = [hand.transformed(camera_from_world) for hand in hands]
        table = self._table and self._table.transformed(camera_from_world)
        return person_points(frame.image, hands, table)

    def _colour_and_mask(
        self, image: ColourImage, frame: Frame, points: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        height, width, _ = image.pixels.shape
        size = self._stored_size((width, height))
        colour = cv2.resize(image.pixels, size, interpolation=cv2.INTER_AREA)
        if image.intrinsics is None:
            return self._unmirrored(colour), _mask_in_depth(points, frame, size)
        # The colour camera's calibration describes its images as they are stored.
        points = points * (-1, 1, 1) if self._is_mirrored else points
        points = transform_points(image.colour_from_depth, points)
        mask = draw_mask(points, image.intrinsics, (width, height), size)
        return self._unmirrored(colour), self._unmirrored(mask)

    def _unmirrored(self, image: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(image[:, ::-1]) if self._is_mirrored else image

    def _stored_size(self, size: tuple[int, int]) -> tuple[int, int]:
        """Video needs even sides."""
        zoom = min(self._options.image_width / size[0], 1.0)
        width, height = (max(2 * round(zoom * side / 2), 2) for side in size)
        return width, height


def _mask_in_depth(points: np.ndarray, frame: Frame, size: tuple[int, ...]) -> np.ndarray:
    image = frame.image
    return draw_mask(points, image.intrinsics, (image.width, image.height), size)
