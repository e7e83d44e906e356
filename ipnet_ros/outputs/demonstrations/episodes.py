"""Turns one recording's tracks into episodes, and passes their steps to a writer."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import cv2
import numpy as np

from ipnet_ros.errors import InputError
from ipnet_ros.geometry.planes import Plane
from ipnet_ros.hand.skeleton import SIDES, centre_of
from ipnet_ros.outputs.demonstrations.embodiment import Embodiment, pose_columns
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.pictures import PictureReader, Pictures
from ipnet_ros.outputs.demonstrations.spans import HandPath, find_spans
from ipnet_ros.outputs.demonstrations.table import find_table, table_from_camera
from ipnet_ros.outputs.demonstrations.tool_path import step_times, tool_path
from ipnet_ros.outputs.demonstrations.tracks import Tracks

TABLE_FRAME = "table"
_THUMBNAIL_WIDTH = 320
_MASK_TINT = np.array([0, 220, 255], np.uint8)  # BGR


@dataclass
class Episode:
    """One stretch of a recording. Arrays have a row for each step; the last is only an action."""

    start: float  # seconds since the recording's first frame
    end: float
    sides: list[str]
    reason: str  # why it is left out, or empty
    missing_frames: int
    tools: np.ndarray  # (hands, T, 10): the tool's `pose_columns`, and the gripper's command
    states: np.ndarray  # (T, D), or empty if it was left out before they were known
    thumbnail: str = ""  # a JPEG in base64, with the mask drawn in


class StepWriter(Protocol):
    def add_step(self, state: np.ndarray, action: np.ndarray, pictures: Pictures) -> None: ...
    def keep_episode(self) -> None: ...
    def discard_episode(self) -> None: ...


@dataclass(frozen=True, eq=False)
class World:
    """The frame that a recording's episodes are in."""

    name: str
    world_from_tracks: np.ndarray
    table: Plane | None  # in the frame of the tracks
    remarks: list[str] = field(default_factory=list)


def find_world(tracks: Tracks) -> World:
    """The calibration's frame or, without one, a frame on the table."""
    centres = np.array([centre_of(each.hand.joints) for each in tracks.sightings])
    table = find_table(tracks.scene, centres)
    if tracks.target_frame:
        remarks = [] if table else ["No table was found, so --clearance does not apply."]
        return World(tracks.target_frame, np.eye(4), table, remarks)
    if table is None:
        raise InputError(
            "it has no calibration, and no table was found to take as the ground; "
            "give --transforms or --target-frame"
        )
    remark = (
        "There is no calibration, so the table's plane is taken as the ground: the origin is under "
        "the camera, x is the way that it faces, and z is up."
    )
    return World(TABLE_FRAME, table_from_camera(table), table, [remark])


def choose_hands(
    tracks: Tracks, options: DemonstrationOptions, embodiments: Sequence[Embodiment]
) -> tuple[list[HandPath], list[str]]:
    """The path of the hand that each embodiment follows, and a remark if that omits a grip."""
    paths = {side: HandPath(tracks, side) for side in SIDES}
    side = (len(embodiments) == 1 and embodiments[0].side) or options.side
    if side == "auto":
        side = max(SIDES, key=lambda each: paths[each].speeds.sum())
    chosen = [path for path in paths.values() if side in (path.side, "both")]
    for path in chosen:
        if not path.hands:
            raise InputError(f"no {path.side} hand was found in it")
    remarks = [
        f"The {path.side} hand grips too, but is not exported; --side chooses."
        for path in paths.values()
        if path not in chosen and path.is_closed.any() and options.side == "auto"
    ]
    return chosen, remarks


def find_episodes(
    tracks: Tracks,
    world: World,
    paths: Sequence[HandPath],
    options: DemonstrationOptions,
    embodiments: Sequence[Embodiment],
) -> list[Episode]:
    table = world.table and world.table.transformed(world.world_from_tracks)
    episodes = []
    for span in find_spans(tracks, paths, options):
        times = step_times(span.start, span.end, options)
        tools = [tool_path(path, times, options, world.world_from_tracks, table) for path in paths]
        reason, states = span.reason, np.empty((0, 0))
        if not reason and len(times) < 3:
            reason = f"too short: it has {len(times) - 1} steps at this --rate"
        if not reason:
            try:
                pairs = zip(embodiments, tools, strict=True)
                states = np.hstack([embodiment.states(tool, table) for embodiment, tool in pairs])
            except InputError as error:
                reason = str(error)
        columns = np.array([np.c_[pose_columns(tool.poses), tool.grippers] for tool in tools])
        sides = [str(path.side) for path in paths]
        episodes.append(
            Episode(span.start, span.end, sides, reason, span.missing_frames, columns, states)
        )
    return episodes


def write_episodes(
    episodes: Sequence[Episode],
    reader: PictureReader,
    writer: StepWriter | None,
    options: DemonstrationOptions,
) -> dict[str, list[int]]:
    """Gives the writer each episode that has all of its images, and the others a reason.

    Each gets its thumbnail. Returns the shapes of the images, by kind.
    """
    shapes: dict[str, list[int]] = {}
    for episode in episodes:
        times = step_times(episode.start, episode.end, options)
        # The first grasp says most about an episode.
        is_closed = (episode.tools[..., -1] == 0).any(axis=0)
        shown = min(is_closed.argmax() if is_closed.any() else len(times) // 2, len(times) - 2)
        steps = [max(shown, 0)] if episode.reason else range(len(times) - 1)
        try:
            for step in steps:
                pictures = reader.pictures_at(times[step])
                shapes = shapes or _shapes(pictures)
                if _shapes(pictures) != shapes:
                    raise InputError("the images change their size")
                if step == shown:
                    episode.thumbnail = _thumbnail(pictures)
                if writer and not episode.reason:
                    writer.add_step(episode.states[step], episode.states[step + 1], pictures)
        except InputError as error:
            episode.reason = episode.reason or f"images: at {times[step]:.2f} s, {error}"
        if writer and episode.reason:
            writer.discard_episode()
        elif writer:
            writer.keep_episode()
    return shapes


def _shapes(pictures: Pictures) -> dict[str, list[int]]:
    images = {pictures.kind: pictures.image, "depth": pictures.depth}
    return {kind: list(image.shape[:2]) for kind, image in images.items() if image is not None}


def _thumbnail(pictures: Pictures) -> str:
    picture = cv2.cvtColor(pictures.image, cv2.COLOR_RGB2BGR)
    picture[pictures.mask] = picture[pictures.mask] // 2 + _MASK_TINT // 2
    zoom = _THUMBNAIL_WIDTH / picture.shape[1]
    picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", picture, (cv2.IMWRITE_JPEG_QUALITY, 80))
    return base64.b64encode(jpeg.tobytes()).decode()
