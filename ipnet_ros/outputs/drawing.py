"""Pictures of depth with what the tracker saw in it, as uint8 (height, width, 3) in BGR order."""

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from ipnet_ros.geometry.transforms import transform_points
from ipnet_ros.hand.skeleton import BONES, WRIST
from ipnet_ros.objects.models import BOX_EDGES, load_object
from ipnet_ros.outputs.mesh_painting import paint_mesh
from ipnet_ros.outputs.style import hand_colour, hand_name

if TYPE_CHECKING:
    from ipnet_ros.camera.crop import Crop
    from ipnet_ros.camera.intrinsics import Intrinsics
    from ipnet_ros.objects.box import Box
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
_SKIN_M = 0.025  # The skin is within this of the joints' outline.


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
    pixels = _fixed_point_pixels(joints, intrinsics)
    if pixels is None:
        return
    points = pixels.tolist()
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


def draw_mesh(image: np.ndarray, hand: "Hand", intrinsics: "Intrinsics") -> None:
    """Blends the hand's shaded skin into the image, in the colour of its side."""
    vertices, faces = hand.mesh
    pixels = _fixed_point_pixels(vertices, intrinsics)
    if pixels is None:
        return
    part = _bounds(pixels) & _Rectangle(0, 0, image.shape[1], image.shape[0])
    if not part.area:
        return
    # One type for each argument, or the kernel would be compiled again.
    window = image[part.top : part.bottom, part.left : part.right].copy()
    in_window = np.ascontiguousarray(pixels / 2**_SUBPIXEL_BITS - (part.left, part.top))
    mesh = np.array(vertices, np.float64, order="C"), np.array(faces, np.int64, order="C")
    paint_mesh(window, in_window, *mesh, 255 * np.array(hand_colour(hand)[::-1]))
    image[part.top : part.bottom, part.left : part.right] = window


def draw_frame(
    depth: np.ndarray,
    intrinsics: "Intrinsics",
    hands: Iterable["Hand"] = (),
    crops: Iterable["Crop"] = (),
    objects: Iterable["HeldObject"] = (),
    boxes: Iterable["Box"] = (),
) -> np.ndarray:
    """The coloured depth with each crop's outline, each box, and each hand's mesh and skeleton."""
    image = colour_depth(depth)
    for crop in crops:
        if (corners := _fixed_point_pixels(crop.outline(), intrinsics)) is not None:
            cv2.polylines(image, [corners], True, _GREY, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
    for box in boxes:
        _draw_box(image, box.corners, intrinsics, thickness=1)
    labelled = []
    for held in objects:
        corners = transform_points(held.pose, load_object(held.name).corners)
        _draw_box(image, corners, intrinsics, _thickness(image))
        labelled.append((held.name, corners))
    for hand in sorted(hands, key=lambda hand: -hand.joints[WRIST, 2]):
        draw_mesh(image, hand, intrinsics)
        draw_skeleton(image, hand.joints, intrinsics)
        labelled.append((hand_name(hand) + (" holding" if hand.holding else ""), hand.joints))
    _draw_labels(image, labelled, intrinsics)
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


class _Rectangle(NamedTuple):
    """In pixels."""

    left: int
    top: int
    right: int
    bottom: int

    def __and__(self, other: "_Rectangle") -> "_Rectangle":
        return _Rectangle(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    @property
    def area(self) -> int:
        return max(self.right - self.left, 0) * max(self.bottom - self.top, 0)


def _bounds(pixels: np.ndarray, margin: int = 2) -> _Rectangle:
    """Of fixed-point pixels (N, 2)."""
    left, top, width, height = cv2.boundingRect(pixels >> _SUBPIXEL_BITS)
    return _Rectangle(left - margin, top - margin, left + width + margin, top + height + margin)


def _draw_box(
    image: np.ndarray, corners: np.ndarray, intrinsics: "Intrinsics", thickness: int
) -> None:
    if (pixels := _fixed_point_pixels(corners, intrinsics)) is not None:
        edges = list(pixels[BOX_EDGES])
        cv2.polylines(image, edges, False, _OBJECT_COLOUR, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def _draw_labels(
    image: np.ndarray, labelled: list[tuple[str, np.ndarray]], intrinsics: "Intrinsics"
) -> None:
    """Writes each text beside its points (N, 3), where it covers least of anything labelled."""
    subjects = []
    for text, points in labelled:
        if (pixels := _fixed_point_pixels(points, intrinsics)) is not None:
            skin = round(_SKIN_M * intrinsics.fx / points[:, 2].min())
            subjects.append((text, _bounds(pixels, skin)))
    taken = [subject for _, subject in subjects]
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.15 + 0.2 * _thickness(image)
    for text, subject in subjects:
        (width, height), descent = cv2.getTextSize(text, font, scale, 1)
        places = _places_beside(subject, width + 6, height + descent + 4, image)
        place = min(places, key=lambda place: sum((place & other).area for other in taken))
        taken.append(place)
        cv2.rectangle(image, place[:2], place[2:], _BLACK, cv2.FILLED)
        origin = (place.left + 3, place.top + height + 2)
        cv2.putText(image, text, origin, font, scale, _WHITE, 1, cv2.LINE_AA)


def _places_beside(
    subject: _Rectangle, width: int, height: int, image: np.ndarray
) -> list[_Rectangle]:
    """Rectangles of this size above, below, right and left of `subject`, moved into the image."""
    corners = [
        (subject.left, subject.top - height),
        (subject.left, subject.bottom),
        (subject.right, subject.top),
        (subject.left - width, subject.top),
    ]
    room = (max(image.shape[1] - width, 0), max(image.shape[0] - height, 0))
    return [_Rectangle(x, y, x + width, y + height) for x, y in np.clip(corners, 0, room).tolist()]


def _thickness(image: np.ndarray) -> int:
    return max(1, round(min(image.shape[:2]) / 240))


def _fixed_point_pixels(points: np.ndarray, intrinsics: "Intrinsics") -> np.ndarray | None:
    """The points' pixels (N, 2) in OpenCV's fixed point, or None if one is behind the lens."""
    if not (np.isfinite(points).all() and (points[:, 2] > 0.01).all()):
        return None
    pixels = np.clip(intrinsics.project(points), -(2**14), 2**14) * 2**_SUBPIXEL_BITS
    return pixels.round().astype(np.int32)
