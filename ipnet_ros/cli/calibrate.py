"""`ipnet calibrate`."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from ipnet_ros.cli import inputs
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
from ipnet_ros.errors import InputError, OptionError

if TYPE_CHECKING:
    from ipnet_ros.extrinsics.hand_path import HandPaths
    from ipnet_ros.geometry.transform_buffer import Transform
    from ipnet_ros.sources.source import Faults, Source
    from ipnet_ros.tracking.hand import Hand
    from ipnet_ros.tracking.tracker import HandTracker

_DEFAULT_ROBOT_FRAME = "base_link"
_NOTABLE_CLOCK_OFFSET_S = 0.03


def calibrate(
    source_names: Annotated[
        list[str],
        typer.Argument(metavar="SOURCE...", help="A bag, or a folder or bag for each camera."),
    ],
    output: Annotated[Path, Option("--output", "-o", help="The transforms file to write.")],
    topics: inputs.Topics = None,
    frame_ids: inputs.FrameIds = None,
    tool_topic: Annotated[
        str, Option(help="The bag's topic with the pose or position of the tool's tip.")
    ] = "",
    tool_frame: Annotated[str, Option(help="The tool's tip, as a frame in the bag's TF.")] = "",
    tool_file: Annotated[
        Path | None,
        Option(help="The tool's tip in metres: rows of stamp x y z, or x y z for each pinch."),
    ] = None,
    robot_frame: Annotated[
        str,
        Option(
            help="The frame for --tool-frame or --tool-file.", show_default=_DEFAULT_ROBOT_FRAME
        ),
    ] = "",
    transforms: Annotated[
        Path | None, Option(help="An earlier file, whose poses between cameras are kept.")
    ] = None,
    camera_info: inputs.CameraInfoFile = None,
    camera_info_topic: inputs.CameraInfoTopic = None,
    rectified: inputs.Rectified = False,
    pattern: inputs.Pattern = None,
    fps: inputs.Fps = None,
    depth_scale: inputs.DepthScale = None,
    mirrored: inputs.Mirrored = False,
    radial: inputs.Radial = False,
    weights: inputs.PoseWeights = None,
    detector_weights: inputs.DetectorWeights = None,
    force: Annotated[
        bool, Option("--force", help="Keep a pose between cameras even if it fails the checks.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Find where cameras are, with a hand as the only target.

    Camera to camera: record an open hand that moves widely where all the cameras see it.

    Camera to robot: record a hand that pinches the tool's tip at five or more places, and give
    the tool's positions with one of the --tool options.
    """
    import numpy as np

    from ipnet_ros.extrinsics.camera_to_robot import ToolPositions, fit_robot
    from ipnet_ros.extrinsics.publisher import publisher_command
    from ipnet_ros.sources import tool_positions
    from ipnet_ros.sources.options import ReadOptions
    from ipnet_ros.sources.placement import PlacementOptions
    from ipnet_ros.sources.rig import Rig, bag_paths, open_cameras
    from ipnet_ros.sources.source import Faults
    from ipnet_ros.sources.transform_file import read_transforms, static_transform, write_transforms
    from ipnet_ros.tracking.tracker import HandTracker

    tool_count = sum(map(bool, (tool_topic, tool_frame, tool_file)))
    if tool_count > 1:
        raise OptionError("give only one of --tool-topic, --tool-frame and --tool-file")
    if robot_frame and not (tool_frame or tool_file):
        raise OptionError("--robot-frame goes with --tool-frame or --tool-file")
    robot_frame = robot_frame.lstrip("/") or _DEFAULT_ROBOT_FRAME
    read = (*map(Path, source_names), tool_file, transforms, camera_info, weights, detector_weights)
    check_outputs(files=[output], inputs=read, overwrite=overwrite)
    reading = ReadOptions(
        fps=fps,
        pattern=pattern,
        camera_info=camera_info,
        camera_info_topic=camera_info_topic,
        rectified=rectified,
        depth_scale=depth_scale,
        mirrored=mirrored,
        radial=radial,
    )
    known = read_transforms(transforms) if transforms else []
    faults = Faults()

    with ExitStack() as stack:
        stack.enter_context(announce_compiling())
        cameras = open_cameras(
            source_names,
            reading,
            stack,
            topics=topics or (),
            frame_ids=frame_ids or (),
            known=known,
        )
        if any(camera.frame_count is None for camera in cameras):
            raise OptionError("calibrate reads recordings; record the camera first")
        if not all(camera.name for camera in cameras):
            raise OptionError("the images name no frame; give one with --frame-id")
        if len(cameras) == 1 and not tool_count:
            raise OptionError("name a second camera, or give the tool's positions")
        bags = bag_paths(cameras)
        recorded = tool_positions.recorded_transforms(bags, math.inf if tool_frame else 0, faults)
        tool = None
        if tool_file:
            tool = tool_positions.tool_from_file(tool_file, robot_frame)
        elif tool_topic:
            tool = tool_positions.tool_from_topic(bags, tool_topic, faults)
            robot_frame = tool.frame_id
        # The filter's lag would pass for an error of the pose.
        tracker = HandTracker(smoothing=False, weights=weights, detector_weights=detector_weights)

        links, quality = _place_cameras(cameras, known, tracker, faults, force)
        if tool_count:
            root = cameras[0].name
            links = _hung_from(root, links, without=robot_frame)
            rig = Rig(cameras, PlacementOptions(target_frame=root), links)
            paths = _track(rig, tracker, faults)
            if tool is None:
                stamps = np.concatenate([path.stamps for path in paths.values()])
                tool = tool_positions.tool_from_tf(recorded, tool_frame, robot_frame, stamps)
            fit = fit_robot(paths, ToolPositions(tool.positions, tool.stamps))
            links.insert(0, static_transform(robot_frame, root, fit.robot_from_camera))
            quality[root] = {
                "places": fit.places,
                "places_left_out": fit.places_left_out,
                "spread_mm": round(1000 * fit.spread, 1),
                "held_out_mm": round(1000 * fit.held_out_error, 1),
            }
    if not quality:
        raise OptionError(f"{transforms} places all these cameras already; leave --transforms out")

    write_transforms(output, links, quality)
    commands = [publisher_command(link, recorded) for link in links]
    if as_json:
        figures = {"transforms": [link._asdict() for link in links], "quality": quality}
        print_figures(figures | {"commands": commands}, as_json=True)
    else:
        print_figures(quality, as_json=False)
        print("", *commands, sep="\n")
    say(f"Wrote {output}")
    for fault in faults.first:
        warn(fault)
    if faults.count:
        raise typer.Exit(ExitStatus.INCOMPLETE_INPUT)


def _place_cameras(
    cameras: Sequence["Source"],
    known: list["Transform"],
    tracker: "HandTracker",
    faults: "Faults",
    force: bool,
) -> tuple[list["Transform"], dict[str, dict[str, Any]]]:
    """The transforms that join every camera to the first, and the figures of the new ones."""
    from ipnet_ros.extrinsics.camera_to_camera import check_camera_fit, fit_camera
    from ipnet_ros.sources.transform_file import static_transform

    reference, *others = cameras
    names = {camera.name for camera in cameras}
    root = _root(reference.name, known)
    if known and not any(names & {link.parent, link.child} for link in known):
        raise OptionError(f"--transforms names none of the cameras: {', '.join(sorted(names))}")
    unplaced = [camera for camera in others if _root(camera.name, known) != root]
    links = list(known)
    quality: dict[str, dict[str, Any]] = {}
    if not unplaced:
        return links, quality
    reference_paths = _track(reference, tracker, faults)
    for camera in unplaced:
        fit = None
        try:
            fit = fit_camera(reference_paths, _track(camera, tracker, faults))
            check_camera_fit(fit)
        except InputError as error:
            refusal = f"{camera.name} cannot be placed by {reference.name}: {error}"
            if fit is None or not force:
                raise InputError(refusal) from error
            warn(refusal)
        links = [link for link in links if link.child != camera.name]
        links.append(static_transform(reference.name, camera.name, fit.reference_from_camera))
        quality[camera.name] = {
            "frames": fit.frames,
            "spread_mm": round(1000 * fit.spread, 1),
            "held_out_mm": round(1000 * fit.held_out_error, 1),
            "halves_apart_deg": round(fit.halves_apart_degrees, 2),
            "clock_offset_ms": round(1000 * fit.clock_offset),
        }
        if abs(fit.clock_offset) > _NOTABLE_CLOCK_OFFSET_S:
            warn(
                f"the stamps of {camera.name} are {abs(fit.clock_offset):.2f} s from those of "
                f"{reference.name}. The pose allows for that, but tracking does not."
            )
    return links, quality


def _root(frame: str, links: list["Transform"]) -> str:
    from ipnet_ros.geometry.transform_buffer import TransformBuffer

    return TransformBuffer(links).ancestry(frame)[-1]


def _hung_from(root: str, links: list["Transform"], without: str) -> list["Transform"]:
    """The same poses as children of `root`, but for the frame `without`, which is placed anew."""
    from ipnet_ros.geometry.transform_buffer import TransformBuffer
    from ipnet_ros.sources.transform_file import static_transform

    tree = TransformBuffer(links)
    joined = {frame for frame in tree.frames if _root(frame, links) == _root(root, links)}
    children = sorted(joined - {root, without})
    rehung = [static_transform(root, child, tree.lookup(root, child)) for child in children]
    return rehung + [link for link in links if link.child not in joined]


def _track(source: "Source", tracker: "HandTracker", faults: "Faults") -> "HandPaths":
    from ipnet_ros.extrinsics.hand_path import hand_paths
    from ipnet_ros.outputs.processing import track_frames

    def stamped_hands() -> Iterator[tuple[float, Sequence["Hand"]]]:
        with progress_bar(f"Tracking {source.name}", source.frame_count) as advance:
            for tracked in track_frames(source.frames(faults), tracker):
                advance(1 + len(tracked.merged))
                yield tracked.frame.stamp, tracked.hands

    tracker.reset()
    return hand_paths(stamped_hands())
