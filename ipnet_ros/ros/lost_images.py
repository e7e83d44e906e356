"""Counts the images that the camera published, but that never reached the node."""

# A CameraInfo and its image may arrive in either order, and one may lag by a frame.
_MOST_INFOS_AHEAD = 2


class LostImages:
    """Takes the larger of two counts, as each misses some losses.

    DDS reports a gap in a publisher's sequence, but not an image that a bridge or relay lost on
    the way. A driver sends a CameraInfo with each image, and those are small enough to arrive, so
    any surplus of them shows lost images; but some drivers send only one.
    """

    def __init__(self) -> None:
        self._reported_by_dds = 0
        self._surplus_infos = 0
        self._infos_ahead = 0
        self._is_best_effort = False

    @property
    def count(self) -> int:
        return max(self._reported_by_dds, self._surplus_infos)

    def on_dds_loss(self, count: int) -> None:
        self._reported_by_dds += count

    def on_image(self, is_best_effort: bool) -> None:
        self._is_best_effort = is_best_effort
        self._infos_ahead = max(self._infos_ahead - 1, 0)

    def on_camera_info(self) -> None:
        # A reliable topic with fewer images than CameraInfos has been throttled on purpose.
        if not self._is_best_effort:
            return
        if self._infos_ahead < _MOST_INFOS_AHEAD:
            self._infos_ahead += 1
        else:
            self._surplus_infos += 1
