"""Which track speaks on a side's topics and frames."""

from collections.abc import Sequence

from ipnet_ros.hand.skeleton import Side
from ipnet_ros.tracking.hand import Hand

TRACK_PATIENCE_S = 0.2
SILENCE_S = 0.3
# What a frame counts for when its stamp does not advance: less than any camera's period, so silence is never cut short.
_SHORTEST_FRAME_S = 0.01


class SideGate:
    """Stays with one track until it ends, then keeps silent, so that a side never jumps from one person to another."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._track_id: int | None = None
        self._unseen_s = 0.0
        self._stamp = 0.0

    def choose(self, hands: Sequence[Hand], stamp: float) -> Hand | None:
        step, self._stamp = stamp - self._stamp, stamp
        # A stamp that leaps ahead may end the track, but says nothing of how long the silence has lasted.
        self._unseen_s += min(step, TRACK_PATIENCE_S) if step > 0 else _SHORTEST_FRAME_S
        candidates = [hand for hand in hands if hand.side == self._side]
        chosen = next((hand for hand in candidates if hand.track_id == self._track_id), None)
        if chosen is None and (
            self._track_id is None or self._unseen_s >= TRACK_PATIENCE_S + SILENCE_S
        ):
            chosen = next((hand for hand in candidates if hand.side_is_sure), None)
        if chosen is None:
            return None
        self._track_id, self._unseen_s = chosen.track_id, 0.0
        return chosen if chosen.side_is_sure else None
