"""`ipnet simulate`."""

import json
import math
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ipnet_ros.atomic import staged
from ipnet_ros.cli.options import announce_compiling, progress_bar, say
from ipnet_ros.cli.output_rule import check_outputs
from ipnet_ros.errors import OptionError

if TYPE_CHECKING:
    from ipnet_ros.hand.state import HandState
    from ipnet_ros.outputs.video import VideoWriter
    from ipnet_ros.simulation.sequence import Sequence


def simulate(
    folder: Annotated[
        Path,
        typer.Argument(help="A new or empty folder for the images, calibration and truth.jsonl."),
    ],
    frames: Annotated[
        int | None, typer.Option(min=1, show_default="90, or one round of pick_and_place")
    ] = None,
    script: Annotated[
        str,
        typer.Option(
            help="wave, gestures, still, sweep, turns, grasp, roam, pinches, empty, "
            "clasp, handover or pick_and_place."
        ),
    ] = "gestures",
    side: Annotated[
        str, typer.Option(help="left, right or both. clasp and handover always show both.")
    ] = "right",
    object_name: Annotated[
        str, typer.Option("--object", help="What handover passes on.")
    ] = "mustard_bottle",
    sensor: Annotated[
        str,
        typer.Option(
            help="active_stereo, passive_stereo, structured_light, time_of_flight or ideal."
        ),
    ] = "active_stereo",
    seed: Annotated[
        int, typer.Option(min=0, help="Chooses the person, the room and the noise.")
    ] = 0,
    fps: Annotated[float, typer.Option(min=0.1, max=1000)] = 30,
    cameras: Annotated[
        int, typer.Option(min=1, max=8, help="Several stand in an arc, each with a subfolder.")
    ] = 1,
    moving: Annotated[
        bool, typer.Option("--moving", help="The camera swings, as trajectory.txt then says.")
    ] = False,
    video: Annotated[
        Path | None, typer.Option(help="Also draw the depth into this .mp4, .avi or .gif.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the video if it exists.")
    ] = False,
) -> None:
    """Write a simulated recording for `ipnet track`, with the true joints beside it."""
    from ipnet_ros.hand.skeleton import SIDES
    from ipnet_ros.outputs.simulated_rig import write_rig
    from ipnet_ros.outputs.video import VideoWriter, check_video_path
    from ipnet_ros.simulation.motion.pick_and_place import ROUND_S
    from ipnet_ros.simulation.rig import default_rig
    from ipnet_ros.simulation.sequence import PICK_AND_PLACE, Sequence

    sides = tuple(choice for choice in SIDES if side in (choice, "both"))
    if not sides:
        raise OptionError(f"side {side!r} is not one of left, right, both")
    if (cameras > 1) + moving + bool(video) > 1:
        raise OptionError("give only one of --cameras, --moving and --video")
    if script == PICK_AND_PLACE and (cameras > 1 or moving):
        raise OptionError(f"{script} has its own camera; leave out --cameras and --moving")
    frames = frames or (math.ceil(ROUND_S * fps) if script == PICK_AND_PLACE else 90)
    # Older images in a used folder would pass for part of this recording.
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise OptionError(f"{folder} is not empty; choose a new folder")
    check_outputs(files=[video], folders=[folder], overwrite=overwrite)
    if video:
        check_video_path(video)

    with ExitStack() as stack:
        stack.enter_context(announce_compiling())
        sequence = Sequence(seed, script, sides, sensor, object_name=object_name)
        draft = stack.enter_context(staged(folder))
        film = None
        if video:
            draft_video = stack.enter_context(staged(video))
            film = stack.enter_context(VideoWriter(draft_video, fps))
        advance = stack.enter_context(progress_bar("Simulating", frames * cameras))
        if cameras > 1 or moving:
            write_rig(draft, sequence, default_rig(cameras, moving, sensor, fps), frames, advance)
        else:
            _write_sequence(draft, sequence, frames, fps, film, advance)
    say(f"Wrote {frames * cameras} frames to {folder}")


def _write_sequence(
    folder: Path,
    sequence: "Sequence",
    frames: int,
    fps: float,
    film: "VideoWriter | None",
    advance: Callable[[], None],
) -> None:
    """Writes what the sequence's own camera sees, with the truth in that camera's frame."""
    from PIL import Image

    from ipnet_ros.outputs.drawing import colour_depth
    from ipnet_ros.outputs.folder_writer import FolderWriter

    images = FolderWriter(folder, sequence.intrinsics)
    if sequence.task:
        (folder / "colour").mkdir()
        _write_camera_pose(folder / "transforms.yaml", sequence)
    with (folder / "truth.jsonl").open("w", encoding="utf-8") as truth:
        for number in range(frames):
            seconds = number / fps
            depth, hands = sequence.frame(seconds)
            images.write(depth)
            print(json.dumps(_truth(sequence, seconds, hands)), file=truth)
            if sequence.task:
                colour = Image.fromarray(sequence.colour_at(seconds))
                colour.save(folder / "colour" / f"{number:06d}.jpg", quality=90)
            if film:
                film.write(colour_depth(depth))
            advance()


def _truth(sequence: "Sequence", seconds: float, hands: "tuple[HandState, ...]") -> dict[str, Any]:
    from ipnet_ros.outputs.simulated_rig import truth_line

    line = truth_line(seconds, hands)
    if things := sequence.objects_at(seconds):
        line["objects"] = [{"name": name, "pose": pose.round(5).tolist()} for name, pose in things]
    if sequence.task:
        for hand, block in zip(line["hands"], line["objects"], strict=True):
            hand["holding"] = sequence.task.is_holding(seconds)
            block["size"] = sequence.task.block_size.round(5).tolist()
    return line


def _write_camera_pose(path: Path, sequence: "Sequence") -> None:
    """Writes what `ipnet calibrate` would, for a robot in the person's place."""
    from ipnet_ros.geometry.transforms import inverted
    from ipnet_ros.simulation.motion.pick_and_place import WORLD_FROM_BASE
    from ipnet_ros.sources.source import DEFAULT_FRAME_ID
    from ipnet_ros.sources.transform_file import static_transform, write_transforms

    base_from_camera = inverted(sequence.viewpoint.pose_in_camera(WORLD_FROM_BASE))
    write_transforms(path, [static_transform("base_link", DEFAULT_FRAME_ID, base_from_camera)])
