"""`ipnet track`."""

import sys
from contextlib import closing
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ipnet_ros.cli import inputs
from ipnet_ros.cli.options import (
    AsJson,
    ExitStatus,
    Overwrite,
    print_figures,
    progress_bar,
    say,
)
from ipnet_ros.cli.output_rule import check_outputs
from ipnet_ros.stopping import stop_signals

if TYPE_CHECKING:
    from ipnet_ros.outputs.processing import Result


class Smoothing(str, Enum):
    LIVE = "live"
    LAG_FREE = "lag-free"
    OFF = "off"


def track(
    path: inputs.Input,
    output: Annotated[
        list[Path] | None, Option("--output", "-o", help="A .jsonl or .csv file; may be repeated.")
    ] = None,
    video: Annotated[
        Path | None, Option(help="A .mp4, .avi or .gif of the depth with the hands drawn.")
    ] = None,
    bag: Annotated[
        Path | None, Option(help="A rosbag2 folder with the node's topics beside the input's.")
    ] = None,
    namespace: Annotated[str, Option(help="The namespace of the node's topics in --bag.")] = "",
    smoothing: Annotated[
        Smoothing, Option(help="live is the node's filter; lag-free looks ahead.")
    ] = Smoothing.LIVE,
    topic: inputs.Topic = None,
    camera_info_topic: inputs.CameraInfoTopic = None,
    camera_info: inputs.CameraInfoFile = None,
    rectified: inputs.Rectified = False,
    pattern: inputs.Pattern = None,
    fps: inputs.Fps = 30,
    depth_scale: inputs.DepthScale = 0.001,
    max_hands: Annotated[int, Option(help="The most hands to report.")] = 2,
    side: inputs.OnlySide = "any",
    workspace: inputs.Workspace = "",
    excluded: inputs.Excluded = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    estimator: Annotated[str, Option(help="auto, ipnet or keypoint_transformer.")] = "auto",
    held: Annotated[
        str, Option("--object", help="A YCB object, such as mug, to report while it is seen.")
    ] = "",
    weights: inputs.PoseWeights = None,
    detector_weights: inputs.DetectorWeights = None,
    mano_path: Annotated[
        Path | None, Option(help="Your MANO_RIGHT.pkl, or its folder or zip.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Track the hands in a recording. Without an output or --json, JSON Lines go to standard output.

    The exit status is 3 if part of the input was unreadable, and 130 after Ctrl-C. The outputs keep what was tracked.
    """
    from ipnet_ros.outputs.processing import Outputs, process
    from ipnet_ros.sources.opening import open_recording
    from ipnet_ros.sources.recording import ReadOptions
    from ipnet_ros.tracking.tracker import HandTracker

    stream = None if output or video or bag or as_json else sys.stdout
    outputs = Outputs(output or (), video, bag, namespace, stream)
    read = (path, camera_info, weights, detector_weights, mano_path)
    check_outputs(files=outputs.files, folders=[bag], inputs=read, overwrite=overwrite)
    reading = ReadOptions(
        fps, pattern, topic, camera_info_topic, camera_info, rectified, depth_scale
    )
    with closing(open_recording(path, reading)) as recording:
        outputs.check(recording)
        tracker = HandTracker(
            max_hands=max_hands,
            side=side,
            **inputs.boxes(workspace, excluded),
            device=device,
            estimator=estimator,
            object=held,
            weights=weights,
            detector_weights=detector_weights,
            mano_path=mano_path,
            smoothing=smoothing is Smoothing.LIVE,
        )
        with (
            stop_signals() as is_stopped,
            progress_bar("Tracking", recording.frame_count) as advance,
        ):
            result = process(
                recording, tracker, outputs, smoothing is Smoothing.LAG_FREE, advance, is_stopped
            )
    _report(result, recording.source, as_json)


def _report(result: "Result", source: str, as_json: bool) -> None:
    faults = result.faults
    if as_json:
        figures = {
            name: getattr(result, name)
            for name in ("frames", "frames_with_hands", "seconds", "finished")
        }
        print_figures({"source": source, **figures, "faults": faults.count}, as_json=True)
    for fault in faults.first:
        say(f"warning: {fault}")
    summary = f"{result.frames} frames of {source} in {result.seconds:.1f} s, {result.frames_with_hands} with hands"
    if not result.finished:
        say(f"Interrupted after {summary}")
        raise typer.Exit(ExitStatus.INTERRUPTED)
    if faults.count:
        say(
            f"Incomplete input ({faults.count} {'fault' if faults.count == 1 else 'faults'}): tracked {summary}"
        )
        raise typer.Exit(ExitStatus.INCOMPLETE_INPUT)
    say(f"Tracked {summary}")
