"""Times `ipnet track` on a bag of two hands, on one ten times as long, and with each output."""

import json
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import typer

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from support.recordings import camera_messages, write_bag

from ipnet_ros.cli.options import AsJson, print_figures
from ipnet_ros.evaluation.speed.clips import VGA, render_clip

IPNET_THEN_MEMORY = """
import atexit
from ipnet_ros.evaluation.speed.timing import peak_memory_mb
from ipnet_ros.cli.main import main
atexit.register(lambda: print(f", {peak_memory_mb()}"))
main()
"""


def track(bag: Path, option: str, output: Path) -> dict[str, float]:
    """Runs the command in a process of its own, which then prints its peak memory."""
    arguments = ["track", bag, option, output, "--device", "cpu", "--json"]
    command = [sys.executable, "-c", IPNET_THEN_MEMORY, *arguments]
    figures, memory = json.loads(f"[{subprocess.check_output(command, text=True)}]")
    frames, seconds = figures["frames"], figures["seconds"]
    return {
        "frames": frames,
        "seconds": seconds,
        "ms_a_frame": 1000 * seconds / frames,
        "peak_memory_mb": memory,
    }


def main(frames: int = 200, as_json: AsJson = False) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), {}
        clip = render_clip(folder, VGA, 2)
        for count in (10 * frames, frames):
            (folder / str(count)).mkdir()
            messages = camera_messages(islice(clip.there_and_back(), count), clip.intrinsics)
            bag = write_bag(folder / str(count), "mcap", messages)
            rows[f"{count} frames to .jsonl"] = track(bag, "--output", folder / f"{count}.jsonl")
        for suffix in (".mp4", ".avi", ".gif"):
            rows[f"{frames} frames to {suffix}"] = track(bag, "--video", folder / f"out{suffix}")
        rows[f"{frames} frames to a bag"] = track(bag, "--bag", folder / "out")
    print_figures(rows, as_json)


if __name__ == "__main__":
    typer.run(main)
