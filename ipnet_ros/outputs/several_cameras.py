"""What the node and `ipnet track` share when several cameras feed one tracker."""

import math
from enum import Enum, auto

from ipnet_ros.errors import InputError
from ipnet_ros.tracking.clock import LONGEST_GAP_S
from ipnet_ros.tracking.config import CONFIG

# Cameras that are placed well put a hand's centre within about half of this of each other.
_MOST_DISAGREEMENT_M = 0.03
_SILENCE_S = 0.5  # After this, a camera no longer has a say in what time it is.


class Turn(Enum):
    NEWEST = auto()  # The frame's hands go out, with its stamp.
    EARLIER = auto()  # The frame counts, but a result with its stamp or a later one is out already.
    RESTART = auto()  # As NEWEST, but time went back for all, so the tracker must be reset first.


class Timeline:
    """Makes one stream with rising stamps out of several cameras' frames."""

    def __init__(self) -> None:
        self._newest = -math.inf
        self._stamps: dict[str, float] = {}  # of each camera's last admitted frame
        self._admitted_at: dict[str, float] = {}

    def admit(self, camera: str, stamp: float, now: float) -> Turn:
        """Raises `InputError` for a frame that cannot be fused. `now` is when it arrived."""
        last_stamp = self._stamps.get(camera, -math.inf)
        if stamp == last_stamp:
            raise InputError("its stamps do not advance, so it cannot be fused with other cameras")
        has_company = any(
            other != camera and abs(now - admitted_at) < _SILENCE_S
            for other, admitted_at in self._admitted_at.items()
        )
        lead = stamp - self._newest
        is_behind = lead < -CONFIG.view_lifetime
        went_back = is_behind and (stamp < last_stamp or lead < -LONGEST_GAP_S)
        if went_back and not has_company:
            self._stamps.clear()
            self._admitted_at.clear()
            turn = Turn.RESTART
        elif is_behind or (has_company and lead > LONGEST_GAP_S):
            raise InputError(
                f"it is stamped {abs(lead):.2f} s {'before' if is_behind else 'after'} "
                "the other cameras' images; check its delay, and synchronise the clocks"
            )
        else:
            turn = Turn.NEWEST if lead > 0 else Turn.EARLIER
        self._stamps[camera] = stamp
        self._admitted_at[camera] = now
        if turn is not Turn.EARLIER:
            self._newest = stamp
        return turn


def disagreement_warning(metres: float) -> str | None:
    """What to say of a camera with this `HandTracker.disagreement`, if anything."""
    if metres <= _MOST_DISAGREEMENT_M:
        return None
    return (
        f"It disagrees with the other cameras by {1000 * metres:.0f} mm. "
        "If it has been moved, run `ipnet calibrate` again."
    )
