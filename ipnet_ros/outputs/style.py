"""How hands are named and coloured, in RViz, videos and the viewer alike."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ipnet_ros.tracking.hand import Hand

Rgb = tuple[float, float, float]  # each from 0 to 1

OBJECT_COLOUR = (0.5, 0.9, 0.4)
_SIDE_COLOURS = {"left": (0.35, 0.7, 1.0), "right": (1.0, 0.6, 0.3)}
_UNSURE_COLOUR = (0.7, 0.7, 0.7)


def hand_colour(hand: "Hand") -> Rgb:
    """Blue for a left hand, orange for a right one, and grey until the side is sure."""
    return _SIDE_COLOURS[hand.side] if hand.side_is_sure else _UNSURE_COLOUR


def hand_name(hand: "Hand") -> str:
    """Such as "right #3", with a question mark while the side is not sure."""
    return f"{hand.side}{'' if hand.side_is_sure else '?'} #{hand.track_id}"
