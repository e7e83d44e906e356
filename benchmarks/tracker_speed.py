"""CPU time of `HandTracker.track` at default settings, by image size and number of hands."""

import time

import numpy as np
import typer

from ipnet_ros import HandTracker, Intrinsics
from ipnet_ros.cli.options import AsJson, print_figures
from ipnet_ros.simulation.sequence import Sequence

SIZES = ((320, 240), (640, 480), (1280, 720), (1920, 1080))
SCENES = {"no hand": ("empty", ()), "one": ("gestures", ("right",)), "two": ("gestures", ("right", "left"))}
FPS, RENDERED = 30, 60


def main(frames: int = 600, device: str = "cpu", as_json: AsJson = False) -> None:
    tracker, rows = HandTracker(device=device), {}
    for width, height in SIZES:
        # The field of view is the same from side to side.
        lens = Intrinsics(0.94 * width, 0.94 * width, width / 2, height / 2, width, height)
        row = rows[f"{width} x {height}"] = {}
        for name, (script, sides) in SCENES.items():
            sequence = Sequence(11, script, sides, intrinsics=lens)
            images = [sequence.frame(number / FPS).depth for number in range(RENDERED)]
            there_and_back, times_ms = images + images[::-1], []
            tracker.reset()
            for number in range(frames):
                began = time.process_time()
                hands = tracker.track(there_and_back[number % len(there_and_back)], lens, number / FPS)
                times_ms.append(1000 * (time.process_time() - began))
            if len(hands) != len(sides):
                raise SystemExit(f"{len(hands)} hands were tracked where there are {len(sides)}")
            row[f"{name}: mean ms"], row[f"{name}: 99%"] = np.mean(times_ms), np.percentile(times_ms, 99)
    print_figures(rows, as_json)


if __name__ == "__main__":
    typer.run(main)
