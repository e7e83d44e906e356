"""`ipnet track` for many recordings, each with outputs of its own."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import typer

from ipnet_ros.cli import many
from ipnet_ros.cli.options import ExitStatus, print_figures, say, warn
from ipnet_ros.cli.output_rule import check_outputs
from ipnet_ros.outputs.jobs import Failure, open_executor
from ipnet_ros.outputs.processing import Result
from ipnet_ros.outputs.provenance import side_file
from ipnet_ros.outputs.track_job import TrackJob
from ipnet_ros.outputs.writers import Outputs
from ipnet_ros.sources.recordings import Recording, absolute, recording_names


def make_jobs(
    paths: Sequence[Path],
    common: Recording,
    patterns: Outputs,
    tracker_options: Mapping[str, Any],
    lag_free: bool,
    max_frames: int | None,
) -> list[TrackJob]:
    """A job for each path, which is read as `common` is."""
    # What is wrong for every recording is said once, before any work.
    tracker_options, side_inputs = many.for_workers(tracker_options)
    common.placing.read_transforms()
    jobs = []
    for name, path in zip(recording_names(paths), paths, strict=True):
        outputs = replace(
            patterns,
            tables=[_named(table, name) for table in patterns.tables],
            video=patterns.video and _named(patterns.video, name),
            bag=patterns.bag and _named(patterns.bag, name),
        )
        recording = common.at(path)
        jobs.append(
            TrackJob(name, recording, outputs, tracker_options, lag_free, max_frames, side_inputs)
        )
    return jobs


def track_each(
    track_jobs: Sequence[TrackJob],
    jobs: int | None,
    scheduler: str | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Does the jobs that an earlier run has not, and exits with the status for how they went."""
    outcomes: dict[str, Result | Failure] = {}
    pending = []
    inputs_by_place = _inputs_by_place(track_jobs)
    for job in track_jobs:
        results = {path: None if overwrite else job.earlier_result(path) for path in job.paths}
        missing = [path for path, result in results.items() if not result]
        files = [path for path in missing if path != job.outputs.bag]
        folders = [path for path in missing if path == job.outputs.bag]
        # A side file alone is what a job leaves that is killed at its very end.
        files += [side_file(path) for path in files if path.exists()]
        places = {
            place
            for path in missing
            for each in (path, path.resolve())
            for place in (each, *each.parents)
        }
        read = [inputs_by_place[place] for place in places & inputs_by_place.keys()]
        check_outputs(files=files, folders=folders, inputs=read, overwrite=overwrite)
        if missing:
            pending.append(job)
        elif result := results[job.paths[0]]:
            outcomes[job.name] = result
    if outcomes:
        say(f"{len(outcomes)} of {len(track_jobs)} recordings are done already.")

    with open_executor(jobs, scheduler) as executor:
        for job, outcome in many.run_with_progress(executor, pending, len(outcomes)):
            outcomes[job.name], notes = (outcome, []) if isinstance(outcome, Failure) else outcome
            for note in notes:
                say(f"{job.name}: {note}")
    _report({job.name: outcomes[job.name] for job in track_jobs}, as_json)


def _inputs_by_place(track_jobs: Sequence[TrackJob]) -> dict[Path, Path]:
    """Every input, by its path and by its folder's.

    To check each output against each input would take minutes for a thousand recordings.
    """
    paths = {path for job in track_jobs for path in (*job.recording.inputs, *job.side_inputs)}
    by_folder = {path.resolve().parent: path for path in paths}
    return by_folder | {place: path for path in paths for place in (path, path.resolve())}


def _report(outcomes: Mapping[str, Result | Failure], as_json: bool) -> None:
    results = [outcome for outcome in outcomes.values() if isinstance(outcome, Result)]
    figures: dict[str, dict[str, Any]] = {}
    for name, outcome in outcomes.items():
        if isinstance(outcome, Failure):
            figures[name], problems = {"error": outcome.reason}, [outcome.reason]
        else:
            figures[name] = asdict(outcome) | {"faults": outcome.faults.count}
            problems = outcome.faults.first
        for problem in problems:
            warn(f"{name}: {problem}")
    if as_json:
        print_figures(figures, as_json=True)
    frames = sum(result.frames for result in results)
    say(f"Tracked {len(results)} of {len(outcomes)} recordings, with {frames} frames in all")
    if not results:
        raise typer.Exit(ExitStatus.FAILED)
    if len(results) < len(outcomes) or any(result.faults.count for result in results):
        raise typer.Exit(ExitStatus.INCOMPLETE_INPUT)


def _named(pattern: Path, name: str) -> Path:
    return absolute(str(pattern).replace(many.NAME, name))
