"""Step 5, decide: the log odds that a track is a hand, of its side, and that it holds something.

Frames of one scene are far from independent. A plain sum would make any lasting hint a certainty,
so each of these is bounded by how strong the evidence of single frames is.
"""

import math

from ipnet_ros.estimators.hypothesis import Hypothesis
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.log_odds import probability
from ipnet_ros.tracking.config import CONFIG
from ipnet_ros.tracking.measurement import Measurement

# The networks' log odds are not to be believed beyond these.
_STRONGEST = 6.0
_STRONGEST_PRESENCE = 16.0
_HOLDING_HYSTERESIS = 1.5
# The most that an unsure side is believed. Read as the wrong side, every joint is far off, and the
# networks' odds are too bold on sensors that they have not learnt from.
_UNSURE_SIDE = 0.75


class Evidence:
    """All that a track has learnt of what its hand is. `existence` and `right` are log odds."""

    def __init__(self, measurement: Measurement) -> None:
        self.existence = 0.0
        self.right = 0.0
        self.side_is_sure = False
        self.holding = False
        self._holding = 0.0
        self._detector_logit = measurement.detector_logit()

    @property
    def side(self) -> Side:
        return "right" if self.right > 0 else "left"

    @property
    def probability(self) -> float:
        """That it is a hand, and of its side. It settles at what single frames say."""
        per_frame = 1 - CONFIG.forgetting_factor
        is_a_hand = probability(per_frame * self.existence)
        is_its_side = probability(per_frame * abs(self.right))
        return is_a_hand * (is_its_side if self.side_is_sure else min(is_its_side, _UNSURE_SIDE))

    def add_side(self, measurement: Measurement) -> None:
        """Takes in a vote on the side.

        Equal votes add up to no more than a forgetting sum of them would. Unlike in such a sum, a
        weak vote takes nothing from the strong ones before it.
        """
        vote = _clipped(measurement.right_log_odds, _STRONGEST)
        # The thumb tells the sides apart, and may be what lies outside the image.
        if measurement.share_in_view < 1:
            vote = _clipped(vote, CONFIG.side_threshold / 4)
        before = self.right
        if vote * before > 0:
            bound = max(abs(vote) / (1 - CONFIG.forgetting_factor), abs(before))
            self.right = _clipped(before + vote, bound)
        else:
            # A side that is sure takes twice as long to turn.
            self.right = before + (vote / 2 if self.side_is_sure else vote)
        has_turned = self.right * before < 0
        has_passed = abs(self.right) >= CONFIG.side_threshold
        self.side_is_sure = has_passed or (self.side_is_sure and not has_turned)

    def add_reading(self, measurement: Measurement, reading: Hypothesis) -> None:
        """Takes in a reading, with the detector's last opinion: only that network sees the arm."""
        if math.isclose(measurement.camera.searched_at, measurement.time):
            self._detector_logit = (self._detector_logit + measurement.detector_logit()) / 2
        frame = (
            CONFIG.presence_weight * min(reading.presence, _STRONGEST_PRESENCE)
            + CONFIG.detector_weight * self._detector_logit
            + CONFIG.error_weight * math.log(reading.error / CONFIG.half_confidence_error)
            + CONFIG.existence_bias
        )
        self.existence = CONFIG.forgetting_factor * self.existence + frame

        holding = _clipped(reading.holding_log_odds, _STRONGEST)
        self._holding = CONFIG.forgetting_factor * self._holding + holding
        if abs(self._holding) > _HOLDING_HYSTERESIS:
            self.holding = self._holding > 0


def _clipped(value: float, bound: float) -> float:
    return min(max(value, -bound), bound)
