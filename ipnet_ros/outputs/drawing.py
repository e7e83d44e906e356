"""Pictures of depth with what the tracker saw in it, as uint8 (height, width, 3) in BGR order."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ipnet_ros.hand.skeleton import BONES, WRIST
from ipnet_ros.objects.models import BOX_EDGES, load_object

if TYPE_CHECKING:
    from ipnet_ros.camera.crop import Crop
    from ipnet_ros.camera.intrinsics import Intrinsics
    from ipnet_ros.objects.tracker import HeldObject
    from ipnet_ros.tracking.hand import Hand

Colour = tuple[int, int, int]

FINGER_COLOURS: tuple[Colour, ...] = (
    (70, 70, 255),
    (0, 165, 255),
    (60, 235, 255),
    (110, 240, 110),
    (255, 130, 240),
)
_WHITE, _GREY, _BLACK = (255, 255, 255), (190, 190, 190), (0, 0, 0)
_OBJECT_COLOUR = (100, 230, 130)
_NEAR_MM, _FAR_MM = 300, 4000
_SUBPIXEL_BITS = 4


def _shades() -> np.ndarray:
    """The colour map's index for each millimetre. The range is fixed, so videos do not flicker."""
    millimetres = np.clip(np.arange(2**16), _NEAR_MM, _FAR_MM)
    shades = 255 - 200 * np.log(millimetres / _NEAR_MM) / np.log(_FAR_MM / _NEAR_MM)
    shades[[0, -1]] = 0
    return shades.astype(np.uint8)


_SHADES = _shades()
_STEPS_PER_SLOPE = 16
# The brightness of a surface, by its slope in steps.
_LIGHT = (90 + 165 / np.hypot(1, np.arange(256) / (2 * _STEPS_PER_SLOPE))).astype(np.uint8)


def colour_depth(depth: np.ndarray) -> np.ndarray:
    """Colour uint16 millimetres or floating-point metres: near is pale, far is dark blue.

    Pixels without a measurement are black.
    """
    if depth.dtype.kind == "f":
        depth = np.where((depth > 0) & (depth < 65), depth * 1000 + 0.5, 0).astype(np.uint16)
    colours = cv2.applyColorMap(_SHADES.take(depth), cv2.COLORMAP_OCEAN)
    return cv2.multiply(colours, cv2.cvtColor(_relief(depth), cv2.COLOR_GRAY2BGR), scale=1 / 255)


def _relief(millimetres: np.ndarray) -> np.ndarray:
    """Darkens surfaces that turn away from the camera, so that fingers show against the palm."""
    depth = cv2.blur(millimetres.astype(np.float32), (3, 3))
    step_x = cv2.Sobel(depth, -1, 1, 0, scale=1 / 8)
    step_y = cv2.Sobel(depth, -1, 0, 1, scale=1 / 8)
    step = cv2.magnitude(step_x, step_y)
    # A pixel is about depth / width across, on the usual lenses.
    slope = cv2.divide(step, depth + 1, scale=depth.shape[1] * _STEPS_PER_SLOPE)
    return cv2.LUT(cv2.convertScaleAbs(slope), _LIGHT)


def draw_skeleton(image: np.ndarray, joints: np.ndarray, intrinsics: "Intrinsics") -> None:
    points = _fixed_point_pixels(joints, intrinsics)
    if points is None:
        return
    thickness = _thickness(image)
    for parent, joint in BONES:
        colour = FINGER_COLOURS[(joint - 1) // 4]
        cv2.line(
            image, points[parent], points[joint], colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS
        )
    for point in points:
        cv2.circle(
            image,
            point,
            thickness << _SUBPIXEL_BITS,
            _WHITE,
            cv2.FILLED,
            cv2.LINE_AA,
            _SUBPIXEL_BITS,
        )


def draw_frame(
    depth: np.ndarray,
    intrinsics: "Intrinsics",
    hands: Iterable["Hand"] = (),
    crops: Iterable["Crop"] = (),
    objects: Iterable["HeldObject"] = (),
) -> np.ndarray:
    """The coloured depth with each crop's outline, object's box and hand's skeleton."""
    image = colour_depth(depth)
    for crop in crops:
        if corners := _fixed_point_pixels(crop.outline(), intrinsics):
            cv2.polylines(
                image, [np.array(corners, np.int32)], True, _GREY, 1, cv2.LINE_AA, _SUBPIXEL_BITS
            )
    for held in objects:
        box = load_object(held.name).corners @ held.pose[:3, :3].T + held.pose[:3, 3]
        if corners := _fixed_point_pixels(box, intrinsics):
            edges = list(np.array(corners, np.int32)[BOX_EDGES])
            cv2.polylines(
                image, edges, False, _OBJECT_COLOUR, _thickness(image), cv2.LINE_AA, _SUBPIXEL_BITS
            )
        _draw_label(image, held.name, box[:1], intrinsics)
    for hand in hands:
        draw_skeleton(image, hand.joints, intrinsics)
        label = f"{hand.side}{'' if hand.side_is_sure else '?'} #{hand.track_id}"
        _draw_label(image, label, hand.joints[[WRIST]], intrinsics)
    return image


class Mosaic:
    """The latest picture of each camera, in a grid whose tiles have the size of the first."""

    def __init__(self, cameras: Sequence[str]) -> None:
        self._cameras = list(cameras)
        self._columns = math.ceil(math.sqrt(len(cameras)))
        self._rows = math.ceil(len(cameras) / self._columns)
        self._grid: np.ndarray | None = None

    def updated(self, camera: str, picture: np.ndarray) -> np.ndarray:
        """The grid with this camera's new picture. A single camera's is returned as it is."""
        if len(self._cameras) == 1:
            return picture
        if self._grid is None:
            self._grid = np.tile(np.zeros_like(picture), (self._rows, self._columns, 1))
        height, width = self._grid.shape[0] // self._rows, self._grid.shape[1] // self._columns
        row, column = divmod(self._cameras.index(camera), self._columns)
        tile = cv2.resize(picture, (width, height))
        cv2.putText(tile, camera, (8, 20), cv2.FONT_HERSHEY_SIMPLEX, 0.5, _WHITE, 1, cv2.LINE_AA)
        top, left = row * height, column * width
        self._grid[top : top + height, left : left + width] = tile
        return self._grid


def _draw_label(image: np.ndarray, text: str, anchor: np.ndarray, intrinsics: "Intrinsics") -> None:
    if points := _fixed_point_pixels(anchor, intrinsics):
        thickness = _thickness(image)
        x, y = ((value >> _SUBPIXEL_BITS) + 8 * thickness for value in points[0])
        for shift, colour in ((1, _BLACK), (0, _WHITE)):
            origin = (x + shift, y + shift)
            cv2.putText(
                image,
                text,
                origin,
                cv2.FONT_HERSHEY_SIMPLEX,
                0.15 + 0.2 * thickness,
                colour,
                1,
                cv2.LINE_AA,
            )


def _thickness(image: np.ndarray) -> int:
    return max(1, round(min(image.shape[:2]) / 240))


def _fixed_point_pixels(
    points: np.ndarray, intrinsics: "Intrinsics"
) -> list[tuple[int, int]] | None:
    """The points' pixels in OpenCV's fixed point, or None if one is at or behind the lens."""
    if not (np.isfinite(points).all() and (points[:, 2] > 0.01).all()):
        return None
    pixels = np.clip(intrinsics.project(points), -(2**14), 2**14) * 2**_SUBPIXEL_BITS
    return [(x, y) for x, y in pixels.round().astype(int).tolist()]
