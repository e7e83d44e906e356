"""Lists every episode and why any was left out: as JSON, and as a page with plots."""

from collections.abc import Iterator, Mapping
from html import escape
from itertools import count
from typing import Any

import numpy as np

from ipnet_ros import __version__
from ipnet_ros.outputs.demonstrations.episodes import Episode
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.part import FORMAT_VERSION, Part
from ipnet_ros.outputs.demonstrations.plots import heights_plot, paths_plot
from ipnet_ros.outputs.demonstrations.tool_path import step_times
from ipnet_ros.outputs.jobs import Failure

Outcomes = Mapping[str, Part | Failure]  # by the recording's name

NO_MOTION = "no hand moves in it"
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2em; color: #222; background: #fff }
table { border-collapse: collapse } td, th { padding: .2em 1em .2em 0; text-align: left }
th { border-bottom: 1px solid #bbb } h3 { margin: 1.5em 0 .3em } .out { color: #b3261e }
figure { display: flex; flex-wrap: wrap; gap: 1em; margin: 0 } img, svg { height: 240px }
svg text { font-size: 12px; fill: #555 }
"""


def summary(outcomes: Outcomes, options: DemonstrationOptions) -> dict[str, Any]:
    """The report as plain data. Times are seconds since each recording's first frame."""
    numbers = count()
    recordings: list[dict[str, Any]] = []
    for name, outcome in outcomes.items():
        if isinstance(outcome, Failure):
            recordings.append({"name": name, "error": outcome.reason, "episodes": []})
            continue
        episodes = [
            _entry(episode, None if episode.reason else next(numbers), options)
            for episode in outcome.episodes
        ]
        notes = {"frame": outcome.frame, "remarks": outcome.remarks, "faults": outcome.faults}
        recordings.append({"name": name, "error": None, **notes, "episodes": episodes})
    entries = [entry for each in recordings for entry in each["episodes"]]
    kept = [entry for entry in entries if not entry["reason"]]
    return {
        "version": FORMAT_VERSION,
        "ipnet_ros": __version__,
        "options": vars(options),
        "episodes": len(kept),
        "frames": sum(entry["frames"] for entry in kept),
        "left_out": len(entries) - len(kept),
        "failed": sum(bool(each["error"]) for each in recordings),
        "recordings": recordings,
    }


def page(outcomes: Outcomes, options: DemonstrationOptions) -> str:
    """A page that needs no other file, and runs no script."""
    report = summary(outcomes, options)
    rows: list[str] = []
    sections: list[str] = []
    for recording, outcome in zip(report["recordings"], outcomes.values(), strict=True):
        name = escape(recording["name"])
        if isinstance(outcome, Failure) or not outcome.episodes:
            reason = recording["error"] or NO_MOTION
            rows.append(_row(["", name, "", "", ""], reason))
            continue
        for entry, episode in zip(recording["episodes"], outcome.episodes, strict=True):
            anchor = f"episode-{len(sections)}"
            number = "" if episode.reason else str(entry["episode"])
            link = f'<a href="#{anchor}">{name}</a>'
            seconds = f"{episode.start:.1f} to {episode.end:.1f}"
            cells = [number, link, seconds, str(len(entry["grasps"])), str(episode.missing_frames)]
            rows.append(_row(cells, episode.reason))
            title = f"Left out: {escape(episode.reason)}" if episode.reason else f"Episode {number}"
            sections.append(_section(anchor, f"{name}, {seconds} s. {title}", episode, options))
    headings = ("Episode", "Recording", "Seconds", "Grasps", "Bridged frames", "Left out because")
    notes = "".join(f"<li>{escape(note)}</li>" for note in notes_of(outcomes))
    return f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><title>{escape(options.task)}</title><style>{_STYLE}</style>
<h1>{escape(options.task)}</h1>
<p>{totals(report)}</p><ul>{notes}</ul>
<table><tr>{"".join(f"<th>{heading}</th>" for heading in headings)}</tr>{"".join(rows)}</table>
<p>The picture shows the first grasp, with the mask of the person in yellow. The tool's path begins
at the dot, and is thick and red where the gripper is closed.</p>
{"".join(sections)}
</html>
"""


def totals(report: Mapping[str, Any]) -> str:
    def counted(number: int, noun: str) -> str:
        return f"{number} {noun}{'' if number == 1 else 's'}"

    text = f"{counted(report['episodes'], 'episode')} ({report['frames']} frames)"
    if report["left_out"]:
        text += f", {report['left_out']} left out"
    if report["failed"]:
        text += f", {counted(report['failed'], 'recording')} failed"
    return text


def notes_of(outcomes: Outcomes) -> Iterator[str]:
    """Each remark and fault once, with the recordings that it is about unless that is all."""
    parts = {name: each for name, each in outcomes.items() if isinstance(each, Part)}
    names_by_note: dict[str, list[str]] = {}
    for name, part in parts.items():
        for note in dict.fromkeys((*part.remarks, *part.faults)):
            names_by_note.setdefault(note, []).append(name)
    for note, names in names_by_note.items():
        yield note if len(names) == len(parts) > 1 else f"{', '.join(names)}: {note}"


def _entry(episode: Episode, number: int | None, options: DemonstrationOptions) -> dict[str, Any]:
    times = step_times(episode.start, episode.end, options).round(4)
    changes = np.diff(episode.tools[..., -1], axis=1)
    return {
        "episode": number,
        "reason": episode.reason or None,
        "start": round(episode.start, 4),
        "end": round(episode.end, 4),
        "frames": len(times) - 1,
        "sides": episode.sides,
        "grasps": times[1:][(changes < 0).any(axis=0)].tolist(),
        "releases": times[1:][(changes > 0).any(axis=0)].tolist(),
        "bridged_frames": episode.missing_frames,
    }


def _row(cells: list[str], reason: str) -> str:
    row = "".join(f"<td>{cell}</td>" for cell in cells)
    return f'<tr>{row}<td class="out">{escape(reason)}</td></tr>\n'


def _section(anchor: str, title: str, episode: Episode, options: DemonstrationOptions) -> str:
    picture = episode.thumbnail and (
        f'<img alt="the camera\'s view" src="data:image/jpeg;base64,{escape(episode.thumbnail)}">'
    )
    times = step_times(episode.start, episode.end, options)
    plots = paths_plot(episode.tools) + heights_plot(times, episode.tools)
    style = ' class="out"' if episode.reason else ""
    return f'<h3 id="{anchor}"{style}>{title}</h3><figure>{picture}{plots}</figure>\n'
