"""A tracker whose results depend on its own recording alone."""

from dataclasses import replace
from typing import Any

from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.tracker import HandTracker


class RecordingTracker(HandTracker):
    """Numbers its tracks from 1. A `HandTracker`'s ids go on from all others in its process."""

    def __init__(self, **keywords: Any) -> None:
        self._own_ids: dict[int, int] = {}
        super().__init__(**keywords)

    def track(self, *arguments: Any, **keywords: Any) -> list[Hand]:
        hands = super().track(*arguments, **keywords)
        for hand in hands:
            self._own_ids.setdefault(hand.track_id, len(self._own_ids) + 1)
        return [replace(hand, track_id=self._own_ids[hand.track_id]) for hand in hands]
