"""Explains a run without hands, where the depth is to blame."""

from ipnet_ros.camera.depth import range_warning, unit_warning
from ipnet_ros.outputs.tracked_frame import TrackedFrame


class DepthDoubts:
    """Watches the frames up to the first hand for depth that is out of range or in another unit."""

    def __init__(self) -> None:
        self._has_seen_hand = False
        self._frame_count = 0
        self._doubtful_count = 0
        self._latest_doubt = ""

    def watch(self, tracked: TrackedFrame) -> None:
        self._has_seen_hand |= bool(tracked.hands)
        if self._has_seen_hand or tracked.frame.placement.fault:
            return
        self._frame_count += 1
        depth = tracked.frame.image.depth
        if doubt := range_warning(depth, "--depth-scale") or unit_warning(depth, "--depth-scale"):
            self._doubtful_count += 1
            self._latest_doubt = doubt

    @property
    def warning(self) -> str | None:
        """What is wrong with most frames so far, if none of them showed a hand."""
        is_mostly_doubtful = 2 * self._doubtful_count > self._frame_count
        return self._latest_doubt if is_mostly_doubtful and not self._has_seen_hand else None
