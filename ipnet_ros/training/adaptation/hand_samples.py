"""Collects the hands of a recording, and splits them for training and checking."""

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

LEAST_SAMPLES = 150
MOST_SAMPLES = 3600
# Neighbouring frames are nearly the same, so samples are held out in whole blocks, and a margin at
# each end of a held-out block is not used at all.
BLOCK = 45
BLOCK_MARGIN = 5
BLOCKS_PER_HELD_OUT = 5
_LEAST_CONFIDENCE = 0.5
_WINDOW_HALF_M = 1.6 * CUBE_HALF_M  # Room for a crop that is turned and off centre.
_MOST_WINDOW_PIXELS = 280  # along a side


@dataclass(frozen=True, eq=False)
class HandSample:
    """One hand in one frame. Only the depth round the hand is kept, to bound the memory."""

    frame_number: int  # counting the recording's usable frames
    window: DepthFrame
    hand: HandState  # in the camera frame

    @cached_property
    def crop(self) -> Crop:
        """The crop that is centred on the hand, with its fingers up."""
        joints = self.hand.joints
        return Crop(joints.mean(axis=0), wrist_to_knuckle(joints), self.hand.side == "left")

    def points(self, per_side: int) -> np.ndarray:
        """Returns the measured points (N, 3) in the crop, in the camera frame, in metres.

        They lie on a grid of `per_side` squared rays, so all cameras give the same density.
        """
        image = self.crop.cut(self.window, per_side)
        xyz, mask = image[:3], image[3]
        return self.crop.to_camera(xyz[:, mask > 0].T)

    def render(self, vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
        """Returns a mesh's depth image in the window, in metres, with EMPTY_M off the mesh."""
        intrinsics = self.window.intrinsics
        # The rasteriser draws pinhole images, so the lens distortion is applied to the vertices.
        pinhole = replace(intrinsics, distortion=(), distortion_model="plumb_bob")
        distorted = pinhole.unproject(intrinsics.project(vertices), vertices[:, 2])
        depth = np.full(self.window.depth.shape, EMPTY_M, np.float32)
        unused_labels = np.zeros(depth.shape, np.uint8)
        draw_mesh(depth, unused_labels, pinhole.lens, distorted, faces, 0)
        return depth


def find_hand_samples(frames: Iterable[Frame], tracker: HandTracker) -> list[HandSample]:
    """Returns the first MOST_SAMPLES hands that the tracker is sure of, smoothed over time."""
    samples = list(islice(_confident_hands(frames, tracker), MOST_SAMPLES))
    if not samples:
        raise InputError(
            "no hand was found in the recording; `ipnet track --video` shows what the tracker sees"
        )
    if len(samples) < LEAST_SAMPLES:
        raise InputError(
            f"the recording is too short: a hand is clearly seen {len(samples)} times, and "
            f"adapting takes {LEAST_SAMPLES} or more; a minute at 30 Hz is ample"
        )
    return samples


def _confident_hands(frames: Iterable[Frame], tracker: HandTracker) -> Iterator[HandSample]:
    def track(frame: Frame) -> TrackedFrame:
        hands = tracker.track(frame.image.depth, frame.image.intrinsics, frame.stamp)
        return TrackedFrame(frame, hands)

    for frame_number, tracked in enumerate(smooth_without_lag(map(track, frames))):
        for hand in tracked.hands:
            if hand.side_is_sure and hand.confidence >= _LEAST_CONFIDENCE:
                window = window_about(tracked.frame.image, hand.joints.mean(axis=0))
                # The state is copied, to drop the vertices that it has cached.
                yield HandSample(frame_number, window, replace(hand.state))


def split(samples: list[HandSample]) -> tuple[list[HandSample], list[HandSample]]:
    """Returns the samples to train on, and those held out: the middle block of every five."""
    training, held_out = [], []
    for index, sample in enumerate(samples):
        block, place = divmod(index, BLOCK)
        if block % BLOCKS_PER_HELD_OUT != BLOCKS_PER_HELD_OUT // 2:
            training.append(sample)
        elif BLOCK_MARGIN <= place < BLOCK - BLOCK_MARGIN:
            held_out.append(sample)
    return training, held_out


def subsample(samples: list[HandSample], most: int) -> list[HandSample]:
    """Returns at most `most` samples, evenly spaced."""
    return samples[:: math.ceil(len(samples) / most)]


def window_about(image: DepthFrame, centre: np.ndarray) -> DepthFrame:
    """Cuts out the depth round a point (3,) in the camera frame, as 16-bit millimetres.

    A large window is thinned by skipping pixels. Resampling would change the look of the noise.
    """
    intrinsics = image.intrinsics
    focal = np.array([intrinsics.fx, intrinsics.fy])
    last_pixel = np.array([image.width, image.height]) - 1
    # Perspective stretches things off the optical axis, by their range over their depth.
    half_size = _WINDOW_HALF_M * math.hypot(*centre) / centre[2] ** 2 * focal
    middle = intrinsics.project(centre)
    left, top = np.clip(middle - half_size, 0, last_pixel).astype(int)
    right, bottom = np.clip(middle + half_size, 0, last_pixel).astype(int)
    step = max(right - left, bottom - top) // _MOST_WINDOW_PIXELS + 1

    metres = to_metres(image.depth[top : bottom + 1 : step, left : right + 1 : step])
    millimetres = np.rint((1000 * metres).clip(max=np.iinfo(np.uint16).max)).astype(np.uint16)
    window_intrinsics = replace(
        intrinsics,
        fx=intrinsics.fx / step,
        fy=intrinsics.fy / step,
        cx=(intrinsics.cx - left) / step,
        cy=(intrinsics.cy - top) / step,
        width=None,
        height=None,
    )
    return DepthFrame(millimetres, window_intrinsics)
