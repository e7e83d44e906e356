"""Replays a recording of a real grasp on the simulated robots, and measures how high a can rises.

The hand must reach for something on a table, and lift it. The robot and the can are placed by rule:

1. The largest plane in the first image is the table, and gives the camera's tilt.
2. The camera is turned about the vertical: until a robot hand closes the way the real one does, or
   until a gripper, which opens less far, arrives with its jaws on either side of its path.
3. A first replay, without a can, shows how the tool moves and turns until the hand starts to lift.
4. The robot starts so that this motion ends pointing down, 3 cm below the can's top.

The second replay is the one that counts. Every option of teleoperation is at its default.
"""

from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
import typer
from scipy.spatial.transform import Rotation

from ipnet_ros import HandTracker
from ipnet_ros.cli.options import AsJson, print_figures
from ipnet_ros.cli.output_rule import check_outputs
from ipnet_ros.geometry.rotations import frame_along
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import WRIST
from ipnet_ros.outputs.processing import track_frames
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.outputs.video import VideoWriter
from ipnet_ros.sources.opening import open_recording
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.source import Faults
from ipnet_ros.teleop.robot import ControlLoop, Renderer, SimulatedRobot, TableObject

# A tuna can is 85 mm wide, and the Panda's gripper opens to 80 mm.
CAN_WIDTHS_M = {"panda": 0.06, "panda_allegro": 0.085}
CAN_MASS_KG = 0.17
CAN_PLACE = (0.5, 0.0)
GRASP_DEPTH_M = 0.03
LOWEST_GRASP_M = 0.015
LIFT_BEGINS_M = 0.01
PLANE_TOLERANCE_M = 0.008
HOLD_S = 2.0


def table_normal(tracked: TrackedFrame) -> np.ndarray:
    """Up, in the camera's frame: the normal of the plane that most pixels lie on."""
    cloud = tracked.views()[0][1].scene_points()
    points = np.column_stack([cloud[axis] for axis in "xyz"])
    rng = np.random.default_rng(0)

    def points_on_a_random_plane() -> np.ndarray:
        a, b, c = rng.choice(points, 3, replace=False)
        return points[np.abs((points - a) @ unit(np.cross(b - a, c - a))) < PLANE_TOLERANCE_M]

    table = max((points_on_a_random_plane() for _ in range(200)), key=len)
    centre = table.mean(axis=0)
    normal = np.linalg.svd(table - centre, full_matrices=False).Vh[2]
    return -np.sign(normal @ centre) * normal


def last_frame_on_the_table(frames: list[TrackedFrame], up: np.ndarray) -> int:
    heights = np.array([f.hands[0].joints[WRIST] @ up if f.hands else np.inf for f in frames])
    return int(np.flatnonzero(heights < heights.min() + LIFT_BEGINS_M)[-1])


def replay(robot: SimulatedRobot, frames: list[TrackedFrame], base_from_camera: np.ndarray):
    """Yields the loop after each frame."""
    quaternion = Rotation.from_matrix(base_from_camera).as_quat()
    loop = ControlLoop(robot, robot.description.teleop_options(base_from_camera=quaternion))
    for tracked in frames:
        loop.step(tracked.frame.stamp, tracked.hands)
        yield loop


def lift(name: str, frames: list[TrackedFrame], height: float, video: VideoWriter | None) -> dict:
    """Places the robot and its can, replays the frames, and waits with the can in the air."""
    up = table_normal(frames[0])
    grasp = last_frame_on_the_table(frames, up)
    empty = SimulatedRobot(name, objects=())
    start = empty.tool_pose
    first_hand = next(tracked.hands[0] for tracked in frames if tracked.hands)
    grasping_hand = frames[grasp].hands[0]
    closing_in_camera = grasping_hand.grasp_pose[:3, 1]
    if empty.description.gripper:
        closing_in_camera = np.cross(up, grasping_hand.joints[WRIST] - first_hand.joints[WRIST])
    camera_from_grasp = frame_along(-up, np.cross(-up, closing_in_camera))
    base_from_grasp = frame_along(np.array([0.0, 0, -1]), start[:3, 2])
    base_from_camera = base_from_grasp @ camera_from_grasp.T

    path = [loop.robot.tool_pose for loop in replay(empty, frames, base_from_camera)]
    grasp_point = (*CAN_PLACE, max(height - GRASP_DEPTH_M, LOWEST_GRASP_M))
    start[:3, 3] += grasp_point - path[grasp][:3, 3]
    start[:3, :3] = start[:3, :3] @ path[grasp][:3, :3].T @ start[:3, :3]
    width = CAN_WIDTHS_M[name]
    can = TableObject("can", "cylinder", (width, width, height), CAN_PLACE, mass=CAN_MASS_KG)
    robot = SimulatedRobot(name, [can])
    robot.reset(start)

    with ExitStack() as stack:
        renderer = video and stack.enter_context(closing(Renderer(robot)))
        for tracked, loop in zip(frames, replay(robot, frames, base_from_camera), strict=True):
            if video:
                video.write(renderer.beside(tracked.views()[0][1].picture(), str(loop.status)))
    robot.advance(HOLD_S)
    return {
        "width_mm": 1000 * width,
        "height_mm": 1000 * height,
        "lifted_mm": 1000 * (robot.body_pose("can")[2, 3] - height / 2),
        "hand_rose_mm": 1000 * (frames[-1].hands[0].joints - grasping_hand.joints)[WRIST] @ up,
    }


def main(
    recording: Path, height: float = 0.08, video: Path | None = None, as_json: AsJson = False
) -> None:
    """`height` is the can's, in metres."""
    check_outputs(files=[video], inputs=[recording], overwrite=False)
    with ExitStack() as stack:
        source = stack.enter_context(closing(open_recording(recording, ReadOptions())))
        frames = list(track_frames(source.frames(Faults()), HandTracker(device="cpu")))
        writer = video and stack.enter_context(VideoWriter(video, source.fps))
        print_figures({name: lift(name, frames, height, writer) for name in CAN_WIDTHS_M}, as_json)


if __name__ == "__main__":
    typer.run(main)
