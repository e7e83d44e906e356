"""One recording's share of a data set, and the job that makes it in a folder of its own.

The folder keeps the tracks apart from what was made of them, so other options need no new tracking.
"""

import json
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ipnet_ros import __version__
from ipnet_ros.atomic import write_atomically
from ipnet_ros.outputs.demonstrations.embodiment import make_embodiments, state_names
from ipnet_ros.outputs.demonstrations.episodes import (
    Episode,
    choose_hands,
    find_episodes,
    find_world,
    write_episodes,
)
from ipnet_ros.outputs.demonstrations.lerobot_files import DatasetWriter
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.pictures import PictureReader
from ipnet_ros.outputs.demonstrations.tracks import (
    Tracks,
    load_tracks,
    save_tracks,
    track_recording,
)
from ipnet_ros.outputs.resuming import digest, remove
from ipnet_ros.sources.colour_opening import open_colour
from ipnet_ros.sources.recordings import Recording, fingerprint
from ipnet_ros.sources.remembered import RememberedSource
from ipnet_ros.sources.source import Source

FORMAT_VERSION = 1
_RECORD, _DATASET = "part.json", "dataset"


@dataclass
class Part:
    key: str  # a digest of all that it was made from
    has_dataset: bool  # False if only the report was asked for
    frame: str  # the world frame's name
    names: list[str]  # of the state's columns
    image_shapes: dict[str, list[int]]  # height and width, by kind
    episodes: list[Episode]
    remarks: list[str]
    faults: list[str]

    @property
    def kept_count(self) -> int:
        return sum(not episode.reason for episode in self.episodes)


@dataclass(eq=False)
class PartJob:
    name: str
    recording: Recording
    folder: Path
    tracker_options: Mapping[str, Any]
    options: DemonstrationOptions
    writes_dataset: bool
    side_inputs: tuple[Path, ...] = ()  # other files that the tracks depend on, such as weights
    # Digests of what the tracks depend on, and of what the whole part does. They are taken where
    # the job is made, since a cluster's worker may have the package's own files elsewhere.
    _tracks_key: str = field(init=False)
    _key: str = field(init=False)

    def __post_init__(self) -> None:
        inputs = fingerprint([*self.recording.inputs, *self.side_inputs])
        tracking = (FORMAT_VERSION, __version__, self.recording, self.tracker_options, inputs)
        named = map(Path, (self.options.colour, self.options.robot, *self.options.retarget))
        other_inputs = fingerprint([path for path in named if path.is_absolute()])
        self._tracks_key = digest(tracking)
        self._key = digest((tracking, self.options, other_inputs))

    @property
    def dataset(self) -> Path:
        return self.folder / _DATASET

    def finished_part(self) -> Part | None:
        """What an earlier run made of the same files with the same options, if it did."""
        try:
            record = json.loads((self.folder / _RECORD).read_bytes())
        except (OSError, ValueError):
            return None
        if record.pop("version") != FORMAT_VERSION or record["key"] != self._key:
            return None
        episodes = [
            Episode(**each | {name: np.array(each[name]) for name in ("tools", "states")})
            for each in record.pop("episodes")
        ]
        part = Part(episodes=episodes, **record)
        is_complete = part.has_dataset and (self.dataset.is_dir() or not part.kept_count)
        return part if is_complete or not self.writes_dataset else None

    def __call__(self) -> Part:
        with ExitStack() as stack:
            source = RememberedSource(self.recording.open(stack))
            tracks_file = self.folder / f"tracks-{self._tracks_key[:16]}.npz"
            self._remove_all_but(tracks_file)
            part = self._make(source, tracks_file, stack)
        record = {"version": FORMAT_VERSION, **asdict(part)}
        write_atomically(self.folder / _RECORD, json.dumps(record, default=_as_list).encode())
        return self.finished_part() or part

    def _make(self, source: Source, tracks_file: Path, stack: ExitStack) -> Part:
        options, reading = self.options, self.recording.reading
        colour = open_colour(next(iter(source.cameras.values())), reading, options.colour)
        if colour:
            stack.callback(colour.close)
        embodiments = make_embodiments(options)
        names = state_names(embodiments)
        tracks = self._tracks(source, tracks_file)
        world = find_world(tracks)
        paths, remarks = choose_hands(tracks, options, embodiments)
        episodes = find_episodes(tracks, world, paths, options, embodiments)

        writer = None
        if self.writes_dataset:
            writer = stack.enter_context(closing(DatasetWriter(self.dataset, names, options)))
        reader = PictureReader(source, colour, tracks, world.table, options, reading.mirrored)
        shapes = write_episodes(episodes, reader, writer, options)

        remarks += [*source.remarks, *world.remarks, *(colour.remarks if colour else ())]
        if not colour and not options.colour:
            remarks.append("No colour was found, so the images show the depth; see --colour.")
        return Part(
            self._key,
            self.writes_dataset,
            world.name,
            names,
            shapes,
            episodes,
            remarks,
            tracks.faults,
        )

    def _tracks(self, source: Source, path: Path) -> Tracks:
        if not path.exists():
            save_tracks(path, track_recording(source, self.tracker_options))
        return load_tracks(path)

    def _remove_all_but(self, kept: Path) -> None:
        """The record goes first, so that a job that is killed here leaves no part."""
        (self.folder / _RECORD).unlink(missing_ok=True)
        for entry in self.folder.glob("*"):
            if entry != kept:
                remove(entry)


def _as_list(array: np.ndarray) -> list[Any]:
    return array.round(6).tolist()
