"""A robot hand's commands in its driver's terms: order, sign, offset, limits and speed."""

from collections.abc import Sequence

import numpy as np

from ipnet_ros.errors import OptionError
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.retargeting import Retargeter
from ipnet_ros.teleop.signals import Unsafe

# A joint that starts farther outside the URDF's limits than this share of its range has a wrong sign or offset.
_START_TOLERANCE = 0.1


class Fingers:
    def __init__(self, options: TeleopOptions) -> None:
        self._retargeter = robot = Retargeter(options.retarget, options.urdf_dir)
        urdf_names = options.joint_names or robot.driven_joint_names
        if unknown := [name for name in urdf_names if name not in robot.joint_names]:
            raise OptionError(
                f"the URDF has no joint {', '.join(unknown)}; it has {', '.join(robot.joint_names)}"
            )
        self.names = list(options.driver_joint_names or urdf_names)
        self._indices = [robot.joint_names.index(name) for name in urdf_names]
        self._signs = np.array(options.joint_signs or 1.0)
        self._offsets = np.array(options.joint_offsets or 0.0)
        self._urdf_limits = np.sort(
            [self._to_driver(robot.lower), self._to_driver(robot.upper)], axis=0
        )
        self._lower = np.maximum(self._urdf_limits[0], options.joint_lower or -np.inf)
        self._upper = np.minimum(self._urdf_limits[1], options.joint_upper or np.inf)
        self._speeds = np.minimum(robot.max_speeds[self._indices], options.max_joint_speed)
        if names := self._names_where(self._lower > self._upper):
            raise OptionError(
                f"joint_lower and joint_upper leave {names} no room within the URDF's limits"
            )
        self._has_home = bool(options.joint_home)
        self._command = np.array(options.joint_home)
        if self._has_home and (names := self._out_of_reach(self._command)):
            raise OptionError(
                f"joint_home puts {names} outside the URDF's limits; check joint_signs and joint_offsets"
            )

    def pick(self, names: Sequence[str], positions: Sequence[float]) -> np.ndarray | None:
        """These joints out of a driver's report, or None if it is about others. One without names is taken in order."""
        if not names and len(positions) == len(self.names):
            return np.array(positions)
        reported = dict(zip(names, positions, strict=False))
        return (
            np.array([reported[name] for name in self.names])
            if reported.keys() >= set(self.names)
            else None
        )

    def start(self, measured: np.ndarray | None) -> None:
        """Without a measurement, the first engagement starts at home and later ones at the last command."""
        if measured is not None:
            if names := self._out_of_reach(measured):
                raise Unsafe(
                    f"the robot has {names} outside the URDF's limits; check joint_signs and joint_offsets"
                )
            self._command = measured
        elif not self._has_home:
            raise Unsafe("the robot hand's joints are not arriving, and joint_home is not set")
        self._retargeter.start_from(self._indices, (self._command - self._offsets) * self._signs)

    def follow(self, keypoints: np.ndarray, seconds: float) -> np.ndarray:
        if seconds > 0:
            goal = np.clip(self._to_driver(self._retargeter(keypoints)), self._lower, self._upper)
            if not np.isfinite(goal).all():
                raise Unsafe("retargeting gave no finite answer")
            step = self._speeds * seconds
            self._command = np.clip(goal, self._command - step, self._command + step)
        return self._command

    def _to_driver(self, urdf_positions: np.ndarray) -> np.ndarray:
        return self._signs * urdf_positions[self._indices] + self._offsets

    def _out_of_reach(self, positions: np.ndarray) -> str:
        low, high = self._urdf_limits
        margin = _START_TOLERANCE * (high - low)
        return self._names_where(~((low - margin <= positions) & (positions <= high + margin)))

    def _names_where(self, mask: np.ndarray) -> str:
        return ", ".join(name for name, chosen in zip(self.names, mask, strict=True) if chosen)
