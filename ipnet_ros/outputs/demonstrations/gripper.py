"""When a parallel gripper that imitates a hand is closed."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ipnet_ros.outputs.demonstrations.contacts import Contact
from ipnet_ros.outputs.demonstrations.resampling import runs_of

_SHORTEST_S = 0.2  # No gripper opens and closes again in less.
_LOADING_S = 0.15  # A hand tightens its grip for at least about this long before it lifts.
_LATEST_GRIP_S = 0.5  # after a pick, by when the hand must be seen to grip


def closed_gripper(
    seconds: np.ndarray, is_gripping: np.ndarray, is_moving: np.ndarray, contacts: Sequence[Contact]
) -> np.ndarray:
    """(N,) bool: `is_gripping` without flicker, and with its changes moved to the `contacts`.

    A contact makes no grip of its own, since a thing that is pushed has gone from its place too.
    """
    is_closed = is_gripping.copy()
    for state in (False, True):
        for run in runs_of(is_closed == state):
            is_inside = run.start > 0 and run.stop < len(seconds)
            if is_inside and seconds[run.stop] - seconds[run.start] < _SHORTEST_S:
                is_closed[run] = not state

    for pick, place in pairwise(contacts):
        carry = (seconds >= pick.end) & (seconds <= place.start)
        if pick.is_pick and not place.is_pick and 2 * is_closed[carry].sum() > carry.sum():
            is_closed[carry] = True
    _close_at_picks(seconds, is_closed, contacts)
    # Putting a thing down is picking it up with time reversed.
    backwards = [
        Contact(each.track_id, -each.end, -each.start, not each.is_pick) for each in contacts
    ]
    _close_at_picks(-seconds[::-1], is_closed[::-1], backwards[::-1])

    if contacts:
        for run in runs_of(is_closed):
            is_closed[run] = _is_real(seconds[run], is_moving[run], contacts)
    return is_closed


def _is_real(seconds: np.ndarray, is_moving: np.ndarray, contacts: Sequence[Contact]) -> bool:
    """Whether a grip can be real, in a recording that shows things being taken or left.

    Between putting one thing down and picking up the next, the hand is empty, unless it carries
    something too thin to show. Then it grips all the way from one pause to another.
    """
    earlier = [each for each in contacts if each.end < seconds[0]]
    later = [each for each in contacts if each.start > seconds[-1]]
    has_contact = len(earlier) + len(later) < len(contacts)
    follows_a_pick = bool(earlier) and earlier[-1].is_pick
    precedes_a_place = bool(later) and not later[0].is_pick
    carries = any(run.start > 0 and run.stop < len(seconds) for run in runs_of(is_moving))
    return has_contact or follows_a_pick or precedes_a_place or carries


def _close_at_picks(
    seconds: np.ndarray, is_closed: np.ndarray, contacts: Sequence[Contact]
) -> None:
    """Changes `is_closed` so that the grip that lifts a thing begins within that pause."""
    for before, contact in zip([None, *contacts], contacts, strict=False):
        start, end = np.searchsorted(seconds, (contact.start, contact.end - _LOADING_S))
        end = max(start, end)
        latest = np.searchsorted(seconds, contact.end + _LATEST_GRIP_S)
        if not contact.is_pick or not is_closed[end:latest].any():
            continue
        is_closed[end : end + is_closed[end:latest].argmax()] = True
        opened = np.flatnonzero(~is_closed[: start + 1])
        first = opened[-1] + 1 if len(opened) else 0
        if before and seconds[min(first, start)] <= before.end:
            if before.is_pick:  # It holds one thing, and gathers another.
                continue
            first = np.searchsorted(seconds, before.end, "right")
        is_closed[first:start] = False
