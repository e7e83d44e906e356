"""Which joints each data set labels, and how they map to our 21.

A set that labels the same 21 is put in our order as it is read. NYU and ICVL keep their own.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ipnet_ros.hand.skeleton import FINGERS, JOINT_COUNT, JOINT_NAMES, WRIST

Chain = tuple[int, ...]


@dataclass(frozen=True)
class Skeleton:
    """A set's joints, as a tree."""

    names: tuple[str, ...]  # A joint that we have too bears our name for it.
    hub: int  # the root: the wrist, or the palm's centre
    fingers: tuple[Chain, ...]  # thumb first, each from base to tip
    loose: Chain  # further joints that hang from the hub
    scored: Chain  # the joints of the benchmark, in the order of its result files

    @property
    def graph(self) -> dict[str, Any]:
        """The tree, as IPNet's config takes it."""
        return {"hub": self.hub, "fingers": self.fingers, "loose": self.loose}

    @property
    def chains(self) -> list[Chain]:
        """The paths from the hub to each leaf."""
        branches = [*self.fingers, *((joint,) for joint in self.loose)]
        return [(self.hub, *branch) for branch in branches]

    @cached_property
    def shared(self) -> tuple[list[int], list[int]]:
        """The joints that have a counterpart among our 21: their indices here, and there."""
        own = [joint for joint, name in enumerate(self.names) if name in JOINT_NAMES]
        return own, [JOINT_NAMES.index(self.names[joint]) for joint in own]

    def from_ours(self, joints: np.ndarray) -> np.ndarray:
        """Maps our joints (21, 3) to the set's (J, 3), with NaN where we have no such joint."""
        own, ours = self.shared
        mapped = np.full((len(self.names), 3), np.nan)
        mapped[own] = joints[ours]
        return mapped

    def to_ours(self, joints: np.ndarray) -> np.ndarray:
        """Maps the set's joints (J, 3) to ours (21, 3).

        Those that the set lacks are guessed from their neighbours, well enough to start a fit.
        """
        own, ours = self.shared
        mapped = np.full((JOINT_COUNT, 3), np.nan)
        mapped[ours] = joints[own]
        if WRIST not in ours and self.loose:
            mapped[WRIST] = joints[list(self.loose)].mean(axis=0)
        elif WRIST not in ours:
            middle_knuckle = joints[self.fingers[FINGERS.index("middle")][0]]
            mapped[WRIST] = 2 * joints[self.hub] - middle_knuckle
        for chain in OURS.chains:
            for before, joint, after in zip(chain, chain[1:], chain[2:], strict=False):
                if joint not in ours:
                    mapped[joint] = (mapped[before] + mapped[after]) / 2
        return mapped


def _chains(starts: Chain, length: int, step: int = 1) -> tuple[Chain, ...]:
    return tuple(tuple(range(start, start + step * length, step)) for start in starts)


OURS = Skeleton(JOINT_NAMES, WRIST, _chains((1, 5, 9, 13, 17), 4), (), tuple(range(JOINT_COUNT)))

# Of NYU's 36 points, the 23 that IPNet trains on: from the little finger's tip to the thumb's base,
# which is our order reversed, then the palm and the two sides of the wrist.
NYU_POINTS = [0, 1, 3, 5, 6, 7, 9, 11, 12, 13, 15, 17, 18, 19, 21, 23, 24, 25, 27, 28, 32, 30, 31]
NYU = Skeleton(
    (*JOINT_NAMES[:0:-1], "palm", "wrist_side_1", "wrist_side_2"),
    hub=20,
    fingers=_chains((19, 15, 11, 7, 3), 4, step=-1),
    loose=(21, 22),
    scored=tuple(map(NYU_POINTS.index, (0, 3, 6, 9, 12, 15, 18, 21, 24, 25, 27, 30, 31, 32))),
)

ICVL = Skeleton(
    (
        *("palm", "thumb_mcp", "thumb_ip", "thumb_tip"),
        *(f"{finger}_{joint}" for finger in FINGERS[1:] for joint in ("mcp", "pip", "tip")),
    ),
    hub=0,
    fingers=_chains((1, 4, 7, 10, 13), 3),
    loose=(),
    scored=tuple(range(16)),
)
