"""The dead man's switch. `now` is seconds on a steady clock."""

import math

from ipnet_ros.teleop.status import Unsafe


class Button:
    """Tells a deliberate press from a taped button, a bouncing contact or a restarted sender."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._held_at = -math.inf
        self._was_held: bool | None = None  # None before the first report that can be trusted

    def update(self, held: bool, now: float) -> bool:
        """Returns whether this is a fresh press. Raises `Unsafe` for a press that does not count.

        A fresh press follows a release, and a whole timeout without "held". Neither a bouncing
        contact nor two senders that disagree leave such a gap.
        """
        was_held = self._was_held
        is_after_gap = abs(now - self._held_at) >= self._timeout
        self._was_held = held
        if not held:
            return False
        self._held_at = now
        if was_held is None:
            raise Unsafe("the button was already held; release it and press again")
        if was_held and is_after_gap:
            raise Unsafe("the button's messages stopped for a while; release it and press again")
        if not was_held and not is_after_gap:
            raise Unsafe(f"the button must stay released for {self._timeout:g} s before a press")
        return not was_held

    def distrust(self) -> None:
        """Demands a new release before the next press."""
        self._was_held = None

    def check_held(self, now: float) -> None:
        if not self._was_held:
            raise Unsafe("the button was released")
        if now - self._held_at >= self._timeout:
            raise Unsafe("the button's messages stopped")
