"""The default estimator: IPNet, and then the Keypoint Transformer where two hands may touch."""

import math

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.hypothesis import Estimator, Hypothesis, Proposal, RunBudget
from ipnet_ros.estimators.keypoint_transformer import close_pairs
from ipnet_ros.hand.skeleton import TOUCHING_M, are_one_hand
from ipnet_ros.runtime import Network

# Mean expected joint errors.
_WELL_READ_M = 0.015
_UNREADABLE_M = 0.035


class CascadeEstimator:
    """Asks a slower estimator wherever the fast one does not settle a left and a right proposal.

    A new hand is proposed as both sides, so it too gets that look, if it seems to touch another.
    """

    def __init__(self, fast: Estimator, slow: Estimator) -> None:
        self.network = fast.network
        self.second_network: Network | None = slow.network
        self._fast = fast
        self._slow = slow

    def estimate(
        self, frame: DepthFrame, proposals: list[Proposal], budget: RunBudget
    ) -> list[Hypothesis]:
        hypotheses = self._fast.estimate(frame, proposals, budget)
        for pair in close_pairs(proposals, TOUCHING_M):
            nearby = [each for each in hypotheses if _may_be_a_hand(each) and _is_near(each, pair)]
            may_be_two = any(each.may_touch_a_hand for each in nearby)
            if may_be_two and not _are_two_clear_hands(nearby):
                hypotheses = hypotheses + self._slow.estimate(frame, list(pair), budget)
        return hypotheses


def _may_be_a_hand(hypothesis: Hypothesis) -> bool:
    return hypothesis.presence > 0 and hypothesis.error < _UNREADABLE_M


def _is_near(hypothesis: Hypothesis, pair: tuple[Proposal, Proposal]) -> bool:
    return any(math.dist(hypothesis.centre, each.centre) < TOUCHING_M / 2 for each in pair)


def _are_two_clear_hands(hypotheses: list[Hypothesis]) -> bool:
    clear = [each for each in hypotheses if each.log_odds > 0 and each.error < _WELL_READ_M]
    lefts = [each.joints for each in clear if each.side == "left"]
    rights = [each.joints for each in clear if each.side == "right"]
    return any(not are_one_hand(left, right) for left in lefts for right in rights)
