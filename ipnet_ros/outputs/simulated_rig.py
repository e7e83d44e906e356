"""Writes a simulated rig's images, with the true poses in the files that the commands read."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ipnet_ros.hand.measures import grasp_pose
from ipnet_ros.hand.state import HandState
from ipnet_ros.outputs.folder_writer import FolderWriter
from ipnet_ros.simulation.rig import RigCamera, film
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.sources.transform_file import static_transform, write_transforms

_WORLD = "world"


def truth_line(stamp: float, hands: Iterable[HandState]) -> dict[str, Any]:
    records = [{"side": hand.side, "joints": hand.joints.round(5).tolist()} for hand in hands]
    return {"stamp": stamp, "hands": records}


def write_rig(
    folder: Path,
    sequence: Sequence,
    cameras: list[RigCamera],
    frames: int,
    on_frame: Callable[[], None],
) -> None:
    """Writes a subfolder for each camera, and the truth in the world frame beside them.

    The cameras take their frames in step, as a folder's numbered images can hold no other stamps.
    """
    first = cameras[0]
    images = {each.name: FolderWriter(folder / each.name, each.intrinsics) for each in cameras}
    lines, trajectory, tool = [], [], []
    for frame in film(sequence, cameras, frames / first.fps):
        images[frame.camera].write(frame.depth)
        if frame.camera == first.name:
            lines.append(json.dumps(truth_line(frame.stamp, frame.hands)) + "\n")
            pose = static_transform(_WORLD, frame.camera, frame.world_from_camera)
            trajectory.append((frame.stamp, *pose.translation, *pose.rotation))
            if sequence.script == "pinches":
                tool.append((frame.stamp, *grasp_pose(frame.hands[0])[:3, 3]))
        on_frame()

    (folder / "truth.jsonl").write_text("".join(lines), "utf-8")
    if callable(first.world_from_camera):
        np.savetxt(folder / "trajectory.txt", trajectory, "%.9f", header="stamp x y z qx qy qz qw")
    else:
        poses = [static_transform(_WORLD, each.name, each.pose_at(0)) for each in cameras]
        write_transforms(folder / "transforms.yaml", poses)
    if tool:
        np.savetxt(folder / "tool.txt", tool, "%.6f", header="stamp x y z")
