"""What an estimator is asked, and what it answers. Everything is in the camera frame, in metres."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.hand.skeleton import JOINT_COUNT, Side, wrist_to_knuckle
from ipnet_ros.log_odds import probability

# The mean expected joint error at which a pose is trusted by half.
_DOUBTFUL_ERROR_M = 0.025
NO_HAND = -30.0
# A product with this takes a third of the time of `mean`.
_EVEN_SHARES = np.full(JOINT_COUNT, 1 / JOINT_COUNT)


class Region(NamedTuple):
    """Where a hand is expected: its centre, its direction from wrist to middle knuckle, and its side."""

    centre: np.ndarray
    up: np.ndarray
    side: Side
    may_be_two: bool = False  # worth a slower look for a second hand that touches it


@dataclass(frozen=True, eq=False)
class Observation:
    joints: np.ndarray  # (21, 3)
    errors: np.ndarray  # (21,) expected distance from the truth
    presence: float  # log odds that this is a hand
    side: Side  # what the joints were read as
    side_evidence: float  # log odds that this is indeed its side
    crop: Crop
    is_settled: bool = False  # the estimator has already looked again, if its crop was off
    partner: "Observation | None" = None  # a hand of the other side that was seen right beside it
    object_poses: tuple[
        np.ndarray, ...
    ] = ()  # rough 4x4 poses of the object asked for, the likeliest first

    @cached_property
    def region(self) -> Region:
        return Region(_EVEN_SHARES @ self.joints, wrist_to_knuckle(self.joints), self.side)

    @cached_property
    def error(self) -> float:
        return float(_EVEN_SHARES @ self.errors)

    @cached_property
    def confidence(self) -> float:
        return probability(self.presence) / (1 + (self.error / _DOUBTFUL_ERROR_M) ** 4)

    @property
    def log_odds(self) -> float:
        """Of being a hand of its side."""
        return min(self.presence, self.side_evidence)

    def gap_to(self, other: "Observation") -> float:
        return float(np.linalg.norm(self.joints - other.joints, axis=1).mean())

    def is_beside(self, other: "Observation") -> bool:
        """Whether `other` is the partner and not this hand again, though clasped hands share a centre."""
        return self.partner is not None and self.partner.gap_to(other) < self.gap_to(other)


def as_partners(first: Observation, second: Observation) -> list[Observation]:
    return [replace(first, partner=second), replace(second, partner=first)]


class Estimator(Protocol):
    def estimate(self, frame: DepthFrame, regions: list[Region]) -> list[Observation]:
        """One observation for each region, always finite; a presence of NO_HAND where there is nothing to say."""
