"""Plays a recording at its own speed, with a pause button and a slider, while it is tracked."""

import bisect
import math
import time
from operator import attrgetter
from typing import Any

import viser

from ipnet_ros.outputs.viewer.snapshot import Snapshot

_MOST_IMAGES = 2000  # About 100 kB each, with the hands.
_SETTLING_S = 0.5


class Playback:
    """Keeps every snapshot or, of a long recording, every second, fourth and so on."""

    def __init__(self, gui: viser.GuiApi) -> None:
        self.is_complete = False  # Only then does it start over at the end.
        self._snapshots: list[Snapshot] = []
        self._stride = 1
        self._seconds = 0.0
        self._asked_at: float | None = None
        self._button = gui.add_button("Pause")
        self._slider: Any = gui.add_slider("Frame", min=0, max=1, step=1, initial_value=0)
        self._is_playing = True
        self._wanted_number: int | None = None
        self._slid_at = math.inf
        self._button.on_click(self._on_click)
        self._slider.on_update(self._on_slide)

    def add(self, snapshot: Snapshot) -> None:
        if snapshot.number % self._stride:
            return
        self._snapshots.append(snapshot)
        if len(self._snapshots) * max(len(snapshot.views), 1) > _MOST_IMAGES:
            self._snapshots = self._snapshots[::2]
            self._stride *= 2

    def current(self) -> Snapshot | None:
        """The snapshot to show now. Time stands still until the first call."""
        snapshots = self._snapshots
        if not snapshots:
            return None
        last, now = snapshots[-1], time.monotonic()
        number, self._wanted_number = self._wanted_number, None
        if number is not None:
            self._seconds = _latest(snapshots, "number", number).seconds
        elif self._is_playing and self.is_complete and self._seconds >= last.seconds:
            self._seconds = 0.0
        elif self._is_playing:
            self._seconds = min(self._seconds + now - (self._asked_at or now), last.seconds)
        self._asked_at = now

        snapshot = _latest(snapshots, "seconds", self._seconds)
        self._slider.max = max(last.number, 1)
        if self._is_playing:
            self._slider.value = snapshot.number
        elif now - self._slid_at > _SETTLING_S:
            # A value that was still on its way may have moved the slider from where the user put
            # it. viser sends only changes.
            self._slid_at = math.inf
            self._slider.value = -1
            self._slider.value = snapshot.number
        return snapshot

    def _play(self, is_playing: bool) -> None:
        self._is_playing = is_playing
        self._button.label = "Pause" if is_playing else "Play"

    # viser runs coroutines in the order of the page's messages, and plain functions in any order.
    async def _on_click(self, _: viser.GuiEvent) -> None:
        self._play(not self._is_playing)

    async def _on_slide(self, event: viser.GuiEvent) -> None:
        if event.client is not None:  # Otherwise `current` moved it.
            self._play(False)
            self._wanted_number = self._slider.value
            self._slid_at = time.monotonic()


def _latest(snapshots: list[Snapshot], field: str, value: float) -> Snapshot:
    """The last snapshot whose `field` is at most `value`, or else the first."""
    return snapshots[max(bisect.bisect_right(snapshots, value, key=attrgetter(field)) - 1, 0)]
