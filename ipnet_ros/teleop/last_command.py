"""Where a gripper or a robot hand starts from when the button is pressed again."""

import numpy as np


class LastCommand:
    """The last command sent to some joints, and how far from it they were measured to be.

    A joint that grips something stops short of its command, and that gap is the grip's force.
    Starting again from the measured position would let go, so a press continues from the command.
    """

    def __init__(self, tolerance: np.ndarray | float) -> None:
        """A joint whose gap has grown by more than `tolerance` was moved by something else."""
        self._tolerance = tolerance
        self._command: np.ndarray | None = None
        self._gap: np.ndarray | float = 0.0

    def remember(self, command: np.ndarray, measured: np.ndarray | None) -> None:
        self._command = command
        self._gap = 0.0 if measured is None else np.abs(measured - command)

    def resume(self, measured: np.ndarray | None, default: np.ndarray) -> np.ndarray:
        """Returns each joint's start: its last command, else its measurement, else the default."""
        if self._command is None:
            return default if measured is None else measured
        if measured is None:
            return self._command
        was_moved = np.abs(measured - self._command) > self._gap + self._tolerance
        return np.where(was_moved, measured, self._command)

    def equals(self, positions: np.ndarray) -> bool:
        return self._command is not None and np.array_equal(positions, self._command)
