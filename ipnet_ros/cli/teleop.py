"""`ipnet teleop`."""

from contextlib import closing
from typing import Annotated

import typer
from typer import Option

from ipnet_ros.cli.options import AsJson, announce_compiling, print_figures

# A level camera that looks at an operator who faces the same way as the robot.
_FACING_THE_OPERATOR = (-0.5, -0.5, 0.5, 0.5)


def teleop(
    source_name: Annotated[str, typer.Argument(metavar="SOURCE", help="As for `ipnet track`.")],
    robot: Annotated[str, Option(help="panda, panda_allegro, or a robot's YAML file.")] = "panda",
    as_json: AsJson = False,
) -> None:
    """Drive a simulated robot with the hand that a camera or a recording shows."""
    from ipnet_ros.outputs.processing import track_frames
    from ipnet_ros.sources.opening import open_source
    from ipnet_ros.sources.options import ReadOptions
    from ipnet_ros.sources.source import Faults
    from ipnet_ros.teleop.robot import ControlLoop, SimulatedRobot
    from ipnet_ros.tracking.tracker import HandTracker

    simulated = SimulatedRobot(robot)
    options = simulated.description.teleop_options(base_from_camera=_FACING_THE_OPERATOR)
    loop = ControlLoop(simulated, options)
    with announce_compiling(), closing(open_source(source_name, ReadOptions())) as source:
        for tracked in track_frames(source.frames(Faults()), HandTracker()):
            loop.step(tracked.frame.stamp, tracked.hands)
    tool = simulated.tool_pose[:3, 3].round(3).tolist()
    print_figures({"state": str(loop.status), "tool": tool}, as_json)
