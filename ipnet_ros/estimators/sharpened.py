"""One estimator tells the hands apart, and another reads each from a crop of its own."""

from dataclasses import replace

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.ipnet import IPNetEstimator
from ipnet_ros.estimators.keypoint_transformer import KeypointEstimator
from ipnet_ros.estimators.observation import Observation, Region, as_partners


class Sharpened:
    """IPNet misses a hand that touches another, but shown where it is, it reads the joints better."""

    def __init__(self, finder: KeypointEstimator, reader: IPNetEstimator) -> None:
        self.network, self.second_network = finder.network, reader.network
        self._finder, self._reader = finder, reader

    def estimate(self, frame: DepthFrame, regions: list[Region]) -> list[Observation]:
        found = self._finder.estimate(frame, regions)
        # A partner is often among the answers too, with the very same joints.
        hands = {id(hand.joints): hand for seen in found for hand in (seen.partner, seen) if hand and hand.presence > 0}
        readings = dict(zip(hands, self._reader.estimate(frame, [h.region for h in hands.values()]), strict=True))

        def sharpened(hand: Observation, other: Observation | None) -> Observation:
            read = readings.get(id(hand.joints))
            if read is None or read.side != hand.side or read.presence < 0 or read.error >= hand.error:
                return hand
            if other is not None and read.gap_to(other) < read.gap_to(hand):
                return hand
            return replace(hand, joints=read.joints, errors=read.errors)

        return [
            as_partners(sharpened(seen, seen.partner), sharpened(seen.partner, seen))[0]
            if seen.partner
            else sharpened(seen, None)
            for seen in found
        ]
