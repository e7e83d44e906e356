"""Decides whether the operator means to grip, from their hand or from a button."""

import math

import numpy as np

from ipnet_ros.hand.skeleton import INDEX_TIP, THUMB_TIP
from ipnet_ros.teleop.inputs import GripButtonReport, SeenHand
from ipnet_ros.teleop.options import TeleopOptions

_OPENING_M = 0.02  # A clear opening is this much wider than the grip.
_CONFIRMING_S = 0.1  # An opening must last this long, and so must a pinch that is partly hidden.
# A hand may be unable to open from a wide grip. It lets go by staying open and empty for so long.
_EMPTY_S = 1.0
_NARROWING_S = 1.0  # A grip's width follows a tightening hand this slowly, and so ignores noise.
_PINCHING_TIPS = [THUMB_TIP, INDEX_TIP]


class Grip:
    """Closes when the hand holds something or pinches, and lets go only on a clear opening.

    With `grip_input: button`, it is closed while that button is held.
    """

    def __init__(self, options: TeleopOptions) -> None:
        self._options = options
        self.is_closed = False
        # What a gripper should do: 0 closed to 1 open, or None if that cannot be told just now.
        self.opening: float | None = None
        self.doubt = ""  # why the grip cannot be opened just now, if it cannot
        self._width = 0.0  # the pinch distance at which the hand grips
        self._opened_for = 0.0
        self._pinched_for = 0.0
        self._empty_for = 0.0
        self._button: bool | None = None
        self._button_at = -math.inf

    def put(self, report: GripButtonReport, now: float) -> None:
        self._button = report.held if abs(report.age) <= self._options.max_age else None
        self._button_at = now

    def start(self) -> None:
        """Prepares for an engagement. What the robot holds is kept by its own parts."""
        self.is_closed = False
        self._pinched_for = 0.0

    def update(self, hand: SeenHand, clear_joints: np.ndarray, seconds: float, now: float) -> None:
        """Takes in the hand, `seconds` after its last sighting."""
        if self._options.grip_input == "button":
            self._follow_button(seconds, now)
        else:
            self._follow_hand(hand, bool(clear_joints[_PINCHING_TIPS].all()), seconds)

    def _follow_button(self, seconds: float, now: float) -> None:
        is_fresh = abs(now - self._button_at) <= self._options.button_timeout
        held = self._button if is_fresh else None
        self._latch(closes=held is True, opens=held is False, seconds=seconds)
        self.opening = None if held is None else float(not self.is_closed)
        self.doubt = "its button is silent" if held is None else ""

    def _follow_hand(self, hand: SeenHand, is_clear: bool, seconds: float) -> None:
        closed, opened = self._options.gripper_closed, self._options.gripper_open
        # Pinching tips hide each other. It counts if it is a pinch even with their errors added.
        widest = hand.pinch + math.hypot(*hand.joint_errors[_PINCHING_TIPS])
        self._pinched_for = self._pinched_for + seconds if widest <= closed else 0.0
        is_pinching = (is_clear and hand.pinch <= closed) or self._pinched_for >= _CONFIRMING_S
        if is_pinching:
            self._width = closed
        elif not self.is_closed:
            self._width = hand.pinch
        elif is_clear and hand.pinch < self._width:
            self._width += (hand.pinch - self._width) * seconds / _NARROWING_S
        # A narrow range of the gripper must not put its whole stroke inside the margin.
        margin = min(_OPENING_M, (opened - closed) / 2)
        is_wider = is_clear and hand.pinch > self._width + margin
        is_empty = is_clear and hand.pinch >= opened and not hand.holding
        self._empty_for = self._empty_for + seconds if is_empty else 0.0
        opens = is_wider or self._empty_for >= _EMPTY_S
        self._latch(closes=is_pinching or hand.holding, opens=opens, seconds=seconds)

        self.doubt = "" if is_clear or hand.holding else "the fingertips are hidden"
        if self.is_closed:
            self.opening = 0.0
        elif is_clear:
            self.opening = float(np.interp(hand.pinch, (closed, opened), (0, 1)))
        else:
            self.opening = None

    def _latch(self, closes: bool, opens: bool, seconds: float) -> None:
        self._opened_for = self._opened_for + seconds if opens and not closes else 0.0
        self.is_closed = closes or (self.is_closed and self._opened_for < _CONFIRMING_S)
