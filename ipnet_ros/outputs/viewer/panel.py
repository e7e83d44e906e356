"""The text beside the scene."""

import html

from ipnet_ros.outputs.style import hand_name
from ipnet_ros.outputs.viewer.snapshot import Snapshot
from ipnet_ros.tracking.hand import Hand


def panel_html(snapshot: Snapshot | None, remarks: list[str]) -> str:
    """A paragraph for each remark, the snapshot's time, its status, and each of its hands."""
    lines = list(remarks)
    if snapshot:
        lines += [f"Frame {snapshot.number}, at {snapshot.seconds:.2f} s", snapshot.status]
        if view := snapshot.newest:
            lines += [_hand_line(hand) for hand in view.hands] or ["No hand"]
            lines += [f"{held.name}: confidence {held.confidence:.2f}" for held in view.objects]
    paragraphs = (f'<p style="margin: 0.4em 0">{html.escape(line)}</p>' for line in lines if line)
    return f'<div style="padding: 0 0.75em; font-size: 0.85em">{"".join(paragraphs)}</div>'


def _hand_line(hand: Hand) -> str:
    line = f"{hand_name(hand)}: confidence {hand.confidence:.2f}"
    line += f", grip {1000 * hand.grip_width:.0f} mm"
    if hand.holding:
        return f"{line}, holding"
    return f"{line}, pinching" if hand.pinching else line
