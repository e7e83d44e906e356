"""A recording through the tracker and into its outputs, a frame at a time."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ipnet_ros.errors import OptionError
from ipnet_ros.outputs.bag_writer import BagWriter
from ipnet_ros.outputs.drawing import draw_frame
from ipnet_ros.outputs.lag_free import smooth_without_lag
from ipnet_ros.outputs.provenance import side_file, write_side_file
from ipnet_ros.outputs.tables import CsvWriter, JsonLinesWriter
from ipnet_ros.outputs.video import VideoWriter, check_video_path
from ipnet_ros.sources.recording import Faults, MessageSink, Recording, TrackedFrame
from ipnet_ros.tracking.tracker import HandTracker

_TABLE_WRITERS: dict[str, type[JsonLinesWriter | CsvWriter]] = {
    ".jsonl": JsonLinesWriter,
    ".csv": CsvWriter,
}


@dataclass(frozen=True)
class Outputs:
    tables: Sequence[Path] = ()
    video: Path | None = None
    bag: Path | None = None
    namespace: str = ""
    stream: TextIO | None = None  # Takes JSON Lines.

    @property
    def main_files(self) -> list[Path]:
        return [*self.tables, self.video] if self.video else list(self.tables)

    @property
    def files(self) -> list[Path]:
        """Every file that is written outside the bag, side files included."""
        return [*self.main_files, *map(side_file, self.main_files)]

    def check(self, recording: Recording) -> None:
        for table in self.tables:
            if table.suffix.lower() not in _TABLE_WRITERS:
                raise OptionError(
                    f"--output {table} must end in .jsonl or .csv; --video and --bag write the others"
                )
        if self.video:
            check_video_path(self.video)
        if self.bag:
            for file in filter(None, (*self.tables, self.video)):
                if self.bag.resolve() in file.resolve().parents:
                    raise OptionError(f"{file} is inside --bag {self.bag}; put it beside the bag")
            BagWriter.check(self.bag, recording, self.namespace)


@dataclass
class Result:
    frames: int = 0
    frames_with_hands: int = 0
    seconds: float = 0.0
    finished: bool = False  # The input's end was reached, and every output was written.
    faults: Faults = field(default_factory=Faults)


def process(
    recording: Recording,
    tracker: HandTracker,
    outputs: Outputs,
    lag_free: bool = False,
    on_frame: Callable[[], None] = lambda: None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Result:
    """However it ends, the outputs are closed properly, hold what was tracked, and say whether that is everything."""
    outputs.check(recording)
    result, started = Result(), time.monotonic()

    def provenance() -> dict[str, Any]:
        reading = asdict(recording.options)
        source = {"path": str(recording.path), "source": recording.source, "options": reading}
        return {
            **tracker.provenance,
            "lag_free_smoothing": lag_free,
            "input": source,
            "result": asdict(result),
        }

    def track(copy: MessageSink | None) -> Iterator[TrackedFrame]:
        first_ns = None
        for frame in recording.frames(result.faults, copy):
            if should_stop():
                return
            # Seconds since 1970 round to 0.2 microseconds, which would make the hands depend on the date.
            first_ns = frame.stamp_ns if first_ns is None else first_ns
            hands = tracker.track(
                frame.image.depth, frame.image.intrinsics, (frame.stamp_ns - first_ns) / 10**9
            )
            objects = tuple(tracker.objects) if tracker.options.object else None
            yield TrackedFrame(frame, hands, tuple(tracker.crops), objects)
        result.finished = True

    with ExitStack() as stack:
        writers, copy = _open(outputs, recording, result, provenance, stack)
        for tracked in smooth_without_lag(track(copy)) if lag_free else track(copy):
            for write in writers:
                write(tracked)
            result.frames += 1
            result.frames_with_hands += bool(tracked.hands)
            result.seconds = round(time.monotonic() - started, 3)
            on_frame()
    return result


def _open(
    outputs: Outputs,
    recording: Recording,
    result: Result,
    provenance: Callable[[], dict[str, Any]],
    stack: ExitStack,
) -> tuple[list[Callable[[TrackedFrame], None]], MessageSink | None]:
    def write_side_files() -> None:
        for path in outputs.main_files:
            write_side_file(path, provenance())

    def note_failure(error_type: type[BaseException] | None, *_: object) -> None:
        if error_type:
            result.finished = False

    # Written first too, so that a run that is killed leaves a record that says it did not finish.
    write_side_files()
    # The stack unwinds backwards: each record is written once all that it speaks of is closed.
    stack.callback(write_side_files)
    stack.push(note_failure)
    writers: list[Callable[[TrackedFrame], None]] = []
    copy = None
    if outputs.bag:
        bag = BagWriter(outputs.bag, recording, result.faults, outputs.namespace)
        stack.callback(lambda: bag.close(provenance()))
        stack.push(note_failure)
        writers.append(bag.write)
        copy = bag.copy
    if outputs.stream:
        writers.append(JsonLinesWriter(outputs.stream).write)
    for path in outputs.tables:
        file = stack.enter_context(path.open("w", encoding="utf-8", newline=""))
        writers.append(_TABLE_WRITERS[path.suffix.lower()](file).write)
    if outputs.video:
        video = stack.enter_context(VideoWriter(outputs.video, recording.fps))
        writers.append(lambda tracked: video.write(_picture(tracked)))
    return writers, copy


def _picture(tracked: TrackedFrame) -> np.ndarray:
    image = tracked.frame.image
    objects = tracked.objects or ()
    return draw_frame(image.depth, image.intrinsics, tracked.hands, tracked.crops, objects)
