"""`ipnet demonstrations`."""

import os
from collections.abc import Sequence
from glob import glob
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from ipnet_ros.cli import inputs, many
from ipnet_ros.cli.options import AsJson, ExitStatus, Overwrite
from ipnet_ros.cli.output_rule import check_outputs
from ipnet_ros.errors import OptionError

if TYPE_CHECKING:
    from ipnet_ros.outputs.demonstrations.folder import OutputFolder


def demonstrations(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="RECORDING...", help="Folders of images, NumPy stacks or bags."),
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the data set and its report.")
    ],
    task: Annotated[str, Option(help="What the episodes show, in words.")],
    side: Annotated[
        str, Option(help="left, right, both, or auto for the hand that moves more.")
    ] = "auto",
    robot: Annotated[
        str, Option(help="Export the joints of panda, panda_allegro or a robot's YAML file.")
    ] = "",
    retarget: Annotated[
        list[str] | None,
        Option(help="Export a robot hand's joints, by a dex-retargeting config for each hand."),
    ] = None,
    urdf_dir: Annotated[Path | None, Option(help="The folder of that config's URDF.")] = None,
    tool_offset: Annotated[
        str,
        Option(
            metavar="X,Y,Z[,ROLL,PITCH,YAW]",
            help="The tool's pose in the grasp's frame, in metres and degrees.",
        ),
    ] = "",
    clearance: Annotated[float, Option(help="The tool's least height over the table, m.")] = 0.01,
    rate: Annotated[int, Option(help="The data set's frames per second.")] = 30,
    speed: Annotated[float, Option(help="0.5 makes each episode take twice as long.")] = 1.0,
    rest: Annotated[
        float,
        Option(help="An open hand that rests or is away for so many seconds ends an episode."),
    ] = 1.0,
    min_confidence: Annotated[
        float, Option(help="An episode with a stretch of lower confidence is left out.")
    ] = 0.8,
    colour: Annotated[
        str,
        Option(
            "--colour",
            "--color",
            help="The colour topic, folder or pattern of files, or none.",
            show_default="found beside the depth",
        ),
    ] = "",
    depth: Annotated[bool, Option("--depth", help="Store the depth images too.")] = False,
    image_width: Annotated[int, Option(help="Wider images are scaled down to this.")] = 640,
    report_only: Annotated[
        bool, Option("--report-only", help="Write no data set, which needs no LeRobot.")
    ] = False,
    view: Annotated[
        bool, Option("--view", help="Then replay an episode on the robot, in the browser.")
    ] = False,
    episode: Annotated[int, Option(min=0, help="The episode that --view replays.")] = 0,
    jobs: many.Jobs = None,
    scheduler: many.Scheduler = None,
    transforms: Annotated[
        Path | None,
        Option(
            help="The cameras' poses, from `ipnet calibrate`.",
            show_default="a recording's own transforms.yaml",
        ),
    ] = None,
    target_frame: Annotated[
        str, Option(help="The world frame, by a bag's TF or the transforms.")
    ] = "",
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
    workspace: inputs.Workspace = "",
    excluded: inputs.Excluded = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    weights: inputs.PoseWeights = None,
    detector_weights: inputs.DetectorWeights = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Turn recordings of a hand at work into a LeRobot data set, with a report.

    A second run does only what is left. The exit status is 3 if a recording failed or was damaged,
    and 1 if there is no episode at all. Nothing is uploaded.
    """
    from ipnet_ros.cli import demonstrations_run as run
    from ipnet_ros.outputs.demonstrations.embodiment import make_embodiments
    from ipnet_ros.outputs.demonstrations.folder import OutputFolder
    from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
    from ipnet_ros.outputs.demonstrations.part import PartJob
    from ipnet_ros.outputs.resuming import digest
    from ipnet_ros.sources.options import ReadOptions
    from ipnet_ros.sources.placement import PlacementOptions
    from ipnet_ros.sources.recordings import Recording, absolute, recording_names

    options = DemonstrationOptions(
        task=task,
        side=side,
        rate=rate,
        speed=speed,
        tool_offset=_numbers(tool_offset),
        clearance=clearance,
        rest=rest,
        min_confidence=min_confidence,
        robot=_absolute_if_file(robot),
        retarget=tuple(map(_absolute_if_file, retarget or ())),
        urdf_dir=str(absolute(urdf_dir)) if urdf_dir else "",
        colour=_colour_place(colour, paths),
        depth=depth,
        image_width=image_width,
    )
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
    placing = PlacementOptions(target_frame, str(transforms or ""))
    tracker_options: dict[str, Any] = inputs.boxes(workspace, excluded) | {
        "device": device,
        "weights": weights,
        "detector_weights": detector_weights,
    }
    # What is wrong for every recording is said once, before any work.
    tracker_options, weights_files = many.for_workers(tracker_options)
    placing.read_transforms()
    make_embodiments(options)
    if view:
        if retarget:
            raise OptionError("--view needs a whole robot, so give --robot in place of --retarget")
        import_module("ipnet_ros.outputs.demonstrations.viewing")

    names = recording_names(paths)
    paths = list(map(absolute, paths))
    side_inputs = (camera_info, transforms, weights, detector_weights)
    folder = OutputFolder(output)
    _check_output(folder, paths, side_inputs)
    common = Recording(Path(), reading, placing, tuple(topics or ()), tuple(frame_ids or ()))
    settings = digest((common.at(Path("/")), tracker_options, options))
    folder.check(settings, paths, overwrite)

    part_jobs = [
        PartJob(
            name=name,
            recording=common.at(path).with_own_transforms(),
            folder=folder.part_folder(path),
            tracker_options=tracker_options,
            options=options,
            writes_dataset=not report_only,
            side_inputs=weights_files,
        )
        for name, path in zip(names, paths, strict=True)
    ]
    outcomes = run.build(folder, settings, part_jobs, jobs, scheduler, overwrite)
    status = run.report_on(folder, outcomes, options, as_json)
    if view and status != ExitStatus.FAILED:
        run.show_replay(outcomes, episode, options)
    raise typer.Exit(status)


def _check_output(
    folder: "OutputFolder", recordings: Sequence[Path], side_inputs: Sequence[Path | None]
) -> None:
    for recording in recordings:
        if folder.path.resolve().is_relative_to(recording.resolve()):
            raise OptionError(f"{folder.path} is inside the recording {recording}; put it beside")
    # Whether an earlier run may be continued or replaced is for the folder to say.
    check_outputs(folders=[folder.path], inputs=(*recordings, *side_inputs), overwrite=True)


def _numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.replace(",", " ").split()))
    except ValueError:
        raise OptionError(f"--tool-offset takes numbers, as in 0.02,0,0; not {text!r}") from None


def _absolute_if_file(name: str) -> str:
    path = Path(name).expanduser()
    return str(path.absolute()) if path.is_file() else name


def _colour_place(colour: str, recordings: Sequence[Path]) -> str:
    """A single recording's colour may lie outside it, and be named from the current folder."""
    is_within = not os.path.isabs(colour) and any(
        glob(colour, root_dir=recording) for recording in recordings
    )
    if is_within or not glob(colour):
        return colour
    if len(recordings) > 1:
        raise OptionError("with several recordings, --colour must name a place within each")
    return os.path.abspath(colour)
