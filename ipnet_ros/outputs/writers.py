"""The outputs of a tracking run: which are wanted, and a writer for each."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from ipnet_ros.errors import OptionError
from ipnet_ros.outputs.bag_writer import BagWriter, check_bag_output
from ipnet_ros.outputs.drawing import Mosaic
from ipnet_ros.outputs.mesh_painting import compile_painting
from ipnet_ros.outputs.provenance import side_file, write_side_file
from ipnet_ros.outputs.tables import CsvWriter, JsonLinesWriter
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.outputs.video import VideoWriter, check_video_path
from ipnet_ros.sources.source import Faults, Source

Writer = Callable[[TrackedFrame], None]

_TABLE_WRITERS: dict[str, type[JsonLinesWriter | CsvWriter]] = {
    ".jsonl": JsonLinesWriter,
    ".csv": CsvWriter,
}


@dataclass(frozen=True)
class Outputs:
    tables: Sequence[Path] = ()  # .jsonl and .csv files
    video: Path | None = None
    bag: Path | None = None
    namespace: str = ""  # Of the hands' topics in the bag.
    stream: TextIO | None = None  # Takes JSON Lines.
    view: Writer | None = None  # Such as `Viewer.show`.

    @property
    def main_files(self) -> list[Path]:
        return [*self.tables, self.video] if self.video else list(self.tables)

    @property
    def files(self) -> list[Path]:
        """Every file that is written outside the bag, side files included."""
        return [*self.main_files, *map(side_file, self.main_files)]

    def check(self, source: Source) -> None:
        """Raise if an output cannot be made in the form that its name asks for."""
        for table in self.tables:
            if table.suffix.lower() not in _TABLE_WRITERS:
                raise OptionError(
                    f"--output {table} must end in .jsonl or .csv; "
                    "--video and --bag write the others"
                )
        if self.video:
            check_video_path(self.video)
        if self.bag:
            for file in self.main_files:
                if self.bag.resolve() in file.resolve().parents:
                    raise OptionError(f"{file} is inside --bag {self.bag}; put it beside the bag")
            check_bag_output(self.bag, source, self.namespace)


def open_writers(
    outputs: Outputs,
    source: Source,
    faults: Faults,
    provenance: Callable[[bool], dict[str, Any]],
    stack: ExitStack,
) -> list[Writer]:
    """Open every output until `stack` closes. `provenance(has_failed)` describes the run.

    The stack unwinds backwards, so each record is written after the outputs that it speaks of
    were closed, and knows whether that failed.
    """

    def write_side_files(error_type: type[BaseException] | None, *_: object) -> None:
        for path in outputs.main_files:
            write_side_file(path, provenance(error_type is not None))

    # Written first too, so that a run that is killed leaves a record that it did not finish.
    write_side_files(None)
    stack.push(write_side_files)

    writers: list[Writer] = []
    if outputs.bag:
        bag = BagWriter(outputs.bag, source, faults, outputs.namespace)
        stack.push(lambda error_type, *_: bag.close(provenance(error_type is not None)))
        writers.append(bag.write)
    if outputs.stream:
        writers.append(JsonLinesWriter(outputs.stream).write)
    for path in outputs.tables:
        file = stack.enter_context(path.open("w", encoding="utf-8", newline=""))
        writers.append(_TABLE_WRITERS[path.suffix.lower()](file).write)
    if outputs.video:
        video = stack.enter_context(VideoWriter(outputs.video, source.fps))
        writers.append(_video_writer(video, source))
    if outputs.view:
        writers.append(outputs.view)
    return writers


def _video_writer(video: VideoWriter, source: Source) -> Writer:
    """Several cameras' results come more often than the video's pictures, which show them all."""
    mosaic = Mosaic(list(source.cameras))
    compile_painting()
    last_tick = None

    def write(tracked: TrackedFrame) -> None:
        nonlocal last_tick
        for frame, view in tracked.views():
            picture = mosaic.updated(frame.camera, view.picture())
        tick = round(tracked.frame.stamp * source.fps)
        if len(source.cameras) == 1 or tick != last_tick:
            video.write(picture)
        last_tick = tick

    return write
