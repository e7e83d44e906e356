"""Takes a source's frames through the tracker and into the outputs, one at a time."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

from ipnet_ros.outputs.depth_doubts import DepthDoubts
from ipnet_ros.outputs.lag_free import smooth_without_lag
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.outputs.writers import Outputs, open_writers
from ipnet_ros.sources.source import Faults, Frame, Source
from ipnet_ros.tracking.tracker import HandTracker

_LIVE_WARNING_FRAME = 60  # A live camera has no end at which to warn.


@dataclass
class Result:
    frames: int = 0
    frames_with_hands: int = 0
    seconds: float = 0.0
    finished: bool = False  # The input's end was reached, and every output was written.
    faults: Faults = field(default_factory=Faults)
    warning: str | None = None  # Why the depth may have shown no hand.


def track_frames(frames: Iterable[Frame], tracker: HandTracker) -> Iterator[TrackedFrame]:
    """Yield each frame with what the tracker saw in it."""
    first_ns = None
    for frame in frames:
        if first_ns is None:
            first_ns = frame.stamp_ns
        # Seconds since 1970 round to 0.2 microseconds, which would make hands depend on the date.
        seconds = (frame.stamp_ns - first_ns) / 10**9
        hands = tracker.track(frame.image.depth, frame.image.intrinsics, seconds)
        objects = tuple(tracker.objects) if tracker.options.object else None
        yield TrackedFrame(frame, hands, tuple(tracker.crops), objects)


def process(
    source: Source,
    tracker: HandTracker,
    outputs: Outputs,
    *,
    lag_free: bool = False,
    max_frames: int | None = None,
    on_frame: Callable[[], None] = lambda: None,
    on_warning: Callable[[str], None] = lambda warning: None,
    should_stop: Callable[[], bool] = lambda: False,
) -> Result:
    """Track a source until it ends, `max_frames` are done or `should_stop` says so.

    However it ends, the outputs are closed, hold what was tracked, and say whether that is all.
    """
    outputs.check(source)
    result = Result()
    doubts = DepthDoubts()
    started = time.monotonic()

    def provenance(has_failed: bool) -> dict[str, Any]:
        return {
            **tracker.provenance,
            "lag_free_smoothing": lag_free,
            "input": {"source": source.name, **source.provenance},
            "result": asdict(result) | {"finished": result.finished and not has_failed},
        }

    def frames_until_stopped() -> Iterator[Frame]:
        for frame in islice(source.frames(result.faults), max_frames):
            if should_stop():
                return
            yield frame

    def warn_once() -> None:
        if doubts.warning and not result.warning:
            result.warning = doubts.warning
            on_warning(doubts.warning)

    with ExitStack() as stack:
        writers = open_writers(outputs, source, result.faults, provenance, stack)
        tracked_frames = track_frames(frames_until_stopped(), tracker)
        if lag_free:
            tracked_frames = smooth_without_lag(tracked_frames)
        for tracked in tracked_frames:
            for write in writers:
                write(tracked)
            result.frames += 1
            result.frames_with_hands += bool(tracked.hands)
            result.seconds = round(time.monotonic() - started, 3)
            doubts.watch(tracked)
            if source.frame_count is None and result.frames >= _LIVE_WARNING_FRAME:
                warn_once()
            on_frame()
        warn_once()
        result.finished = not should_stop()
    return result
