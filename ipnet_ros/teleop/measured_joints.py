"""Picks the joints of a gripper or a robot hand out of the robot's joint reports."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ipnet_ros.teleop.inputs import JointsReport, check_age
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.status import Unsafe


class _Reading(NamedTuple):
    position: float
    age: float
    received_at: float


class MeasuredJoints:
    """The newest position of each named joint. They may come in separate reports, among others."""

    def __init__(self, names: Sequence[str], options: TeleopOptions) -> None:
        self._names = names
        self._options = options
        self._readings: dict[str, _Reading] = {}

    @property
    def were_ever_reported(self) -> bool:
        return bool(self._readings)

    def put(self, report: JointsReport, now: float) -> None:
        """Stores a report. One without names counts if it has one position for each joint."""
        names = report.names
        if not names and len(report.positions) == len(self._names):
            names = self._names
        # Positions that do not line up with the names could belong to any joint.
        is_aligned = len(report.positions) == len(names)
        for index, name in enumerate(names):
            if name in self._names:
                position = report.positions[index] if is_aligned else math.nan
                self._readings[name] = _Reading(position, report.age, now)

    def get(self, now: float) -> np.ndarray:
        """Returns the positions in order, or raises `Unsafe` if one is stale or invalid."""
        for name in self._names:
            reading = self._readings.get(name)
            if reading is None or abs(now - reading.received_at) > self._options.robot_timeout:
                raise Unsafe(f"the state of joint {name} is not arriving")
            check_age(f"the state of joint {name}", reading.age, self._options.max_age)
            if not math.isfinite(reading.position):
                raise Unsafe(f"the state of joint {name} has no valid position")
        return np.array([self._readings[name].position for name in self._names], float)
