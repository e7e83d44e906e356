"""All the hands of one recording, smoothed without lag, and a file that keeps them."""

import io
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ipnet_ros.atomic import write_atomically
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.transforms import transform_points
from ipnet_ros.hand.state import HandState
from ipnet_ros.outputs.demonstrations.contacts import Contact, find_contacts
from ipnet_ros.outputs.demonstrations.sightings import Sighting
from ipnet_ros.outputs.depth_doubts import DepthDoubts
from ipnet_ros.outputs.lag_free import smooth_without_lag
from ipnet_ros.outputs.processing import track_frames
from ipnet_ros.outputs.recording_tracker import RecordingTracker
from ipnet_ros.sources.source import Faults, Frame, Source
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.segmentation import sample_points

_SAMPLED_FRAMES, _SAMPLED_COLUMNS = 12, 80  # of the depth, to find the table in
_EDGE_SHARE = 0.05  # A hand with a joint this near the image's border may be on its way out.
_STATE_FIELDS = ("side", "rotation", "position", "angles", "shape", "scale")
_HAND_FIELDS = (
    "track_id",
    "confidence",
    "joint_errors",
    "side_is_sure",
    "pinching",
    "linear_velocity",
    "angular_velocity",
    "holding",
)


@dataclass(frozen=True, eq=False)
class Tracks:
    """Everything is in `target_frame`, or in the camera's optical frame if that is empty."""

    sightings: list[Sighting]  # in the order of time
    contacts: list[Contact]
    start_ns: int  # the first frame's stamp
    seconds: float  # from the first frame to the last
    fps: float
    target_frame: str
    scene: np.ndarray  # (N, 3) measured points from all through the recording
    faults: list[str]  # what could not be read


def track_recording(source: Source, tracker_options: Mapping[str, Any]) -> Tracks:
    """Raises `InputError` if there is no hand in it, or if its stamps go back."""
    faults, doubts = Faults(), DepthDoubts()
    tracker = RecordingTracker(**tracker_options, smoothing=False)
    scene_step = max((source.frame_count or 0) // len(source.cameras) // _SAMPLED_FRAMES, 1)
    sightings, scene = [], [np.empty((0, 3))]
    first: Frame | None = None
    seconds = -1.0
    tracked_frames = smooth_without_lag(track_frames(source.frames(faults), tracker))
    for number, tracked in enumerate(tracked_frames):
        frame = tracked.frame
        first = first or frame
        before, seconds = seconds, (frame.stamp_ns - first.stamp_ns) / 10**9
        if seconds < before:
            raise InputError(f"its stamps go back by {before - seconds:.2f} s at {before:.2f} s")
        doubts.watch(tracked)
        if seconds > before:
            sightings += [
                Sighting(seconds, each, _is_at_edge(each, frame)) for each in tracked.hands
            ]
        if number % scene_step == 0 and not frame.placement.fault:
            scene.append(_scene_points(frame))
    if first is None or not sightings:
        raise InputError(doubts.warning or "no hand was found in it")
    return Tracks(
        sightings=sightings,
        contacts=find_contacts(sightings, first_cameras_frames(source, first.stamp_ns)),
        start_ns=first.stamp_ns,
        seconds=seconds,
        fps=source.fps,
        target_frame=first.placement.target_frame,
        scene=np.vstack(scene).astype(np.float32),
        faults=faults.first,
    )


def first_cameras_frames(source: Source, start_ns: int) -> Iterator[tuple[float, Frame]]:
    """The frames of a source's first camera that have a pose, with their seconds since then."""
    camera = next(iter(source.cameras))
    for frame in source.frames(Faults()):
        if frame.camera == camera and not frame.placement.fault:
            yield (frame.stamp_ns - start_ns) / 10**9, frame


def save_tracks(path: Path, tracks: Tracks) -> None:
    seconds, hands, is_at_edge = zip(*tracks.sightings, strict=True)
    rest = {key: value for key, value in vars(tracks).items() if key not in ("sightings", "scene")}
    arrays: dict[str, Any] = {"rest": json.dumps(rest), "scene": tracks.scene}
    arrays |= {"seconds": seconds, "is_at_edge": is_at_edge}
    arrays |= {name: [getattr(hand, name) for hand in hands] for name in _HAND_FIELDS}
    arrays |= {name: [getattr(hand.state, name) for hand in hands] for name in _STATE_FIELDS}
    content = io.BytesIO()
    np.savez(content, **arrays)
    write_atomically(path, content.getvalue())


def load_tracks(path: Path) -> Tracks:
    with np.load(path) as file:
        columns = {name: file[name] for name in file.files}
    rest, scene = json.loads(columns.pop("rest").item()), columns.pop("scene")
    columns = {name: each.tolist() if each.ndim == 1 else each for name, each in columns.items()}
    sightings = []
    for row, seconds in enumerate(columns["seconds"]):
        state = HandState(**{name: columns[name][row] for name in _STATE_FIELDS})
        hand = Hand(state=state, **{name: columns[name][row] for name in _HAND_FIELDS})
        sightings.append(Sighting(seconds, hand, columns["is_at_edge"][row]))
    contacts = [Contact(*each) for each in rest.pop("contacts")]
    return Tracks(sightings, contacts, scene=scene, **rest)


def _is_at_edge(hand: Hand, frame: Frame) -> bool:
    joints, image = hand.joints, frame.image
    if frame.placement.camera_from_world is not None:
        joints = transform_points(frame.placement.camera_from_world, joints)
    shares = image.intrinsics.project(joints) / (image.width, image.height)
    return not (np.abs(shares - 0.5) < 0.5 - _EDGE_SHARE).all()


def _scene_points(frame: Frame) -> np.ndarray:
    every = slice(None, None, max(frame.image.width // _SAMPLED_COLUMNS, 1))
    points = sample_points(frame.image, every, every).reshape(-1, 3)
    points = points[points[:, 2] > 0]
    world_from_camera = frame.placement.world_from_camera
    return points if world_from_camera is None else transform_points(world_from_camera, points)
