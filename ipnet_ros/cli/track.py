"""`ipnet track`."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from ipnet_ros.cli import inputs, many
from ipnet_ros.cli.options import (
    AsJson,
    ExitStatus,
    Overwrite,
    announce_compiling,
    print_figures,
    progress_bar,
    say,
    warn,
)
from ipnet_ros.cli.output_rule import check_outputs
from ipnet_ros.errors import OptionError
from ipnet_ros.stopping import stop_signals

if TYPE_CHECKING:
    from ipnet_ros.outputs.processing import Result


class Smoothing(str, Enum):
    LIVE = "live"
    LAG_FREE = "lag-free"
    OFF = "off"


def track(
    source_names: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="A folder of depth images, an NPY or NPZ stack, a bag, realsense[:SERIAL] or sim. "
            "Several are the cameras of one scene, unless the outputs are one for each.",
        ),
    ],
    output: Annotated[
        list[Path] | None,
        Option(
            "--output",
            "-o",
            help="A .jsonl or .csv file; may be repeated. A folder, or {name} in every output, "
            "gives each recording its own.",
        ),
    ] = None,
    video: Annotated[
        Path | None, Option(help="A .mp4, .avi or .gif of the depth with the hands drawn.")
    ] = None,
    bag: Annotated[
        Path | None, Option(help="A rosbag2 folder with the node's topics beside the input's.")
    ] = None,
    view: Annotated[
        bool, Option("--view", help="Show the depth and the hands in 3D, in a browser.")
    ] = False,
    namespace: Annotated[str, Option(help="The namespace of the node's topics in --bag.")] = "",
    smoothing: Annotated[
        Smoothing, Option(help="live is the node's filter; lag-free looks ahead.")
    ] = Smoothing.LIVE,
    topics: inputs.Topics = None,
    frame_ids: inputs.FrameIds = None,
    camera_info_topic: inputs.CameraInfoTopic = None,
    camera_info: inputs.CameraInfoFile = None,
    camera_info_section: inputs.CameraInfoSection = None,
    rectified: inputs.Rectified = False,
    pattern: inputs.Pattern = None,
    fps: inputs.Fps = None,
    depth_scale: inputs.DepthScale = None,
    mirrored: inputs.Mirrored = False,
    radial: inputs.Radial = False,
    target_frame: Annotated[
        str, Option(help="The frame to report hands in, by a bag's TF or the files below.")
    ] = "",
    transforms: Annotated[
        Path | None, Option(help="The cameras' poses, from `ipnet calibrate`.")
    ] = None,
    trajectory: Annotated[
        Path | None, Option(help="A moving camera's poses: rows of stamp x y z qx qy qz qw.")
    ] = None,
    excluded_frames: Annotated[
        list[str] | None,
        Option("--excluded-frame", help="Ignore hands around this TF frame; may be repeated."),
    ] = None,
    excluded_radius: Annotated[
        float, Option(min=0.01, max=2.0, help="Metres around each excluded frame.")
    ] = 0.15,
    frames: Annotated[int | None, Option(min=1, help="Stop after this many frames.")] = None,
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
    jobs: many.Jobs = None,
    scheduler: many.Scheduler = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Track the hands that a camera or a recording shows.

    Without an output, --view or --json, JSON Lines go to standard output. The exit status is 3 if
    part of the input was unreadable, and 130 after Ctrl-C. The outputs keep what was tracked.
    """
    from ipnet_ros.outputs.processing import process
    from ipnet_ros.outputs.writers import Outputs
    from ipnet_ros.sources.options import ReadOptions
    from ipnet_ros.sources.placement import PlacementOptions
    from ipnet_ros.sources.recordings import Recording
    from ipnet_ros.sources.rig import Rig, open_cameras
    from ipnet_ros.sources.transform_file import read_trajectory
    from ipnet_ros.tracking.tracker import HandTracker

    if view:
        from ipnet_ros.outputs.viewer import Viewer

    stream = None if output or video or bag or view or as_json else sys.stdout
    outputs = Outputs(output or (), video, bag, namespace, stream)
    reading = ReadOptions(
        fps=fps,
        pattern=pattern,
        camera_info_topic=camera_info_topic,
        camera_info=camera_info,
        camera_info_section=camera_info_section,
        rectified=rectified,
        depth_scale=depth_scale,
        mirrored=mirrored,
        radial=radial,
    )
    placing = PlacementOptions(
        target_frame, str(transforms or ""), tuple(excluded_frames or ()), excluded_radius
    )
    tracker_options: dict[str, Any] = inputs.boxes(workspace, excluded) | {
        "max_hands": max_hands,
        "side": side,
        "device": device,
        "estimator": estimator,
        "object": held,
        "weights": weights,
        "detector_weights": detector_weights,
        "mano_path": mano_path,
        "smoothing": smoothing is Smoothing.LIVE,
    }
    lag_free = smoothing is Smoothing.LAG_FREE

    if patterns := many.output_patterns(outputs):
        from ipnet_ros.cli import track_each

        if view or trajectory:
            raise OptionError("--view and --trajectory are for one recording at a time")
        common = Recording(Path(), reading, placing, tuple(topics or ()), tuple(frame_ids or ()))
        paths = list(map(Path, source_names))
        each = track_each.make_jobs(paths, common, patterns, tracker_options, lag_free, frames)
        track_each.track_each(each, jobs, scheduler, overwrite, as_json)
        return
    if jobs or scheduler:
        raise OptionError(
            "--jobs and --scheduler need an output for each recording: "
            "give --output a folder, or a name such as 'hands/{name}.csv'"
        )

    side_inputs = (camera_info, transforms, trajectory, weights, detector_weights, mano_path)
    read = (*map(Path, source_names), *side_inputs)
    check_outputs(files=outputs.files, folders=[bag], inputs=read, overwrite=overwrite)
    pinned = placing.read_transforms()

    with ExitStack() as stack:
        stack.enter_context(announce_compiling())
        # Until tracking starts, Ctrl-C takes effect at once, so `is_stopped` comes later.
        cameras = open_cameras(
            source_names,
            reading,
            stack,
            topics=topics or (),
            frame_ids=frame_ids or (),
            known=pinned,
            should_stop=lambda: is_stopped(),
        )
        if trajectory:
            if len(cameras) > 1 or transforms:
                raise OptionError("--trajectory places one camera alone, without --transforms")
            pinned = read_trajectory(
                trajectory, target_frame.lstrip("/") or "world", cameras[0].name
            )
        source = Rig(cameras, placing, pinned)
        source.check_poses()
        outputs.check(source)
        tracker = HandTracker(**tracker_options)
        for remark in source.remarks:
            say(remark)
        if view:
            viewer = Viewer(
                recording=source.frame_count is not None,
                workspace=tracker.options.workspace,
                excluded=tracker.options.excluded,
            )
            stack.enter_context(viewer)
            outputs = replace(outputs, view=viewer.show)
            say(f"Open {viewer.url} in a browser")
        is_stopped: Callable[[], bool] = stack.enter_context(stop_signals())
        total = min(filter(None, (frames, source.frame_count)), default=None)
        with progress_bar("Tracking", total) as advance:
            result = process(
                source,
                tracker,
                outputs,
                lag_free=lag_free,
                max_frames=frames,
                on_frame=advance,
                on_warning=warn,
                should_stop=is_stopped,
            )
        if view and result.finished:
            say("Every frame is tracked. The page stays up until Ctrl-C.")
            viewer.wait(is_stopped)
    _report(result, source.name, as_json)


def _report(result: "Result", source_name: str, as_json: bool) -> None:
    """Say how the run went, and exit with the status for that."""
    faults = result.faults
    if as_json:
        figures = {"source": source_name, **asdict(result), "faults": faults.count}
        print_figures(figures, as_json=True)
    for fault in faults.first:
        warn(fault)
    summary = (
        f"{result.frames} frames of {source_name} in {result.seconds:.1f} s, "
        f"{result.frames_with_hands} with hands"
    )
    if result.frames_left_out:
        summary += f", {result.frames_left_out} left out"
    if not result.finished:
        say(f"Interrupted after {summary}")
        raise typer.Exit(ExitStatus.INTERRUPTED)
    if faults.count:
        noun = "fault" if faults.count == 1 else "faults"
        say(f"Incomplete input ({faults.count} {noun}): tracked {summary}")
        raise typer.Exit(ExitStatus.INCOMPLETE_INPUT)
    say(f"Tracked {summary}")
