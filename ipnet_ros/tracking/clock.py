"""Puts every camera's stamps on the tracker's own clock, which starts at zero."""

import math

from ipnet_ros.tracking.camera import NOMINAL_PERIOD_S, Camera

# After a longer gap, a hand in the same place may well be someone else's.
LONGEST_GAP_S = 1.0
SHORTEST_PERIOD_S = 1e-3
_PERIOD_GAIN = 0.3


class Clock:
    """The one time that all cameras share. It never goes back."""

    def __init__(self) -> None:
        self.now = 0.0  # the time of the newest frame from any camera
        self._newest_stamp = math.nan

    def breaks_at(self, camera: Camera, stamp: float, others: list[Camera]) -> bool:
        """Whether this stamp ends all tracks: it leaps ahead, or every camera's goes back."""
        leaps_ahead = stamp - self._newest_stamp > LONGEST_GAP_S
        others_went_back = all(self.now - each.went_back_at < LONGEST_GAP_S for each in others)
        return leaps_ahead or (stamp < camera.stamp and others_went_back)

    def advance(self, camera: Camera, stamp: float) -> None:
        """Sets the camera's time from its new stamp."""
        lag = self._newest_stamp - stamp
        if stamp == camera.stamp:  # Some drivers stamp every frame with zero.
            time = camera.time + NOMINAL_PERIOD_S
        elif abs(lag) <= LONGEST_GAP_S:
            time = self.now - lag
        else:  # The first frame, or one from a camera that has restarted with a clock of its own.
            own_step = stamp - camera.stamp
            is_running = 0 < own_step <= LONGEST_GAP_S
            time = max(self.now, camera.time + own_step) if is_running else self.now
        time = max(time, camera.time + SHORTEST_PERIOD_S)

        if math.isfinite(camera.time):
            interval = min(time - camera.time, 2 * camera.period)  # A stall is no change of rate.
            camera.period += _PERIOD_GAIN * (interval - camera.period)
        if stamp < camera.stamp:
            camera.went_back_at = time
        camera.stamp = stamp
        camera.time = time
        if not lag > 0:
            self._newest_stamp = stamp
        elif lag > LONGEST_GAP_S:  # Keeps the common clock running while only this camera does.
            self._newest_stamp += max(time - self.now, 0.0)
        self.now = max(self.now, time)
