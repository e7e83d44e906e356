"""The viewer: takes frames from the thread that tracks, and draws them in a thread of its own."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ipnet_ros.geometry.transforms import checked_transform, rigid_transform, transform_points
from ipnet_ros.outputs.thinning import thinned
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.outputs.viewer.drive_button import DriveButton
from ipnet_ros.outputs.viewer.panel import panel_html
from ipnet_ros.outputs.viewer.playback import Playback
from ipnet_ros.outputs.viewer.scene import EXCLUDED_COLOUR, WORKSPACE_COLOUR, Scene
from ipnet_ros.outputs.viewer.server import LocalServer
from ipnet_ros.outputs.viewer.snapshot import Snapshot
from ipnet_ros.sources.source import DEFAULT_FPS, Frame
from ipnet_ros.tracking.clock import LONGEST_GAP_S

if TYPE_CHECKING:
    from ipnet_ros.teleop.robot import SimulatedRobot

_MOST_POINTS = 40_000  # of one camera's depth
# The most of the time that drawing takes. A camera leaves the tracker idle between its frames.
_CAMERA_SHARE, _RECORDING_SHARE = 0.25, 0.1
_SHORTEST_PAUSE_S, _LONGEST_WAIT_S = 0.012, 0.04

# A level camera that looks along -x, at a person who stands to the left of the robot.
_SCENE_FROM_OPTICAL = rigid_transform(
    np.array([[0.0, 0, -1], [1, 0, 0], [0, -1, 0]]), np.array([0.9, 0.9, 0.35])
)
# Where the page's view starts from, and what it looks at.
_EYE_IN_CAMERA = np.array([[0.15, -0.1, 0.1], [0.0, 0.0, 0.6]])
# From behind the robot, its left is the operator's left.
_EYE_AT_ROBOT = np.array([[-0.4, -0.85, 1.05], [0.4, 0.3, 0.25]])
_FIELD_OF_VIEW = math.radians(55)


class Viewer:
    """Serves a page at `url`, on 127.0.0.1, until it is closed.

        with Viewer(robot=robot, drive_button=True) as viewer:
            for tracked in track_frames(frames, tracker):
                loop.step(tracked.frame.stamp, tracked.hands, viewer.button_held)
                viewer.show(tracked, status=str(loop.status))

    Args:
        recording: Keep what is shown, and play it at its own speed, with a pause button and a
            slider. Otherwise the page shows the newest.
        robot: It is drawn, with its table and objects, as it is at each `show`.
        drive_button: Add the button that `button_held` reads.
        base_from_world: 4 x 4, the hands' frame in the robot's. By default they are the same,
            but a camera's optical frame is turned upright, and put beside the robot.
        workspace, excluded: Boxes to outline, as `HandTracker` takes them.
        port: The first one to try.
    """

    def __init__(
        self,
        *,
        recording: bool = False,
        robot: "SimulatedRobot | None" = None,
        drive_button: bool = False,
        base_from_world: np.ndarray | None = None,
        workspace: Sequence[float] = (),
        excluded: Sequence[float] = (),
        port: int = 8080,
    ) -> None:
        if base_from_world is not None:
            base_from_world = checked_transform("base_from_world", base_from_world)
        self._base_from_world = base_from_world
        self._robot = robot
        self._server = server = LocalServer(port)
        self.url = server.url
        self._button = DriveButton(server) if drive_button else None
        self._playback = Playback(server.gui) if recording else None
        self._panel = server.gui.add_html("")
        self._scene = Scene(server.scene)
        self._scene.add_boxes("workspace", workspace, WORKSPACE_COLOUR)
        self._scene.add_boxes("excluded", excluded, EXCLUDED_COLOUR)
        if robot:
            self._scene.add_robot(robot.meshes)
            self._look(_EYE_AT_ROBOT)

        self._newest = Snapshot(-1, 0.0, {}, None, {}, "")
        self._stamp = math.nan
        self._shown_at: deque[float] = deque(maxlen=round(DEFAULT_FPS))
        self._has_ended = False
        self._has_news, self._is_closed = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._draw_until_closed, daemon=True)
        self._thread.start()

    @property
    def button_held(self) -> bool:
        """It turns false when the button is released, or the page closes or stalls for 0.5 s."""
        return self._button is not None and self._button.is_held

    def show(
        self, tracked: TrackedFrame | None = None, *, stamp: float | None = None, status: str = ""
    ) -> None:
        """Takes a frame, the robot's posture and a line of text. It never waits for the page.

        A robot may be shown without a frame. `stamp` then gives the time, in seconds.
        """
        before = self._newest
        views, newest = dict(before.views), None
        if tracked:
            stamp = tracked.frame.stamp
            if not views:
                self._place_world(tracked.frame)
            for frame, view in reversed(tracked.views()):
                stride = math.ceil(math.sqrt(view.image.depth.size / _MOST_POINTS))
                newest = replace(view, image=thinned(view.image, stride), crops=())
                views[frame.camera] = newest
        seconds = before.seconds + self._step_to(stamp) if before.number >= 0 else 0.0
        self._stamp = math.nan if stamp is None else stamp
        body_poses = self._robot.body_poses() if self._robot else {}
        self._newest = Snapshot(before.number + 1, seconds, views, newest, body_poses, status)
        if self._playback:
            self._playback.add(self._newest)
        self._shown_at.append(time.monotonic())
        self._has_news.set()

    def wait(self, should_stop: Callable[[], bool] = lambda: False) -> None:
        """Says that no more will be shown, and serves the page until `should_stop` or Ctrl-C."""
        self._has_ended = True
        if self._button:
            self._button.remove()
            self._button = None
        if self._playback:
            self._playback.is_complete = True
        while not should_stop():
            time.sleep(0.1)

    def close(self) -> None:
        self._is_closed.set()
        self._thread.join()
        self._server.stop()

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _step_to(self, stamp: float | None) -> float:
        """Seconds since the last `show`. Without a stamp, or after a leap, it is one frame."""
        if stamp is not None and 0 < stamp - self._stamp <= LONGEST_GAP_S:
            return stamp - self._stamp
        return 1 / DEFAULT_FPS

    def _place_world(self, frame: Frame) -> None:
        scene_from_world = self._base_from_world
        if scene_from_world is None:
            is_optical = frame.world_frame_id == frame.frame_id or "optical" in frame.world_frame_id
            scene_from_world = _SCENE_FROM_OPTICAL if is_optical else np.eye(4)
        self._scene.place_world(scene_from_world)
        if not self._robot:
            pose = frame.placement.world_from_camera
            scene_from_camera = scene_from_world if pose is None else scene_from_world @ pose
            self._look(transform_points(scene_from_camera, _EYE_IN_CAMERA))

    def _look(self, eye_and_target: np.ndarray) -> None:
        camera = self._server.initial_camera
        camera.position, camera.look_at = eye_and_target
        camera.fov = _FIELD_OF_VIEW

    def _draw_until_closed(self) -> None:
        share = _RECORDING_SHARE if self._playback else _CAMERA_SHARE
        drawn, pause = None, 0.0
        while not self._is_closed.wait(pause):
            # Just after a frame, the tracker of a live camera has nothing to do.
            self._has_news.clear()
            self._has_news.wait(_SHORTEST_PAUSE_S if self._has_ended else _LONGEST_WAIT_S)
            started = time.thread_time()
            if self._server.get_clients():
                drawn = self._draw(drawn)
            spent = 0.0 if self._has_ended else time.thread_time() - started
            pause = max(spent / share - spent, _SHORTEST_PAUSE_S)

    def _draw(self, drawn: Snapshot | None) -> Snapshot | None:
        """Brings the page up to date, given the snapshot that it shows, and returns the new one."""
        newest = self._newest if self._newest.number >= 0 else None
        with self._server.atomic():
            snapshot = self._playback.current() if self._playback else newest
            if snapshot and snapshot is not drawn:
                self._scene.draw(snapshot)
            hint = button.hint if (button := self._button) else ""
            self._panel.content = panel_html(snapshot, [hint, self._rate()])
        return snapshot

    def _rate(self) -> str:
        times = list(self._shown_at)
        has_paused = len(times) < 2 or time.monotonic() - times[-1] > LONGEST_GAP_S
        if len(times) < 2 or (has_paused and not self._has_ended):
            return "Waiting for frames"
        rate = (len(times) - 1) / max(times[-1] - times[0], 1e-6)
        return f"{'Finished,' if self._has_ended else 'Running'} at {rate:.0f} frames a second"
