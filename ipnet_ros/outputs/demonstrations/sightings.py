"""The hands that a recording shows, by time."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

from ipnet_ros.tracking.hand import Hand

_SAME_INSTANT_S = 0.05
_seconds = attrgetter("seconds")


class Sighting(NamedTuple):
    seconds: float  # since the recording's first frame
    hand: Hand
    is_at_edge: bool  # of the image


def hands_at(sightings: Sequence[Sighting], seconds: float) -> list[Hand]:
    """Each track's hand that is nearest to this time, if it is near. `sightings` are in order."""
    first = bisect_left(sightings, seconds - _SAME_INSTANT_S, key=_seconds)
    last = bisect_right(sightings, seconds + _SAME_INSTANT_S, key=_seconds)
    farthest_first = sorted(sightings[first:last], key=lambda each: -abs(each.seconds - seconds))
    return list({each.hand.track_id: each.hand for each in farthest_first}.values())
