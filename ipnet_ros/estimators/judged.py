"""IPNet weights that were trained on a data set, with the second opinion that they need."""

from dataclasses import replace

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.hypothesis import Hypothesis, Proposal
from ipnet_ros.estimators.ipnet import IPNetEstimator
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.runtime import Network

_OUR_JOINTS = {"hub": 0, "fingers": np.arange(1, JOINT_COUNT).reshape(5, 4).tolist(), "loose": []}


class JudgedEstimator(IPNetEstimator):
    """For a network that has seen nothing but hands of a known side, and would take a mug for one.

    It gives the joints. The judge reads the same crops, and gives the log odds.
    """

    def __init__(self, network: Network, judge: IPNetEstimator) -> None:
        super().__init__(network)
        self._judge = judge

    def read(self, frame: DepthFrame, proposals: list[Proposal]) -> list[Hypothesis | None]:
        pairs = zip(super().read(frame, proposals), self._judge.read(frame, proposals), strict=True)
        return [_judged(own, verdict) if own and verdict else None for own, verdict in pairs]


def _judged(own: Hypothesis, verdict: Hypothesis) -> Hypothesis:
    # Far from its training data a network is confidently wrong. But if two readings are far apart,
    # they cannot both be near the truth.
    gaps = np.linalg.norm(own.joints - verdict.joints, axis=1)
    errors = np.maximum(own.errors, gaps - verdict.errors)
    return replace(verdict, joints=own.joints, errors=errors, crop=own.crop)


def joint_count(network: Network) -> int:
    joints = network.config["joints"]
    return 1 + len(joints["loose"]) + sum(map(len, joints["fingers"]))


def has_our_joints(network: Network) -> bool:
    """Whether an IPNet gives the 21 joints in MediaPipe's order."""
    return network.config["joints"] == _OUR_JOINTS
