"""Keeps twists from driving an arm on for ever while its measured pose shows no motion."""

import numpy as np

from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.pose import Pose, separation, size
from ipnet_ros.teleop.status import Unsafe

# The most that a frozen pose changes, and the most that a still one does, in metres and radians.
_ROUNDING = np.array([1e-6, 1e-6])
_NOISE = np.array([0.001, 0.01])
# The twists may add up to this many times the lead limits before the tool has to move.
_BLIND_LEADS = 2.0


class _BlindTravel:
    """Adds up the twists since the measured pose last changed by more than `tolerance`."""

    def __init__(self, tool: Pose, tolerance: np.ndarray) -> None:
        self._tool = tool
        self._tolerance = tolerance
        self.motion = np.zeros((2, 3))

    def measure(self, tool: Pose) -> None:
        if (separation(self._tool, tool) > self._tolerance).any():
            self._tool = tool
            self.motion = np.zeros((2, 3))


class TwistGuard:
    """Bounds how far the twists can move an arm without its measured pose showing it.

    A pose that is frozen outright stops the engagement. One that only trembles may be an arm that
    takes poses and rests against something, so then only the twist is cut.
    """

    def __init__(self, tool: Pose, options: TeleopOptions) -> None:
        self._while_frozen = _BlindTravel(tool, _ROUNDING)
        self._while_still = _BlindTravel(tool, _NOISE)
        # A healthy robot may take as long as its timeout to show that it has begun to move.
        travel_in_timeout = options.speed_limits * options.robot_timeout
        self._limits = np.maximum(_BLIND_LEADS * options.lead_limits, travel_in_timeout)

    def checked(self, twist: np.ndarray, tool: Pose, seconds: float) -> np.ndarray:
        """Returns the (2, 3) twist to send for the next `seconds`, or raises `Unsafe`."""
        self._while_frozen.measure(tool)
        self._while_frozen.motion += twist * seconds
        if (size(self._while_frozen.motion) > self._limits).any():
            raise Unsafe("the tool pose is frozen, or the arm is not following its commands")

        self._while_still.measure(tool)
        is_allowed = size(self._while_still.motion + twist * seconds) <= self._limits
        twist = np.where(is_allowed[:, None], twist, 0.0)
        self._while_still.motion += twist * seconds
        return twist
