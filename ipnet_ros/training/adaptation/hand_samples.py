"""The hands in a recording, each with just the depth about it, so that memory is bounded."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np

from ipnet_ros.camera.crop import CUBE_HALF_M, Crop
from ipnet_ros.camera.depth import DepthFrame, to_metres
from ipnet_ros.errors import InputError
from ipnet_ros.hand.skeleton import wrist_to_knuckle
from ipnet_ros.hand.state import HandState
from ipnet_ros.outputs.lag_free import smooth_without_lag
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.simulation.scenes.raster import EMPTY_M, draw_mesh
from ipnet_ros.sources.source import Frame
from ipnet_ros.tracking.tracker import HandTracker

LEAST_SIGHTINGS, MOST_SIGHTINGS = 150, 3600
# Neighbouring frames are nearly the same, so whole blocks are held out, and their ends are used for nothing.
BLOCK, BLOCKS_PER_HELD_OUT, BLOCK_MARGIN = 45, 5, 5
_LEAST_CONFIDENCE = 0.5
_WINDOW_HALF_M = 1.6 * CUBE_HALF_M  # Room for a crop that is turned and off centre.
_MOST_WINDOW_PIXELS = 280


@dataclass(frozen=True, eq=False)
class Sighting:
    number: int  # of the frame, counting the usable ones
    window: DepthFrame
    hand: HandState

    @cached_property
    def crop(self) -> Crop:
        joints = self.hand.joints
        return Crop(joints.mean(axis=0), wrist_to_knuckle(joints), self.hand.side == "left")

    def points(self, per_side: int) -> np.ndarray:
        """(N, 3) what the crop holds, equally dense whatever the camera."""
        image = self.crop.cut(self.window, per_side)
        return self.crop.to_camera(image[:3, image[3] > 0].T)

    def render(self, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """A mesh's depth in the window; EMPTY_M where it is not."""
        lens = self.window.intrinsics
        pinhole = replace(lens, distortion=(), distortion_model="plumb_bob")
        bent = pinhole.unproject(lens.project(vertices), vertices[:, 2])
        depth = np.full(self.window.depth.shape, EMPTY_M, np.float32)
        draw_mesh(depth, np.zeros(depth.shape, np.uint8), pinhole.lens, bent, faces, 0)
        return depth


def tracked(frames: Iterable[Frame], tracker: HandTracker) -> Iterator[TrackedFrame]:
    for frame in frames:
        yield TrackedFrame(
            frame, tracker.track(frame.image.depth, frame.image.intrinsics, frame.stamp)
        )


def find_sightings(frames: Iterable[Frame], tracker: HandTracker) -> list[Sighting]:
    """The first MOST_SIGHTINGS hands that the tracker is sure of, smoothed over their tracks."""
    found = (
        Sighting(
            number, window_about(each.frame.image, hand.joints.mean(axis=0)), replace(hand.state)
        )
        for number, each in enumerate(smooth_without_lag(tracked(frames, tracker)))
        for hand in each.hands
        if hand.side_is_sure and hand.confidence >= _LEAST_CONFIDENCE
    )
    sightings = list(islice(found, MOST_SIGHTINGS))
    if not sightings:
        raise InputError(
            "no hand was found in the recording; `ipnet track --video` shows what the tracker sees"
        )
    if len(sightings) < LEAST_SIGHTINGS:
        raise InputError(
            f"the recording is too short: a hand is clearly seen {len(sightings)} times, and adapting takes "
            f"{LEAST_SIGHTINGS} or more; a minute at 30 Hz is ample"
        )
    return sightings


def split(sightings: list[Sighting]) -> tuple[list[Sighting], list[Sighting]]:
    """Those to learn from, and those held out."""
    learning, held_out = [], []
    for index, sighting in enumerate(sightings):
        block, place = divmod(index, BLOCK)
        if block % BLOCKS_PER_HELD_OUT != BLOCKS_PER_HELD_OUT // 2:
            learning.append(sighting)
        elif BLOCK_MARGIN <= place < BLOCK - BLOCK_MARGIN:
            held_out.append(sighting)
    return learning, held_out


def evenly(sightings: list[Sighting], most: int) -> list[Sighting]:
    return sightings[:: math.ceil(len(sightings) / most)]


def window_about(image: DepthFrame, centre: np.ndarray) -> DepthFrame:
    """Whole pixels are skipped rather than resampled, which would change the look of the noise."""
    lens, size = image.intrinsics, np.array([image.width, image.height])
    half = _WINDOW_HALF_M * math.hypot(*centre) / centre[2] ** 2 * np.array([lens.fx, lens.fy])
    middle = lens.project(centre)
    (left, top), (right, bottom) = np.clip([middle - half, middle + half], 0, size - 1).astype(int)
    step = max(right - left, bottom - top) // _MOST_WINDOW_PIXELS + 1
    millimetres = 1000 * to_metres(image.depth[top : bottom + 1 : step, left : right + 1 : step])
    fx, fy, cx, cy = np.array([lens.fx, lens.fy, lens.cx - left, lens.cy - top]) / step
    coarse = replace(lens, fx=fx, fy=fy, cx=cx, cy=cy, width=None, height=None)
    return DepthFrame(np.rint(millimetres.clip(max=65535)).astype(np.uint16), coarse)
