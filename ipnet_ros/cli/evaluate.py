"""`ipnet evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from ipnet_ros.cli.options import AsJson, print_figures, progress_bar


def evaluate(
    weights: Annotated[Path | None, typer.Option(help="Pose weights; by default the shipped ones.")] = None,
    detector_weights: Annotated[Path | None, typer.Option(help="Detector weights; by default the shipped.")] = None,
    scenes: Annotated[int, typer.Option(min=1, help="Scenes for each sensor, with free and with holding hands.")] = 100,
    streams: Annotated[bool, typer.Option("--streams", help="Measure jitter, lag and ids on moving hands.")] = False,
    seconds: Annotated[float, typer.Option(min=1, help="The length of each sensor's endurance stream.")] = 30,
    device: Annotated[str, typer.Option(help="auto, cpu or cuda.")] = "auto",
    as_json: AsJson = False,
) -> None:
    """Score the tracker on the simulated evaluation suite: whole frames, with our own detector."""
    from ipnet_ros.evaluation.scoring import score_suite
    from ipnet_ros.evaluation.streams import score_streams
    from ipnet_ros.evaluation.suite import SENSORS, SUITE_VERSION
    from ipnet_ros.tracking.tracker import HandTracker

    tracker = HandTracker(weights=weights, detector_weights=detector_weights, device=device)
    with progress_bar(f"Suite version {SUITE_VERSION}", len(SENSORS) * (1 if streams else 2 * scenes)) as advance:
        if streams:
            figures = {}
            for sensor in SENSORS:
                figures[sensor] = score_streams(tracker, sensor, seconds)
                advance()
        else:
            figures = score_suite(tracker, scenes, advance)
    print_figures(figures, as_json)
