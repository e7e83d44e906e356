"""`ipnet track`."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ipnet_ros.cli.options import AsJson, ExitStatus, Overwrite, print_figures, progress_bar, refuse_overwrite, say
from ipnet_ros.errors import OptionError

if TYPE_CHECKING:
    from ipnet_ros.recordings.processing import Result


class Smoothing(str, Enum):
    LIVE = "live"
    LAG_FREE = "lag-free"
    OFF = "off"


def track(
    path: Annotated[Path, typer.Argument(metavar="INPUT", help="A folder of depth images, a rosbag2 or a ROS 1 bag.")],
    output: Annotated[
        list[Path] | None, Option("--output", "-o", help="A .jsonl or .csv file; may be repeated.")
    ] = None,
    video: Annotated[Path | None, Option(help="A .mp4, .avi or .gif of the depth with the hands drawn.")] = None,
    bag: Annotated[Path | None, Option(help="A rosbag2 folder with the node's topics beside the input's.")] = None,
    namespace: Annotated[str, Option(help="The namespace of the node's topics in --bag.")] = "",
    smoothing: Annotated[Smoothing, Option(help="live is the node's filter; lag-free looks ahead.")] = Smoothing.LIVE,
    topic: Annotated[str | None, Option(help="A bag's depth topic, if it has several.")] = None,
    camera_info_topic: Annotated[str | None, Option(help="Its CameraInfo, if that is not beside it.")] = None,
    camera_info: Annotated[Path | None, Option(help="A calibration file to use instead of the input's.")] = None,
    rectified: Annotated[bool, Option("--rectified", help="The images are undistorted: use P, not K and D.")] = False,
    pattern: Annotated[str | None, Option(help="Which of a folder's files to read, as in 'depth_*'.")] = None,
    fps: Annotated[float, Option(help="The rate that stamps a folder's images.")] = 30,
    depth_scale: Annotated[float, Option(help="Metres per unit of 16-bit depth.")] = 0.001,
    max_hands: Annotated[int, Option(help="The most hands to report.")] = 2,
    side: Annotated[str, Option(help="any, left or right.")] = "any",
    workspace: Annotated[str, Option(metavar="BOX", help="Follow hands only in x,y,z,x,y,z: min, then max.")] = "",
    excluded: Annotated[list[str] | None, Option(metavar="BOX", help="Ignore hands in it; may be repeated.")] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    weights: Annotated[Path | None, Option(help="Pose weights to use instead of the shipped ones.")] = None,
    detector_weights: Annotated[Path | None, Option(help="The same for the detector.")] = None,
    mano_path: Annotated[Path | None, Option(help="Your MANO_RIGHT.pkl, or its folder or zip.")] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Track the hands in a recording. Without an output or --json, JSON Lines go to standard output.

    The exit status is 3 if part of the input was unreadable, and 130 after Ctrl-C. The outputs keep what was tracked.
    """
    from ipnet_ros.recordings.opening import open_recording
    from ipnet_ros.recordings.processing import Outputs, process
    from ipnet_ros.recordings.recording import ReadOptions
    from ipnet_ros.tracking.tracker import HandTracker

    stream = None if output or video or bag or as_json else sys.stdout
    outputs = Outputs(output or (), video, bag, namespace, stream)
    for each in outputs.paths:
        refuse_overwrite(each, overwrite)
    reading = ReadOptions(fps, pattern, topic, camera_info_topic, camera_info, rectified, depth_scale)
    with closing(open_recording(path, reading)) as recording:
        outputs.check(recording)
        tracker = HandTracker(
            max_hands=max_hands,
            side=side,
            workspace=_box("--workspace", workspace) if workspace else (),
            excluded=[number for box in excluded or () for number in _box("--excluded", box)],
            device=device,
            weights=weights,
            detector_weights=detector_weights,
            mano_path=mano_path,
            smoothing=smoothing is Smoothing.LIVE,
        )
        with _stop_signals() as is_stopped, progress_bar("Tracking", recording.frame_count) as advance:
            result = process(recording, tracker, outputs, smoothing is Smoothing.LAG_FREE, advance, is_stopped)
    _report(result, recording.source, as_json)


def _box(name: str, text: str) -> list[float]:
    try:
        numbers = [float(number) for number in text.strip("[] ").replace(",", " ").split()]
    except ValueError:
        numbers = []
    if len(numbers) != 6:
        raise OptionError(
            f"{name} takes min x,y,z and max x,y,z in metres, as in -0.3,-0.3,0.2,0.3,0.3,1; not {text!r}"
        )
    return numbers


@contextmanager
def _stop_signals() -> Iterator[Callable[[], bool]]:
    """Ctrl-C and SIGTERM stop between two frames, so that no output ends in half a record. A second one is not held."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, earlier[number])

    earlier = {int(number): signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    for number in earlier:
        signal.signal(number, note)
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)


def _report(result: "Result", source: str, as_json: bool) -> None:
    faults = result.faults
    if as_json:
        figures = {name: getattr(result, name) for name in ("frames", "frames_with_hands", "seconds", "finished")}
        print_figures({"source": source, **figures, "faults": faults.count}, as_json=True)
    for fault in faults.first:
        say(f"warning: {fault}")
    summary = f"{result.frames} frames of {source} in {result.seconds:.1f} s, {result.frames_with_hands} with hands"
    if not result.finished:
        say(f"Interrupted after {summary}")
        raise typer.Exit(ExitStatus.INTERRUPTED)
    if faults.count:
        say(f"Incomplete input ({faults.count} {'fault' if faults.count == 1 else 'faults'}): tracked {summary}")
        raise typer.Exit(ExitStatus.INCOMPLETE_INPUT)
    say(f"Tracked {summary}")
