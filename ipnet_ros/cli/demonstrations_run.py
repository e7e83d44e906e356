"""The steps of `ipnet demonstrations`, once its options are checked."""

import json
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any

from ipnet_ros.atomic import write_atomically
from ipnet_ros.cli import many
from ipnet_ros.cli.options import ExitStatus, print_figures, say, warn
from ipnet_ros.errors import Error, OptionError
from ipnet_ros.outputs.demonstrations import report
from ipnet_ros.outputs.demonstrations.folder import (
    REPORT_JSON,
    REPORT_PAGE,
    OutputFolder,
    leave_out_misfits,
)
from ipnet_ros.outputs.demonstrations.lerobot_files import check_lerobot
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.part import Part, PartJob
from ipnet_ros.outputs.demonstrations.report import Outcomes
from ipnet_ros.outputs.jobs import Failure, open_executor, run_jobs
from ipnet_ros.stopping import stop_signals


def build(
    folder: OutputFolder,
    settings: str,
    part_jobs: Sequence[PartJob],
    jobs: int | None,
    scheduler: str | None,
    overwrite: bool,
) -> Outcomes:
    """Makes the parts that are missing, and then the data set of them all."""
    writes_dataset = part_jobs[0].writes_dataset
    outcomes: dict[str, Any] = {job.name: job.finished_part() for job in part_jobs}
    pending = [job for job in part_jobs if not outcomes[job.name]]
    if not writes_dataset and folder.has_dataset and not overwrite:
        raise OptionError(
            f"--report-only would remove the data set in {folder.path}; "
            "choose another folder, or pass --overwrite"
        )
    if pending and writes_dataset and not scheduler:
        check_lerobot()
    if finished_count := len(part_jobs) - len(pending):
        say(f"{finished_count} of {len(part_jobs)} recordings are done already.")

    with open_executor(jobs, scheduler) as executor:
        folder.begin(settings, [job.recording.path for job in part_jobs])
        for job, outcome in many.run_with_progress(executor, pending, finished_count):
            outcomes[job.name] = outcome
        leave_out_misfits([each for each in outcomes.values() if isinstance(each, Part)])
        if writes_dataset:
            _join(folder, part_jobs, outcomes, executor, overwrite)
        else:
            folder.remove_dataset()
    return outcomes


def _join(
    folder: OutputFolder,
    part_jobs: Sequence[PartJob],
    outcomes: Outcomes,
    executor: Executor,
    overwrite: bool,
) -> None:
    """Brings the data set up to date with the parts, unless that would lose its episodes."""
    datasets, keys = [], {}
    for job in part_jobs:
        part = outcomes[job.name]
        if isinstance(part, Part) and part.kept_count:
            datasets.append(job.dataset)
            keys[str(job.recording.path)] = part.key
    lost = [path for path in folder.joined_parts if path not in keys]
    if folder.has_dataset and (not keys or (lost and not overwrite)):
        _say_what_is_left_out(outcomes)
        if not keys:
            raise Error("there is no episode, so the earlier data set is left as it was")
        raise Error(
            f"{lost[0]} no longer gives an episode, so the data set is left as it was; "
            "pass --overwrite to make it without that recording"
        )
    if keys and list(keys.items()) != list(folder.joined_parts.items()):
        # A worker has loaded LeRobot already.
        ((_, outcome),) = run_jobs(executor, [partial(folder.join, datasets, keys)])
        if isinstance(outcome, Failure):
            raise Error(f"the recordings' parts could not be joined: {outcome.reason}")


def report_on(
    folder: OutputFolder, outcomes: Outcomes, options: DemonstrationOptions, as_json: bool
) -> int:
    """Writes the report, says what it holds, and returns the exit status."""
    summary = report.summary(outcomes, options)
    page = report.page(outcomes, options)
    write_atomically(folder.path / REPORT_JSON, (json.dumps(summary, indent=2) + "\n").encode())
    write_atomically(folder.path / REPORT_PAGE, page.encode(errors="replace"))
    if as_json:
        print_figures(summary, as_json=True)

    for note in report.notes_of(outcomes):
        say(note)
    _say_what_is_left_out(outcomes)
    verb = "Wrote" if folder.has_dataset else "Found"
    say(f"{verb} {report.totals(summary)}. The report is {folder.path / REPORT_PAGE}")
    if not summary["episodes"]:
        return ExitStatus.FAILED
    is_incomplete = summary["failed"] or any(each.get("faults") for each in summary["recordings"])
    return ExitStatus.INCOMPLETE_INPUT if is_incomplete else 0


def _say_what_is_left_out(outcomes: Outcomes) -> None:
    for name, outcome in outcomes.items():
        if isinstance(outcome, Failure):
            warn(f"{name}: {outcome.reason}")
        elif not outcome.episodes:
            warn(f"{name}: {report.NO_MOTION}")
        else:
            for episode in outcome.episodes:
                if episode.reason:
                    seconds = f"{episode.start:.1f} to {episode.end:.1f} s"
                    warn(f"{name}, {seconds}, is left out: {episode.reason}")


def show_replay(outcomes: Outcomes, number: int, options: DemonstrationOptions) -> None:
    from ipnet_ros.outputs.demonstrations.viewing import replay_in_viewer  # It needs extras.

    parts = [outcome for outcome in outcomes.values() if isinstance(outcome, Part)]
    kept = [(episode, part) for part in parts for episode in part.episodes if not episode.reason]
    if number >= len(kept):
        raise OptionError(f"--episode must be 0 to {len(kept) - 1}, not {number}")
    episode, part = kept[number]
    with replay_in_viewer(episode, part.names, options) as viewer, stop_signals() as is_stopped:
        say(f"Open {viewer.url} in a browser. The page stays up until Ctrl-C.")
        viewer.wait(is_stopped)
