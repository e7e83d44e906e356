"""Times the commands that users wait for, as they type them, on a short and a long recording."""

import subprocess
import time
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from ipnet_ros.evaluation.speed.timing import Rows


class Command(NamedTuple):
    name: str
    line: str  # its arguments; {frames} stands for the recording's length
    needs: tuple[str, ...] = ()  # the packages of its extras


_PAIR = "pair/camera_0 pair/camera_1"
# In this order, since each `simulate` makes the recording that the commands after it read.
COMMANDS = (
    Command("simulate", "simulate one --frames {frames}"),
    Command("track to JSON Lines", "track one --output hands.jsonl"),
    Command("track to a video", "track one --video hands.mp4"),
    Command("track to a bag", "track one --bag hands"),
    Command("track to the viewer, no page open", "track one --view", ("viser",)),
    Command("teleop, panda", "teleop one --robot panda", ("mink",)),
    Command("teleop, retargeting", "teleop one --robot panda_allegro", ("mink", "dex_retargeting")),
    Command("simulate, two cameras", "simulate pair --cameras 2 --script roam --frames {frames}"),
    Command("track, two cameras", f"track {_PAIR} --transforms pair/transforms.yaml --json"),
    Command("calibrate", f"calibrate {_PAIR} --output cameras.yaml"),
    Command("simulate, with colour", "simulate task --script pick_and_place --frames {frames}"),
    Command(
        "demonstrations, the report", "demonstrations task -o report --task pick --report-only"
    ),
    Command("demonstrations", "demonstrations task -o episodes --task pick", ("lerobot",)),
)
LENGTHS = (180, 540)  # frames
_WAITS_FOR_THE_USER = "until Ctrl-C"


def time_commands(
    program: Sequence[str],
    folder: Path,
    commands: Sequence[Command] = COMMANDS,
    lengths: tuple[int, int] = LENGTHS,
) -> Rows:
    """A row for each command whose extras are installed. `program` starts `ipnet`."""
    short, long = lengths
    rows = []
    for command in commands:
        if not all(map(find_spec, command.needs)):
            continue
        seconds, failure = {}, ""
        for frames in lengths:
            arguments = command.line.format(frames=frames).split()
            seconds[frames], error = _run([*program, *arguments], folder / f"{frames}_frames")
            failure = failure or error
        figures = {f"s_for_{frames}_frames": seconds[frames] for frames in lengths}
        figures["ms_a_frame"] = 1000 * (seconds[long] - seconds[short]) / (long - short)
        rows.append({"command": command.name} | ({"failed": failure} if failure else figures))
    return rows


def _run(arguments: list[str], folder: Path) -> tuple[float, str]:
    """The wall time of a command, and its last line if it failed."""
    folder.mkdir(exist_ok=True)
    started = time.perf_counter()
    with subprocess.Popen(
        arguments, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr
        line = ""
        for line in process.stderr:
            if _WAITS_FOR_THE_USER in line:
                seconds = time.perf_counter() - started
                process.terminate()
                process.communicate()
                return seconds, ""
    failure = (line.strip() or f"status {process.returncode}") if process.returncode else ""
    return time.perf_counter() - started, failure
