"""One sequence as several cameras see it, each from its own place and on its own beat."""

import heapq
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.motion.cameras import in_an_arc, swinging
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.scenes.solids import BOX, moved, solid
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import make_sensor
from ipnet_ros.simulation.sequence import SEVERITY, Sequence

# 74 degrees across, which leaves a hand room to move.
WIDE_INTRINSICS = Intrinsics(fx=424, fy=424, cx=319.5, cy=239.5, width=640, height=480)
_BOARD = solid(BOX, (0.0, 0.0, 0.3), (0.2, 0.2, 0.005))  # in the frame of the camera that it blocks


@dataclass(frozen=True, eq=False)
class RigCamera:
    name: str
    world_from_camera: np.ndarray | Callable[[float], np.ndarray]  # 4 x 4, or one for each time
    intrinsics: Intrinsics = WIDE_INTRINSICS
    sensor: str = "active_stereo"
    fps: float = 30.0
    start: float = 0.0  # the time of its first frame, in seconds
    is_blocked: Callable[[float], bool] = lambda seconds: False  # by a board in front of it

    def pose_at(self, seconds: float) -> np.ndarray:
        pose = self.world_from_camera
        return pose(seconds) if callable(pose) else pose


class RigFrame(NamedTuple):
    camera: str
    stamp: float
    depth: np.ndarray  # uint16 millimetres
    intrinsics: Intrinsics
    world_from_camera: np.ndarray  # 4 x 4
    hands: tuple[HandState, ...]  # the truth, in the world frame


def default_rig(count: int, is_moving: bool, sensor: str, fps: float) -> list[RigCamera]:
    """One swinging camera, or `count` fixed ones in an arc."""
    if is_moving:
        return [RigCamera("camera", swinging, sensor=sensor, fps=fps)]
    return [
        RigCamera(f"camera_{number}", pose, sensor=sensor, fps=fps)
        for number, pose in enumerate(in_an_arc(count))
    ]


def film(sequence: Sequence, cameras: Iterable[RigCamera], seconds: float) -> Iterator[RigFrame]:
    """Yields every camera's frames up to `seconds`, in the order of their stamps."""
    streams = [_frames_of(camera, sequence, seconds) for camera in cameras]
    return heapq.merge(*streams, key=lambda frame: frame.stamp)


def _frames_of(camera: RigCamera, sequence: Sequence, seconds: float) -> Iterator[RigFrame]:
    # The noise goes by the name, so a camera's images are the same with and without the others.
    rng = np.random.default_rng([22, sequence.seed, zlib.crc32(camera.name.encode())])
    device = SimulatedCamera(camera.intrinsics, make_sensor(camera.sensor, rng, SEVERITY))
    for number in range(round((seconds - camera.start) * camera.fps)):
        stamp = camera.start + number / camera.fps
        pose = camera.pose_at(stamp)
        scene = sequence.scene_at(stamp)
        if camera.is_blocked(stamp):
            scene = _with_a_board(scene, pose)
        rendering = device.render(scene, Viewpoint(pose[:3, 3], pose[:3, :3]))
        depth = device.capture(rendering, rng)
        hands = tuple(arm.hand for arm in scene.arms)
        yield RigFrame(camera.name, stamp, depth, camera.intrinsics, pose, hands)


def _with_a_board(scene: Scene, world_from_camera: np.ndarray) -> Scene:
    board = moved(_BOARD, world_from_camera[:3, :3], world_from_camera[:3, 3])
    return replace(scene, solids=np.vstack([scene.solids, board]))
