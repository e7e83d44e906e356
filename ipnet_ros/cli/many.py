"""What the commands share that work through many recordings, one job for each."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ipnet_ros.cli.inputs import shipped_weights
from ipnet_ros.cli.options import progress_bar
from ipnet_ros.errors import OptionError

if TYPE_CHECKING:
    from ipnet_ros.outputs.jobs import Job
    from ipnet_ros.outputs.writers import Outputs

NAME = "{name}"  # In an output's path, it stands for each recording's name.

Jobs = Annotated[
    int | None,
    Option(
        "--jobs",
        "-j",
        min=1,
        max=256,
        help="How many recordings to work on at once.",
        show_default="one for each core, up to 8",
    ),
]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="A Dask scheduler whose workers see the same files as here."),
]


def output_patterns(outputs: "Outputs") -> "Outputs | None":
    """The outputs if they stand for one for each recording, as `NAME` or a folder says."""

    def as_pattern(table: Path) -> Path:
        is_folder = table.is_dir() or not (table.suffix or table.exists() or NAME in str(table))
        return table / f"{NAME}.jsonl" if is_folder else table

    patterns = replace(outputs, tables=list(map(as_pattern, outputs.tables)))
    paths = [*patterns.main_files, *filter(None, [patterns.bag])]
    unnamed = [path for path in paths if NAME not in str(path)]
    if len(unnamed) == len(paths):
        return None
    if unnamed:
        raise OptionError(f"every recording would write {unnamed[0]}; put {NAME} in its name too")
    return patterns


def run_with_progress(
    executor: Executor, jobs: "Sequence[Job]", finished_count: int
) -> "Iterator[tuple[Job, Any]]":
    """`run_jobs` under one bar, which also counts the recordings that needed no work."""
    from ipnet_ros.outputs.jobs import run_jobs

    with progress_bar("Recordings", finished_count + len(jobs)) as advance:
        advance(finished_count)
        for job, outcome in run_jobs(executor, jobs):
            advance()
            yield job, outcome


def for_workers(tracker_options: Mapping[str, Any]) -> tuple[dict[str, Any], tuple[Path, ...]]:
    """Checks `HandTracker`'s keywords. Returns them with absolute paths, and the files they use."""
    from ipnet_ros.sources.recordings import absolute
    from ipnet_ros.tracking.options import TrackerOptions

    TrackerOptions(**tracker_options)
    paths = {key: absolute(each) for key, each in tracker_options.items() if isinstance(each, Path)}
    for path in paths.values():
        if not path.exists():
            raise OptionError(f"{path} does not exist")
    return {**tracker_options, **paths}, (*sorted(shipped_weights()), *paths.values())
