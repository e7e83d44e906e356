"""One estimator tells the hands apart, and another reads each from a crop of its own."""

from dataclasses import replace

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.ipnet import IPNetEstimator
from ipnet_ros.estimators.keypoint_transformer import KeypointEstimator
from ipnet_ros.estimators.observation import Observation, Region

_LEAST_PARTNER_LOG_ODDS = 0.0


class RefinedEstimator:
    """IPNet misses a hand that touches another, but shown where it is, it reads the joints better."""

    def __init__(self, finder: KeypointEstimator, reader: IPNetEstimator) -> None:
        self.network, self.second_network = finder.network, reader.network
        self._finder, self._reader = finder, reader

    def estimate(self, frame: DepthFrame, regions: list[Region]) -> list[Observation]:
        found = self._finder.estimate(frame, regions)
        # A partner is often among the answers too.
        hands = {
            _key(hand): hand
            for seen in found
            for hand in (seen.partner, seen)
            if hand and hand.presence > 0
        }
        readings = dict(
            zip(
                hands, self._reader.estimate(frame, [h.region for h in hands.values()]), strict=True
            )
        )
        return [_sharpened(seen, readings) for seen in found]


def _key(hand: Observation) -> bytes:
    return hand.side.encode() + hand.joints.tobytes()


def _sharpened(seen: Observation, readings: dict[bytes, Observation]) -> Observation:
    """A partner, which may start a track, stays only if both networks see it."""
    partner = seen.partner
    if partner is None:
        return _better(seen, readings.get(_key(seen)), None)
    second = readings[_key(partner)]
    is_confirmed = second.log_odds > _LEAST_PARTNER_LOG_ODDS
    own = _better(seen, readings.get(_key(seen)), partner)
    return replace(own, partner=_better(partner, second, seen) if is_confirmed else None)


def _better(hand: Observation, read: Observation | None, other: Observation | None) -> Observation:
    """IPNet's joints, unless it is less sure of them or has read the other hand."""
    if read is None or read.presence < 0 or read.error >= hand.error:
        return hand
    if other is not None and read.gap_to(other) < read.gap_to(hand):
        return hand
    return replace(hand, joints=read.joints, errors=read.errors)
