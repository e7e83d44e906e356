"""Chooses the hand that is published on one side's topics and TF frames."""

from collections.abc import Sequence

from ipnet_ros.hand.skeleton import Side
from ipnet_ros.tracking.hand import Hand

# How long a track may go unseen before it ends, and how long the side is silent after that.
TRACK_PATIENCE_S = 0.2
SILENCE_S = 0.3
# The time that a frame counts for when its stamp does not advance. It is less than any camera's
# period, so the silence is never cut short.
_SHORTEST_FRAME_S = 0.01


class SideGate:
    """Follows one track until it ends, and then publishes nothing for a while.

    So a side's topics never jump from one person's hand to another's.
    """

    def __init__(self, side: Side) -> None:
        self._side = side
        self._track_id: int | None = None
        self._unseen_s = 0.0
        self._stamp = 0.0

    def choose(self, hands: Sequence[Hand], stamp: float) -> Hand | None:
        """The hand to publish for the frame at `stamp` seconds, if any."""
        elapsed = stamp - self._stamp
        self._stamp = stamp
        # A stamp that leaps ahead may end the track, but does not show that a silence has passed.
        self._unseen_s += min(elapsed, TRACK_PATIENCE_S) if elapsed > 0 else _SHORTEST_FRAME_S
        candidates = [hand for hand in hands if hand.side == self._side]
        chosen = next((hand for hand in candidates if hand.track_id == self._track_id), None)
        may_switch = self._track_id is None or self._unseen_s >= TRACK_PATIENCE_S + SILENCE_S
        if chosen is None and may_switch:
            chosen = next((hand for hand in candidates if hand.side_is_sure), None)
        if chosen is None:
            return None
        self._track_id = chosen.track_id
        self._unseen_s = 0.0
        return chosen if chosen.side_is_sure else None
