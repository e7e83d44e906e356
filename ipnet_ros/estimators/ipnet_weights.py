"""Which IPNet weights may track, and the second opinion that those trained on a data set need."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.errors import WeightsError
from ipnet_ros.estimators.ipnet import IPNetEstimator
from ipnet_ros.estimators.observation import NO_HAND, Observation, Region
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.runtime import Network, load_network

_OUR_JOINTS = {"hub": 0, "fingers": np.arange(1, JOINT_COUNT).reshape(5, 4).tolist(), "loose": []}


class JudgedEstimator(IPNetEstimator):
    """For a network that has seen nothing but hands of a known side, and would take a mug for one.

    It gives the joints. The judge says whether there is a hand, and which, and bounds the expected errors from below.
    """

    def __init__(self, network: Network, judge: IPNetEstimator) -> None:
        super().__init__(network)
        self._judge = judge

    def estimate(self, frame: DepthFrame, regions: list[Region]) -> list[Observation]:
        return list(
            map(_judged, super().estimate(frame, regions), self._judge.estimate(frame, regions))
        )


def _judged(own: Observation, verdict: Observation) -> Observation:
    if own.presence == NO_HAND:
        return own
    # Far from its training data a network is confidently wrong; but two readings cannot both be near a distant truth.
    errors = np.maximum(
        own.errors, np.linalg.norm(own.joints - verdict.joints, axis=1) - verdict.errors
    )
    return replace(
        own, errors=errors, presence=verdict.presence, side_evidence=verdict.side_evidence
    )


def joint_count(network: Network) -> int:
    joints = network.config["joints"]
    return 1 + len(joints["loose"]) + sum(map(len, joints["fingers"]))


def has_our_joints(network: Network) -> bool:
    return network.config["joints"] == _OUR_JOINTS


def ipnet_estimator(path: Path, device: str, judge: Path) -> IPNetEstimator:
    network = load_network(path, device, "ipnet")
    if not has_our_joints(network):
        count = joint_count(network)
        found = f"{count} joints" if count != JOINT_COUNT else "joints in another order"
        raise WeightsError(
            f"{path} gives {found}, and tracking needs {JOINT_COUNT} in MediaPipe's order, as from the simulator, "
            "DexYCB, HO-3D or MSRA15; `ipnet evaluate --dataset` can still score it"
        )
    if network.config.get("verdicts", True):
        return IPNetEstimator(network)
    return JudgedEstimator(network, IPNetEstimator(load_network(judge, device, "ipnet")))
