"""What an estimator is asked, and what it answers. Lengths are in metres, in the camera's frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.hand.skeleton import Side, centre_of, wrist_to_knuckle
from ipnet_ros.log_odds import probability
from ipnet_ros.runtime import Network

IMPOSSIBLE = -30.0  # as log odds
_LEAST_TOUCHING = -1.0  # log odds; over nine in ten touching hands pass


class Proposal(NamedTuple):
    """Where to look for a hand."""

    centre: np.ndarray  # (3,) the mean of its joints
    up: np.ndarray  # (3,) from its wrist to its middle knuckle
    side: Side


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """One reading of something as a hand of one side."""

    joints: np.ndarray  # (21, 3)
    errors: np.ndarray  # (21,) each joint's expected distance from the truth
    side: Side
    presence: float  # log odds that it is a hand
    side_log_odds: float  # that `side` is its side
    crop: Crop  # what the network saw
    holding_log_odds: float = IMPOSSIBLE  # that it grips something
    touching_log_odds: float = 0.0  # that a second hand touches it; 0 if the network cannot tell
    object_poses: tuple[np.ndarray, ...] = ()  # rough poses of the named object, likeliest first

    @cached_property
    def centre(self) -> np.ndarray:
        return centre_of(self.joints)

    @cached_property
    def error(self) -> float:
        """The mean expected error of the joints."""
        return sum(self.errors.tolist()) / len(self.errors)

    @property
    def log_odds(self) -> float:
        """That it is a hand, and of its side."""
        return min(self.presence, self.side_log_odds)

    @property
    def may_touch_a_hand(self) -> bool:
        """Whether a second hand may touch this one. True for a network without that output."""
        return self.touching_log_odds > _LEAST_TOUCHING

    @property
    def quality(self) -> float:
        """Ranks readings of one hand: higher is likelier and more exact."""
        return probability(self.presence) * probability(self.side_log_odds) / self.error

    def as_proposal(self) -> Proposal:
        """Where to look for this hand again."""
        return Proposal(self.centre, wrist_to_knuckle(self.joints), self.side)


class RunBudget:
    """Counts down the crops that the pose networks may still read in this frame."""

    def __init__(self, runs: int) -> None:
        self.remaining = runs

    def take(self, wanted: int) -> int:
        """Spends up to `wanted` runs, and returns how many were granted."""
        granted = min(wanted, self.remaining)
        self.remaining -= granted
        return granted


class Estimator(Protocol):
    """Turns proposals into hypotheses with one pose network or two."""

    network: Network
    second_network: Network | None

    def estimate(
        self, frame: DepthFrame, proposals: list[Proposal], budget: RunBudget
    ) -> list[Hypothesis]:
        """Every hand that it reads at or beside the proposals, all finite and in no order.

        One hand may appear several times. Earlier proposals are served first.
        """
