"""A robot hand's joints in its driver's terms: order, names, signs, offsets and limits."""

import numpy as np

from ipnet_ros.errors import OptionError
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.retargeting import Retargeter

# The share of a joint's range by which a measured position may be off.
_TOLERANCE = 0.1


class JointMap:
    """Converts between the URDF's joints and the driver's. Its arrays are in the driver's terms."""

    def __init__(self, urdf: Retargeter, options: TeleopOptions) -> None:
        urdf_names = options.joint_names or urdf.driven_joint_names
        unknown = [name for name in urdf_names if name not in urdf.joint_names]
        if unknown:
            raise OptionError(
                f"the URDF has no joint {', '.join(unknown)}; it has {', '.join(urdf.joint_names)}"
            )
        self.names = list(options.driver_joint_names or urdf_names)
        self.urdf_indices = [urdf.joint_names.index(name) for name in urdf_names]
        self._signs = np.array(options.joint_signs or 1.0)
        self._offsets = np.array(options.joint_offsets or 0.0)

        # A negative sign swaps a joint's two limits.
        both_limits = [self.to_driver(urdf.lower), self.to_driver(urdf.upper)]
        self._urdf_lower, self._urdf_upper = np.sort(both_limits, axis=0)
        self.tolerance = _TOLERANCE * (self._urdf_upper - self._urdf_lower)
        self.lower = np.maximum(self._urdf_lower, options.joint_lower or -np.inf)
        self.upper = np.minimum(self._urdf_upper, options.joint_upper or np.inf)
        self.max_speeds = np.minimum(urdf.max_speeds[self.urdf_indices], options.max_joint_speed)
        if names := self._names_where(self.lower > self.upper):
            raise OptionError(
                f"joint_lower and joint_upper leave {names} no room within the URDF's limits"
            )

    def to_driver(self, urdf_positions: np.ndarray) -> np.ndarray:
        """Picks the driver's joints out of all the URDF's, and converts them."""
        return self._signs * urdf_positions[self.urdf_indices] + self._offsets

    def to_urdf(self, positions: np.ndarray) -> np.ndarray:
        """Returns the positions of the URDF's joints `urdf_indices`."""
        return (positions - self._offsets) * self._signs

    def describe_out_of_range(self, positions: np.ndarray) -> str:
        """Names the joints that lie well outside the URDF's limits. Empty if there are none."""
        is_below = positions < self._urdf_lower - self.tolerance
        is_above = positions > self._urdf_upper + self.tolerance
        names = self._names_where(is_below | is_above)
        return names and f"{names} outside the URDF's limits; check joint_signs and joint_offsets"

    def _names_where(self, mask: np.ndarray) -> str:
        return ", ".join(name for name, chosen in zip(self.names, mask, strict=True) if chosen)
