"""`ipnet teleop`."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, fields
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
from ipnet_ros.errors import OptionError
from ipnet_ros.stopping import stop_signals

if TYPE_CHECKING:
    from ipnet_ros.outputs.tracked_frame import TrackedFrame
    from ipnet_ros.outputs.viewer import Viewer
    from ipnet_ros.sources.options import ReadOptions
    from ipnet_ros.teleop.robot import ControlLoop, RobotDescription
    from ipnet_ros.tracking.tracker import HandTracker

# A level camera that looks at an operator who faces the same way as the robot.
_FACING_THE_OPERATOR = (-0.5, -0.5, 0.5, 0.5)
_VIDEO_FPS = 15


def teleop(
    source_name: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A camera or a recording, as for track; or sim, an operator who picks and places.",
        ),
    ],
    robot: Annotated[str, Option(help="panda, panda_allegro, or a robot's YAML file.")] = "panda",
    view: Annotated[
        bool, Option("--view", help="Show the hand and the robot in 3D, in a browser.")
    ] = False,
    video: Annotated[
        Path | None, Option(help="A .mp4, .avi or .gif of the depth beside the robot.")
    ] = None,
    parameters: Annotated[
        list[str] | None,
        Option("--param", metavar="NAME=VALUE", help="One of teleoperation's; may be repeated."),
    ] = None,
    trials: Annotated[int | None, Option(min=1, help="For sim: how many tasks to try.")] = None,
    seed: Annotated[int | None, Option(min=0, help="For sim: chooses the tasks.")] = None,
    true_joints: Annotated[
        bool, Option("--true-joints", help="For sim: leave out the camera and the tracker.")
    ] = False,
    topic: inputs.Topic = None,
    camera_info: inputs.CameraInfoFile = None,
    fps: inputs.Fps = None,
    depth_scale: inputs.DepthScale = None,
    mirrored: inputs.Mirrored = False,
    workspace: inputs.Workspace = "",
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    weights: inputs.PoseWeights = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Drive a simulated robot with the hand that a camera or a recording shows.

    With --view, a camera or sim drives only while the page's button is held. Otherwise the dead
    man's switch is held for you. For a real robot, use the ROS node or the Python API.
    """
    from ipnet_ros.outputs.video import check_video_path
    from ipnet_ros.sources.options import ReadOptions
    from ipnet_ros.teleop.robot import load_description
    from ipnet_ros.tracking.tracker import HandTracker

    description = load_description(robot)
    options = _parse_parameters(parameters or [])
    description.teleop_options(**options)  # Refuses a bad value before the slow start.
    read = (Path(source_name), Path(robot), description.mjcf, camera_info, weights)
    check_outputs(files=[video], inputs=read, overwrite=overwrite)
    if video:
        check_video_path(video)
    reading = ReadOptions(
        fps=fps, topic=topic, camera_info=camera_info, depth_scale=depth_scale, mirrored=mirrored
    )
    is_simulated = source_name == "sim" and not Path(source_name).exists()
    if is_simulated and reading != ReadOptions():
        raise OptionError("sim has its own camera, so the options of a recording do not apply")
    if not is_simulated and (trials or seed is not None or true_joints):
        raise OptionError("--trials, --seed and --true-joints are for the source sim")
    if view and (trials or 1) > 1:
        raise OptionError("--view shows one trial; choose it with --seed")

    with ExitStack() as stack:
        stack.enter_context(announce_compiling())
        tracker = None
        if not true_joints:
            tracker = HandTracker(device=device, weights=weights, **inputs.boxes(workspace, None))
        run = _Run(description, options, _Display(stack, view, video), stack)
        if is_simulated:
            figures, status = run.trials(tracker, seed or 0, trials or 1)
        else:
            assert tracker
            figures, status = run.source(tracker, source_name, reading)
        print_figures({"robot": robot, **figures}, as_json)
        if run.display.viewer and status != ExitStatus.INTERRUPTED:
            say("The page stays open until Ctrl-C.")
            run.display.viewer.wait(run.is_stopped)
    raise typer.Exit(status)


def _parse_parameters(pairs: list[str]) -> dict[str, Any]:
    """Keywords of `TeleopOptions`. Values other than text are read as YAML."""
    import yaml

    from ipnet_ros.teleop import TeleopOptions

    defaults = {definition.name: definition.default for definition in fields(TeleopOptions)}
    options = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        name = name.removesuffix(":")  # as in ROS's NAME:=VALUE
        if not equals or name not in defaults:
            raise OptionError(
                f"--param takes NAME=VALUE, not {pair!r}; the names are {', '.join(defaults)}"
            )
        try:
            options[name] = text if isinstance(defaults[name], str) else yaml.safe_load(text)
        except yaml.YAMLError as error:
            raise OptionError(f"--param {pair} needs a number, or a list as in [1, 2]") from error
    return options


class _Display:
    """The page and the video, where they are wanted. Both stay open until `stack` closes."""

    def __init__(self, stack: ExitStack, view: bool, video: Path | None) -> None:
        from ipnet_ros.outputs.video import VideoWriter

        self._stack = stack
        self._wants_view = view
        self._video = video and stack.enter_context(VideoWriter(video, _VIDEO_FPS))
        self._renderers = stack.enter_context(ExitStack())
        self.viewer: Viewer | None = None

    def start(self, loop: "ControlLoop", is_recording: bool = False) -> None:
        """Turns to a new robot."""
        from ipnet_ros.teleop.robot import Renderer

        self._loop = loop
        self._last_tick: int | None = None
        if self._video:
            self._renderers.close()
            self._renderer = self._renderers.enter_context(closing(Renderer(loop.robot)))
        if self._wants_view:
            from ipnet_ros.outputs.viewer import Viewer

            viewer = Viewer(robot=loop.robot, recording=is_recording, drive_button=not is_recording)
            self.viewer = self._stack.enter_context(viewer)
            say(f"Open {viewer.url} in a browser")

    def show(self, tracked: "TrackedFrame | None", stamp: float) -> None:
        status = str(self._loop.status)
        if self.viewer:
            self.viewer.show(tracked, stamp=stamp, status=status)
        tick = int(stamp * _VIDEO_FPS + 0.01)
        if self._video and tick != self._last_tick:
            self._last_tick = tick
            depth = tracked.views()[0][1].picture() if tracked else None
            self._video.write(self._renderer.beside(depth, status))


@dataclass
class _Run:
    """The two ways to drive the robot. Each returns its figures and the exit status."""

    description: "RobotDescription"
    options: dict[str, Any]
    display: _Display
    stack: ExitStack
    is_stopped: Callable[[], bool] = field(default=lambda: False)

    def trials(self, tracker: "HandTracker | None", seed: int, count: int) -> tuple[dict, int]:
        from ipnet_ros.evaluation.pick_and_place import FPS, Outcome, Trial, summarise

        display = self.display
        outcomes: list[Outcome] = []
        self.is_stopped = self.stack.enter_context(stop_signals())
        with progress_bar("Trials", count) as advance:
            for number in range(count):
                trial = Trial(self.description, seed, number, **self.options)
                display.start(trial.loop)
                frames = trial.run(
                    tracker, lambda: not display.viewer or display.viewer.button_held
                )
                shown_at = time.monotonic()
                for index, tracked in enumerate(frames):
                    display.show(tracked, index / FPS)
                    if display.viewer:
                        time.sleep(max(shown_at + 1 / FPS - time.monotonic(), 0))
                        shown_at = time.monotonic()
                    if self.is_stopped():
                        say(f"Interrupted after {len(outcomes)} of {count} trials")
                        return summarise(outcomes) if outcomes else {}, ExitStatus.INTERRUPTED
                outcomes.append(trial.outcome)
                if trial.outcome.failure:
                    say(f"Trial {number}: {trial.outcome.failure.replace('_', ' ')}")
                advance()
        return {"seed": seed, "true_joints": tracker is None, **summarise(outcomes)}, 0

    def source(self, tracker: "HandTracker", name: str, reading: "ReadOptions") -> tuple[dict, int]:
        from ipnet_ros.outputs.processing import process
        from ipnet_ros.outputs.writers import Outputs
        from ipnet_ros.sources.opening import open_source
        from ipnet_ros.teleop.robot import ControlLoop, SimulatedRobot

        source = open_source(name, reading, lambda: self.is_stopped())
        self.stack.callback(source.close)
        for remark in source.remarks:
            say(remark)
        robot = SimulatedRobot(self.description)
        options = {"base_from_camera": _FACING_THE_OPERATOR, **self.description.teleop}
        loop = ControlLoop(robot, self.description.teleop_options(**options | self.options))
        self.display.start(loop, is_recording=source.frame_count is not None)
        page = self.display.viewer if source.frame_count is None else None
        engaged_frames = 0

        def drive(tracked: "TrackedFrame") -> None:
            nonlocal engaged_frames
            loop.step(tracked.frame.stamp, tracked.hands, page.button_held if page else None)
            engaged_frames += loop.status.state == "engaged"
            self.display.show(tracked, tracked.frame.stamp)

        self.is_stopped = self.stack.enter_context(stop_signals())
        with progress_bar("Driving", source.frame_count) as advance:
            result = process(
                source,
                tracker,
                Outputs(view=drive),
                on_frame=advance,
                on_warning=warn,
                should_stop=self.is_stopped,
            )
        for fault in result.faults.first:
            warn(fault)
        if result.frames_with_hands and not engaged_frames and not page:
            side = loop.options.followed_side
            warn(f"no clearly seen {side} hand drove the robot; see --param operator_side")
        figures = {
            "frames": result.frames,
            "frames_with_hands": result.frames_with_hands,
            "frames_engaged": engaged_frames,
            "state": str(loop.status),
            "tool": robot.tool_pose[:3, 3].round(3).tolist(),
        }
        if not result.finished:
            return figures, ExitStatus.INTERRUPTED
        return figures, ExitStatus.INCOMPLETE_INPUT if result.faults.count else 0
