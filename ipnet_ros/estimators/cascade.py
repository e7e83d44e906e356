"""The default estimator: IPNet, which hands over to the Keypoint Transformer where two hands are too close for it."""

from dataclasses import replace

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.ipnet import IPNetEstimator
from ipnet_ros.estimators.keypoint_transformer import KeypointEstimator, close_pairs
from ipnet_ros.estimators.observation import Observation, Region, as_partners
from ipnet_ros.estimators.reading import looked_at_again
from ipnet_ros.estimators.refined import RefinedEstimator

_CLOSE_M = 0.13  # between centres
_SURE_LOG_ODDS, _WELL_READ_M = 2.0, 0.015
# Two readings whose joints are on average nearer than this may be of one hand.
_DISTINCT_M = 0.035


class CascadeEstimator:
    def __init__(self, apart: IPNetEstimator, together: KeypointEstimator) -> None:
        self.network, self.second_network = apart.network, together.network
        self._apart, self._together = apart, RefinedEstimator(together, apart)

    def estimate(self, frame: DepthFrame, regions: list[Region]) -> list[Observation]:
        answers = self._apart.estimate(frame, regions)
        for group in close_pairs(regions, _CLOSE_M, with_singles=True):
            own, asked = [answers[i] for i in group], [regions[i] for i in group]
            if len(group) == 2:
                own = self._pair(frame, asked, own)
            elif asked[0].may_be_two:
                own = self._as_two(frame, asked) or own
            for i, answer in zip(group, own, strict=True):
                answers[i] = answer
        return answers

    def _pair(
        self, frame: DepthFrame, regions: list[Region], own: list[Observation]
    ) -> list[Observation]:
        """IPNet's `own` readings stand while they are good: handing over on every frame is no more accurate."""
        own = [replace(seen, is_settled=True) for seen in looked_at_again(self._apart, frame, own)]
        are_two = all(seen.log_odds > 0 for seen in own) and own[0].gap_to(own[1]) > _DISTINCT_M
        if are_two:
            own = as_partners(*own)
        if are_two and all(
            seen.log_odds > _SURE_LOG_ODDS and seen.error < _WELL_READ_M for seen in own
        ):
            return own
        return self._as_two(frame, regions) or own

    def _as_two(self, frame: DepthFrame, regions: list[Region]) -> list[Observation] | None:
        seen = self._together.estimate(frame, regions)
        return seen if all(hand.partner and hand.presence > 0 for hand in seen) else None
