"""Whether the robot is following the hand, and if not, why."""

from typing import Literal, NamedTuple

from ipnet_ros.errors import Error


class Status(NamedTuple):
    """A pause ends by itself. A stop ends only with a fresh press of the button."""

    state: Literal["stopped", "paused", "engaged"]
    reason: str

    def __str__(self) -> str:
        return f"{self.state}: {self.reason}"


class Unsafe(Error):
    """A reason to stop or to ignore a press. `Teleoperator` catches it and makes it the status."""
