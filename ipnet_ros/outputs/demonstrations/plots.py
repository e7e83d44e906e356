"""An episode's plots, as SVG. `tools` is (hands, T, 10): x, y and z first, and the gripper last."""

import numpy as np

from ipnet_ros.outputs.demonstrations.resampling import runs_of
from ipnet_ros.outputs.demonstrations.tool_path import CLOSED

_HEIGHT, _LEFT, _BOTTOM, _PADDING = 240, 44, 38, 12  # pixels
_SMALLEST_RANGE_M = 0.1
_TICK_STEPS = np.outer(10.0 ** np.arange(-2, 5), (1, 2, 5)).ravel()
_MOST_TICKS = 5


def paths_plot(tools: np.ndarray) -> str:
    """The tools from above, at one scale on both axes."""
    points = tools[..., :2]
    low, high = points.min(axis=(0, 1)), points.max(axis=(0, 1))
    half_range = max((high - low).max(), _SMALLEST_RANGE_M) / 2
    middle = (low + high) / 2
    width = _HEIGHT - _BOTTOM + _LEFT
    return _plot(
        points, tools[..., -1], middle - half_range, middle + half_range, width, "x, m", "y, m"
    )


def heights_plot(times: np.ndarray, tools: np.ndarray) -> str:
    points = np.stack(np.broadcast_arrays(times, tools[..., 2]), axis=-1)
    low = points.min(axis=(0, 1))
    low[1] = min(low[1], 0.0) if low[1] < 0.3 else low[1]
    high = np.maximum(points.max(axis=(0, 1)), low + _SMALLEST_RANGE_M)
    return _plot(points, tools[..., -1], low, high, 440, "seconds into the recording", "z, m")


def _plot(
    lines: np.ndarray,
    grippers: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    width: int,
    x_label: str,
    y_label: str,
) -> str:
    """Draws `lines` (hands, T, 2) between the corners `low` and `high`."""
    origin = np.array([_LEFT, _HEIGHT - _BOTTOM])
    corner = np.array([width - _PADDING, _PADDING])

    def pixels(points: np.ndarray) -> np.ndarray:
        return (origin + (points - low) / (high - low) * (corner - origin)).round(1)

    def polyline(points: np.ndarray, colour: str, thickness: float) -> str:
        text = " ".join(f"{x:g},{y:g}" for x, y in pixels(points))
        style = f'fill="none" stroke="{colour}" stroke-width="{thickness}" stroke-linecap="round"'
        return f'<polyline points="{text}" {style}/>'

    def label(x: float, y: float, text: str, anchor: str = "middle") -> str:
        return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{text}</text>'

    shapes = [
        label((_LEFT + width) / 2, _HEIGHT - 4, x_label),
        label(_LEFT + 4, 10, y_label, "start"),
    ]
    for x in _ticks(low[0], high[0]):
        ends = np.array([(x, low[1]), (x, high[1])])
        shapes += [polyline(ends, "#ddd", 1), label(pixels(ends)[0, 0], origin[1] + 16, f"{x:g}")]
    for y in _ticks(low[1], high[1]):
        ends = np.array([(low[0], y), (high[0], y)])
        shapes += [
            polyline(ends, "#ddd", 1),
            label(_LEFT - 6, pixels(ends)[0, 1] + 4, f"{y:g}", "end"),
        ]
    for line, gripper in zip(lines, grippers, strict=True):
        x, y = pixels(line[0])
        shapes += [polyline(line, "#1f5fa8", 1.5), f'<circle cx="{x:g}" cy="{y:g}" r="4"/>']
        shapes += [polyline(line[run], "#d1342a", 4) for run in runs_of(gripper == CLOSED)]
    return f'<svg role="img" viewBox="0 0 {width} {_HEIGHT}">{"".join(shapes)}</svg>'


def _ticks(low: float, high: float) -> np.ndarray:
    step = _TICK_STEPS[np.searchsorted(_TICK_STEPS, (high - low) / _MOST_TICKS)]
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1).astype(int) * step
