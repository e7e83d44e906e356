"""Explains a run without hands, where the depth is to blame."""

import numpy as np

from ipnet_ros.camera.depth import range_warning, to_metres
from ipnet_ros.outputs.tracked_frame import TrackedFrame

_USUAL_MEDIANS_M = (0.25, 3.0)  # Of a scene in which someone shows their hands.
_SAMPLE_STEP = 8  # Pixels.


class DepthDoubts:
    """Watches the frames up to the first hand for depth that is out of range or in another unit."""

    def __init__(self) -> None:
        self._has_seen_hand = False
        self._frame_count = 0
        self._doubtful_count = 0
        self._latest_doubt = ""

    def watch(self, tracked: TrackedFrame) -> None:
        self._has_seen_hand |= bool(tracked.hands)
        if self._has_seen_hand:
            return
        self._frame_count += 1
        depth = tracked.frame.image.depth
        if doubt := range_warning(depth, "--depth-scale") or _unit_warning(depth):
            self._doubtful_count += 1
            self._latest_doubt = doubt

    @property
    def warning(self) -> str | None:
        """What is wrong with most frames so far, if none of them showed a hand."""
        is_mostly_doubtful = 2 * self._doubtful_count > self._frame_count
        return self._latest_doubt if is_mostly_doubtful and not self._has_seen_hand else None


def _unit_warning(depth: np.ndarray) -> str | None:
    sample = to_metres(depth[::_SAMPLE_STEP, ::_SAMPLE_STEP])
    measured = sample[sample > 0]
    if not measured.size:
        return None
    median = np.median(measured)
    if _USUAL_MEDIANS_M[0] <= median <= _USUAL_MEDIANS_M[1]:
        return None
    return (
        f"No hand was found, and the median depth is {median:.2g} m. If the scene is not at that "
        "distance, the depth is in another unit; set --depth-scale to its metres per unit."
    )
