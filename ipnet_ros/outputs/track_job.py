"""Tracks one of many recordings into files of its own, which appear whole or not at all."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from ipnet_ros import __version__
from ipnet_ros.outputs.processing import Result, process
from ipnet_ros.outputs.provenance import BAG_KEY, side_file
from ipnet_ros.outputs.recording_tracker import RecordingTracker
from ipnet_ros.outputs.resuming import digest, remove
from ipnet_ros.outputs.writers import Outputs
from ipnet_ros.sources.recordings import Recording, fingerprint
from ipnet_ros.sources.source import Faults


@dataclass(eq=False)
class TrackJob:
    name: str
    recording: Recording
    outputs: Outputs
    tracker_options: Mapping[str, Any]
    lag_free: bool
    max_frames: int | None
    side_inputs: tuple[Path, ...] = ()  # other files that the result depends on, such as weights
    # A digest of all that the outputs are made from. It is taken where the job is made, since a
    # cluster's worker may have the package's own files elsewhere.
    _key: str = field(init=False)

    def __post_init__(self) -> None:
        drafts = [_draft(path).parent for path in self.paths]
        own_files = [*self.paths, *self.outputs.files, *drafts]
        inputs = fingerprint([*self.recording.inputs, *self.side_inputs], leaving_out=own_files)
        settings = (self.tracker_options, self.lag_free, self.max_frames, self.outputs.namespace)
        self._key = digest((__version__, self.recording, settings, inputs))

    @property
    def paths(self) -> list[Path]:
        """The outputs, without their side files."""
        return [*self.outputs.main_files, *filter(None, [self.outputs.bag])]

    def earlier_result(self, path: Path) -> Result | None:
        """How the run ended that wrote one of `paths`, if it did this same job."""
        with suppress(OSError, ValueError, LookupError, TypeError, yaml.YAMLError):
            record = _read_provenance(path)
            if path.exists() and record["input"]["job"] == self._key:
                return Result(**record["result"] | {"faults": Faults(**record["result"]["faults"])})
        return None

    def __call__(self) -> tuple[Result, list[str]]:
        """Returns how it went, and the remarks and warnings."""
        drafts = replace(
            self.outputs,
            tables=[_draft(path) for path in self.outputs.tables],
            video=self.outputs.video and _draft(self.outputs.video),
            bag=self.outputs.bag and _draft(self.outputs.bag),
        )
        with ExitStack() as stack:
            for path in self.paths:
                remove(_draft(path).parent)  # A worker that was killed leaves its drafts.
                stack.callback(remove, _draft(path).parent)
            source = self.recording.open(stack)
            source.provenance = {**source.provenance, "job": self._key}
            self.outputs.check(source)
            notes = list(source.remarks)
            result = process(
                source,
                RecordingTracker(**self.tracker_options),
                drafts,
                lag_free=self.lag_free,
                max_frames=self.max_frames,
                on_warning=notes.append,
            )
            for path in self.paths:
                remove(path)
                if path != self.outputs.bag:
                    side_file(_draft(path)).replace(side_file(path))
                _draft(path).replace(path)
        return result, notes


def _draft(path: Path) -> Path:
    return path.with_name(f".partial-{path.name}") / path.name


def _read_provenance(output: Path) -> Any:
    if output.is_dir():
        metadata = yaml.safe_load((output / "metadata.yaml").read_bytes())
        return json.loads(metadata["rosbag2_bagfile_information"]["custom_data"][BAG_KEY])
    return json.loads(side_file(output).read_bytes())
