"""The Keypoint Transformer finds the hands, and IPNet then reads each from a crop of its own."""

from dataclasses import replace

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.hypothesis import Estimator, Hypothesis, Proposal, RunBudget
from ipnet_ros.estimators.ipnet import IPNetEstimator
from ipnet_ros.hand.skeleton import are_one_hand, mean_joint_distance
from ipnet_ros.runtime import Network


class RefinedEstimator:
    """IPNet misses a hand that touches another, but reads it better when shown where it is."""

    def __init__(self, finder: Estimator, reader: IPNetEstimator) -> None:
        self.network = finder.network
        self.second_network: Network | None = reader.network
        self._finder = finder
        self._reader = reader

    def estimate(
        self, frame: DepthFrame, proposals: list[Proposal], budget: RunBudget
    ) -> list[Hypothesis]:
        """Reports a hand only once IPNet has read it too, as the finder sometimes imagines one."""
        found = [
            each for each in self._finder.estimate(frame, proposals, budget) if each.presence > 0
        ]
        found.sort(key=lambda each: each.quality, reverse=True)
        hands: list[Hypothesis] = []
        for hypothesis in found:
            if not any(_repeats(hypothesis, better) for better in hands):
                hands.append(hypothesis)
        hands = hands[: budget.take(len(hands))]
        readings = self._reader.read(frame, [hand.as_proposal() for hand in hands])
        return [
            _combined(hand, reading, hands)
            for hand, reading in zip(hands, readings, strict=True)
            if reading
        ]


def _repeats(first: Hypothesis, second: Hypothesis) -> bool:
    return first.side == second.side and are_one_hand(first.joints, second.joints)


def _combined(hand: Hypothesis, reading: Hypothesis, hands: list[Hypothesis]) -> Hypothesis:
    """Both networks' log odds, with the joints of the one that expects the smaller error."""
    combined = replace(
        hand,
        presence=(hand.presence + reading.presence) / 2,
        side_log_odds=(hand.side_log_odds + reading.side_log_odds) / 2,
        holding_log_odds=reading.holding_log_odds,
    )
    nearest = min(hands, key=lambda each: mean_joint_distance(each.joints, reading.joints))
    has_read_the_same_hand = nearest is hand and reading.presence > 0
    if has_read_the_same_hand and reading.error < hand.error:
        return replace(combined, joints=reading.joints, errors=reading.errors)
    return combined
