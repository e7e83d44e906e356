"""Takes a source's frames through the tracker and into the outputs, one at a time."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from typing import Any

from ipnet_ros.errors import InputError
from ipnet_ros.outputs.depth_doubts import DepthDoubts
from ipnet_ros.outputs.lag_free import smooth_without_lag
from ipnet_ros.outputs.several_cameras import Timeline, Turn, disagreement_warning
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.outputs.writers import Outputs, open_writers
from ipnet_ros.sources.source import Faults, Frame, Source
from ipnet_ros.tracking.tracker import HandTracker

_LIVE_WARNING_FRAME = 60  # A live camera has no end at which to warn.


@dataclass
class Result:
    frames: int = 0
    frames_with_hands: int = 0
    frames_left_out: int = 0  # They had no pose, or did not fit the other cameras' stamps.
    seconds: float = 0.0
    finished: bool = False  # The input's end was reached, and every output was written.
    faults: Faults = field(default_factory=Faults)
    warning: str | None = None  # Why the depth may have shown no hand.


def track_frames(
    frames: Iterable[Frame],
    tracker: HandTracker,
    on_left_out: Callable[[Frame, str], None] = lambda frame, reason: None,
) -> Iterator[TrackedFrame]:
    """Yield each frame with what the tracker saw in it.

    Several cameras give one result for each new stamp. A frame without a pose, or whose stamp does
    not fit the other cameras', is not tracked: it goes to `on_left_out` with the reason.
    """
    timeline = Timeline()
    first_ns = None
    waiting: TrackedFrame | None = None  # for other cameras' frames that are no newer
    for frame in frames:
        if first_ns is None:
            first_ns = frame.stamp_ns
        # Seconds since 1970 round to 0.2 microseconds, which would make hands depend on the date.
        seconds = (frame.stamp_ns - first_ns) / 10**9
        try:
            turn = _admit(frame, timeline)
        except InputError as error:
            on_left_out(frame, str(error))
            if not frame.camera:
                yield TrackedFrame(frame, [], objects=() if tracker.options.object else None)
            continue
        if turn is Turn.RESTART:
            tracker.reset()
        tracked = _track(frame, seconds, tracker)
        if not frame.camera:
            yield tracked
        elif waiting and turn is Turn.EARLIER:
            merged = (*waiting.merged, tracked)
            waiting = replace(waiting, hands=tracked.hands, objects=tracked.objects, merged=merged)
        else:
            if waiting:
                yield waiting
            waiting = tracked
    if waiting:
        yield waiting


def _admit(frame: Frame, timeline: Timeline) -> Turn:
    if frame.placement.fault:
        raise InputError(frame.placement.fault)
    if not frame.camera:
        return Turn.NEWEST
    return timeline.admit(frame.camera, frame.stamp, frame.arrival_ns / 10**9)


def _track(frame: Frame, seconds: float, tracker: HandTracker) -> TrackedFrame:
    image, keywords = frame.image, frame.placement.keywords(frame.camera)
    hands = tracker.track(image.depth, image.intrinsics, seconds, **keywords)
    objects = tuple(tracker.objects) if tracker.options.object else None
    return TrackedFrame(frame, hands, tuple(tracker.crops), objects)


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
    warned: set[tuple[str, str]] = set()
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

    def warn_of_camera(camera: str, kind: str, warning: str | None) -> None:
        if warning and (camera, kind) not in warned:
            warned.add((camera, kind))
            on_warning(f"{camera}: {warning}" if camera else warning)

    def leave_out(frame: Frame, reason: str) -> None:
        result.frames_left_out += 1
        warning = f"The frame at {frame.stamp:.3f} s is left out: {reason}"
        warn_of_camera(frame.camera, "left out", warning)

    with ExitStack() as stack:
        writers = open_writers(outputs, source, result.faults, provenance, stack)
        tracked_frames = track_frames(frames_until_stopped(), tracker, leave_out)
        if lag_free:
            tracked_frames = smooth_without_lag(tracked_frames)
        for tracked in tracked_frames:
            for write in writers:
                write(tracked)
            count = 1 + len(tracked.merged)
            result.frames += count
            result.frames_with_hands += count if tracked.hands else 0
            result.seconds = round(time.monotonic() - started, 3)
            doubts.watch(tracked)
            if source.frame_count is None and result.frames >= _LIVE_WARNING_FRAME:
                warn_once()
            if tracked.frame.camera:
                for camera, metres in tracker.disagreement.items():
                    warn_of_camera(camera, "disagrees", disagreement_warning(metres))
            for _ in range(count):
                on_frame()
        warn_once()
        result.finished = not should_stop()
    return result
