"""The output folder: LeRobot's files, the report, and the parts that a second run goes on from."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ipnet_ros import __version__
from ipnet_ros.atomic import staged, write_atomically
from ipnet_ros.errors import OptionError
from ipnet_ros.outputs.demonstrations.lerobot_files import join_datasets
from ipnet_ros.outputs.demonstrations.part import FORMAT_VERSION, Part
from ipnet_ros.outputs.resuming import digest, remove

REPORT_JSON, REPORT_PAGE = "report.json", "report.html"
_PARTS = "parts"
_LEROBOT_FOLDERS = ("meta", "data", "videos")
_RUN, _JOINED = "run.json", "joined.json"  # in the folder of the parts


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._parts = self.path / _PARTS

    @property
    def has_dataset(self) -> bool:
        return (self.path / "meta").is_dir()

    def part_folder(self, recording: Path) -> Path:
        return self._parts / f"{recording.name[:40]}-{digest(str(recording))[:8]}"

    def check(self, settings: str, recordings: Sequence[Path], overwrite: bool) -> None:
        """Raises unless the run goes on with an earlier one, or may replace it."""
        if not self.path.exists() or not any(self.path.iterdir()):
            return
        earlier = _read_json(self._parts / _RUN) or _read_json(self.path / REPORT_JSON)
        if "ipnet_ros" not in earlier:
            raise OptionError(
                f"{self.path} holds something other than an earlier run of this command, "
                "so it is not replaced; choose a new folder"
            )
        if overwrite:
            return
        advice = "choose another folder, or pass --overwrite"
        if (earlier["version"], earlier.get("settings")) != (FORMAT_VERSION, settings):
            raise OptionError(
                f"{self.path} was made with other options, or its parts are gone; {advice}"
            )
        absent = set(map(Path, earlier["recordings"])) - set(recordings)
        if dropped := [path for path in absent if self.part_folder(path).exists()]:
            raise OptionError(f"{self.path} also has the episodes of {min(dropped)}; {advice}")

    def begin(self, settings: str, recordings: Sequence[Path]) -> None:
        run = {
            "version": FORMAT_VERSION,
            "ipnet_ros": __version__,
            "settings": settings,
            "recordings": recordings,
        }
        write_atomically(self._parts / _RUN, json.dumps(run, default=str).encode())
        kept = {self._parts / _RUN, self._parts / _JOINED, *map(self.part_folder, recordings)}
        for entry in (*self._parts.iterdir(), *self.path.glob(".partial-*")):
            if entry not in kept:
                remove(entry)

    @property
    def joined_parts(self) -> dict[str, str]:
        """The key of each part that the data set holds, by its recording's path, in order."""
        return _read_json(self._parts / _JOINED) if self.has_dataset else {}

    def remove_dataset(self) -> None:
        for path in (self._parts / _JOINED, *(self.path / name for name in _LEROBOT_FOLDERS)):
            remove(path)

    def join(self, datasets: Sequence[Path], keys: Mapping[str, str]) -> None:
        """Replaces the data set with one of these parts' own. `keys` become `joined_parts`."""
        with staged(self.path) as draft:
            join_datasets(datasets, draft)
            self.remove_dataset()
        write_atomically(self._parts / _JOINED, json.dumps(keys).encode())


def leave_out_misfits(parts: Sequence[Part]) -> None:
    """A data set has one frame and one size of image: those of the most episodes."""
    counts: Counter[str] = Counter()
    for part in parts:
        counts[_kind(part)] += part.kept_count
    for usual, _ in counts.most_common(1):
        for part in parts:
            for episode in part.episodes:
                if _kind(part) != usual and not episode.reason:
                    episode.reason = f"unlike the others: it has {_kind(part)}, and they {usual}"


def _kind(part: Part) -> str:
    images = [f"{width} x {height} {kind}" for kind, (height, width) in part.image_shapes.items()]
    return f"{' and '.join(images)} with poses in {part.frame}"


def _read_json(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return document if isinstance(document, dict) else {}
