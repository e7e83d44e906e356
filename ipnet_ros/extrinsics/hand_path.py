"""Where a hand's joints were over a recording, which is all that calibration reads of it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ipnet_ros.errors import InputError
from ipnet_ros.hand.skeleton import JOINT_COUNT, SIDES, Side
from ipnet_ros.tracking.hand import Hand

# Motion must leave its best straight line by this much, as a root mean square. Otherwise a few
# millimetres of the tracker's error become many degrees about that line.
LEAST_SPREAD_M = 0.025
_LEAST_CONFIDENCE = 0.5
_LONGEST_GAP_S = 0.15  # A hand is not interpolated across more.


class CalibrationError(InputError):
    """A recording that does not determine the answer."""


class HandPath(NamedTuple):
    stamps: np.ndarray  # (n,) seconds, rising
    joints: np.ndarray  # (n, 21, 3)
    errors: np.ndarray  # (n, 21) as the tracker expects them

    def at(self, stamps: np.ndarray) -> tuple[np.ndarray, "HandPath"]:
        """Which of `stamps` lie between two close samples, and the path interpolated at those."""
        after = np.searchsorted(self.stamps, stamps, side="right")
        gaps = np.diff(self.stamps, prepend=-np.inf, append=np.inf)[after]
        is_covered = gaps <= _LONGEST_GAP_S
        after, stamps = after[is_covered], stamps[is_covered]
        share = ((self.stamps[after] - stamps) / gaps[is_covered])[:, None]
        joints = self.joints[after] + share[..., None] * (
            self.joints[after - 1] - self.joints[after]
        )
        errors = self.errors[after] + share * (self.errors[after - 1] - self.errors[after])
        return is_covered, HandPath(stamps, joints, errors)

    def select(self, rows: np.ndarray) -> "HandPath":
        return HandPath(self.stamps[rows], self.joints[rows], self.errors[rows])


HandPaths = dict[Side, HandPath]


def hand_paths(tracked: Iterable[tuple[float, Sequence[Hand]]]) -> HandPaths:
    """Each side's path through (stamp, hands) pairs, where its one hand is clearly seen."""
    samples: dict[Side, list[tuple[float, np.ndarray, np.ndarray]]] = {side: [] for side in SIDES}
    newest = -np.inf
    for stamp, hands in tracked:
        if stamp <= newest:
            raise CalibrationError(f"the stamps must rise, but {stamp:.3f} follows {newest:.3f}")
        newest = stamp
        for side, own in samples.items():
            match [hand for hand in hands if hand.side == side]:
                case [hand] if hand.side_is_sure and hand.confidence >= _LEAST_CONFIDENCE:
                    own.append((stamp, hand.joints, hand.joint_errors))
    return {
        side: HandPath(
            np.array([stamp for stamp, _, _ in own]),
            np.array([joints for _, joints, _ in own]).reshape(-1, JOINT_COUNT, 3),
            np.array([errors for _, _, errors in own]).reshape(-1, JOINT_COUNT),
        )
        for side, own in samples.items()
    }


def spread_of(points: np.ndarray) -> float:
    """The root mean square distance of `points` (n, 3) from the line that fits them best."""
    lesser_variances = np.linalg.eigvalsh(np.cov(points.T, bias=True))[:2]
    return float(np.sqrt(max(lesser_variances.sum(), 0)))
