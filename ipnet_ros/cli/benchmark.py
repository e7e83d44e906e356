"""`ipnet benchmark`: runs the jobs of `evaluation.speed` and prints their tables."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ipnet_ros.cli.options import AsJson, print_figures, progress_bar, say

Rows = list[dict[str, Any]]
PROGRAM = (sys.executable, "-m", "ipnet_ros.cli.main")


def benchmark(
    part: Annotated[
        list[str] | None,
        Option(
            help="tracker (at VGA), sizes, cameras, back-ends, paper, node or commands; "
            "may be repeated. [all]"
        ),
    ] = None,
    estimator: Annotated[
        list[str] | None, Option(help="ipnet or keypoint_transformer; may be repeated. [both]")
    ] = None,
    device: Annotated[str, Option(help="cpu, cuda, or all that are present.")] = "all",
    seconds: Annotated[float, Option(min=0, max=60, help="How long each row is timed.")] = 0.6,
    as_json: AsJson = False,
) -> None:
    """Time each step of tracking, the published network, the real node, and the commands."""
    from ipnet_ros.evaluation.speed.plan import ESTIMATORS, PARTS, left_out, make_jobs

    parts, estimators = part or PARTS, estimator or ESTIMATORS
    tables: dict[str, Rows] = {}
    with tempfile.TemporaryDirectory() as folder:
        jobs = make_jobs(parts, estimators, device, seconds, Path(folder), _time_node, PROGRAM)
        for name, need in left_out(parts).items():
            say(f"Leaving out {name}, which needs {need}.")
        with progress_bar("Timing", len(jobs)) as advance:
            for job in jobs:
                tables.setdefault(job.table, []).extend(job.run())
                advance()
    if as_json:
        print_figures(tables, as_json=True)
        return
    for name, rows in tables.items():
        _PRINTERS[name](rows)


def _time_node(*arguments: Any) -> Rows:
    # Imported here, so that only the job's own process needs ROS.
    from ipnet_ros.ros.benchmark import time_node

    return time_node(*arguments)


def _print_tracker(rows: Rows) -> None:
    tables: dict[str, dict[str, Any]] = {}
    for row in rows:
        heading = "{estimator} on {device}, {back_end}".format(**row)
        if row["peak_memory_mb"]:
            heading += f"; peak memory {row['peak_memory_mb']:.0f} MB"
        cells = {
            "track mean": row["track_mean_ms"],
            "track CPU": row["track_cpu_ms"],
            "track worst": row["track_worst_ms"],
            "found": row["hands_found"],
        }
        for step, times in row["steps"].items():
            cells[step] = "{median_ms:.2f} ({p99_ms:.2f})".format(**times)
        clip = "{size[0]} x {size[1]}, {hands} hands".format(**row)
        tables.setdefault(heading, {})[clip] = cells
    for heading, table in tables.items():
        print(
            f"\n{heading}. "
            "Milliseconds: median (99th percentile) over the frames in which a step ran."
        )
        # A clip without hands skips some steps, and gets empty cells for them.
        empty_row = dict.fromkeys(max(table.values(), key=len))
        print_figures({clip: empty_row | cells for clip, cells in table.items()}, as_json=False)


def _print_cameras(rows: Rows) -> None:
    print("\nSeveral cameras: the time for one frame from each, at 640 x 480, with one hand.")
    table = {f"{row.pop('device')}, cameras: {row.pop('cameras')}": row for row in rows}
    print_figures(table, as_json=False)


def _print_paper(rows: Rows) -> None:
    print("\nIPNet's paper config: the network alone, on one crop.")
    table = {f"{row.pop('device')}, {row.pop('back_end')}": row for row in rows}
    print_figures(table, as_json=False)


def _print_node(rows: Rows) -> None:
    print(
        "\nThe node, from image published to hands received: "
        "640 x 480, one hand; joints, TF and mesh subscribed."
    )
    table = {f"{row.pop('device')}, {row.pop('camera_hz')} Hz": row for row in rows}
    print_figures(table, as_json=False)


def _print_commands(rows: Rows) -> None:
    print("\nThe commands, start-up included, on simulated recordings at 640 x 480.")
    timed = {row.pop("command"): row for row in rows if "failed" not in row}
    print_figures(timed, as_json=False)
    for row in rows:
        if "failed" in row:
            print(f"{row['command']} failed: {row['failed']}")


_PRINTERS = {
    "tracker": _print_tracker,
    "cameras": _print_cameras,
    "paper": _print_paper,
    "node": _print_node,
    "commands": _print_commands,
}
