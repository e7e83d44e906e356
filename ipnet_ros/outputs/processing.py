"""A recording through the tracker and into its outputs, a frame at a time."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, TextIO

from ipnet_ros.errors import OptionError
from ipnet_ros.outputs.bag_writer import BagWriter
from ipnet_ros.outputs.drawing import draw_frame
from ipnet_ros.outputs.lag_free import smooth_without_lag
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
    def paths(self) -> list[Path]:
        return [*self.tables, *filter(None, (self.video, self.bag))]

    def check(self, recording: Recording) -> None:
        for table in self.tables:
            if table.suffix.lower() not in _TABLE_WRITERS:
                raise OptionError(
                    f"--output {table} must end in .jsonl or .csv; --video and --bag write the others"
                )
        if self.video:
            check_video_path(self.video)
        if self.bag:
            if recording.path.resolve().is_relative_to(self.bag.resolve()):
                raise OptionError(f"--bag {self.bag} would replace the input")
            for file in filter(None, (*self.tables, self.video)):
                if self.bag.resolve() in file.resolve().parents:
                    raise OptionError(f"{file} is inside --bag {self.bag}; put it beside the bag")
            BagWriter.check(self.bag, recording, self.namespace)
        if len({path.resolve() for path in self.paths}) < len(self.paths):
            raise OptionError("an output is named twice")


@dataclass
class Result:
    frames: int = 0
    frames_with_hands: int = 0
    seconds: float = 0.0
    finished: bool = False  # The input's end was reached.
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
        reading = {
            name: str(v) if isinstance(v, Path) else v
            for name, v in asdict(recording.options).items()
        }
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
        writers, copy = _open(outputs, recording, result.faults, provenance, stack)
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
    faults: Faults,
    provenance: Callable[[], dict[str, Any]],
    stack: ExitStack,
) -> tuple[list[Callable[[TrackedFrame], None]], MessageSink | None]:
    def write_provenance() -> None:
        for path in filter(None, (*outputs.tables, outputs.video)):
            path.parent.mkdir(parents=True, exist_ok=True)
            Path(f"{path}.meta.json").write_text(json.dumps(provenance(), indent=2) + "\n", "utf-8")

    # Written first too, so that a run that is killed leaves a record that says it did not finish.
    write_provenance()
    stack.callback(write_provenance)
    writers: list[Callable[[TrackedFrame], None]] = (
        [JsonLinesWriter(outputs.stream).write] if outputs.stream else []
    )
    for path in outputs.tables:
        file = stack.enter_context(path.open("w", encoding="utf-8", newline=""))
        writers.append(_TABLE_WRITERS[path.suffix.lower()](file).write)
    if outputs.video:
        video = stack.enter_context(VideoWriter(outputs.video, recording.fps))
        writers.append(
            lambda t: video.write(
                draw_frame(
                    t.frame.image.depth, t.frame.image.intrinsics, t.hands, t.crops, t.objects or ()
                )
            )
        )
    if outputs.bag is None:
        return writers, None
    bag = BagWriter(outputs.bag, recording, faults, outputs.namespace)
    stack.callback(lambda: bag.close(provenance()))
    return [*writers, bag.write], bag.copy
