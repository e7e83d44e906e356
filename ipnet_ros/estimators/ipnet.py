"""IPNet as an estimator: one crop for each proposal, all in one batch."""

import math

import cv2
import numpy as np

from ipnet_ros.camera.crop import CUBE_HALF_M, Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.hypothesis import IMPOSSIBLE, Hypothesis, Proposal, RunBudget
from ipnet_ros.runtime import Network

# Most training crops are mirrored as they should be, which biases `is_right` by these log odds.
_SIDE_PRIOR = 2.0
# A crop with less of itself filled than this holds nothing that could be read as a hand.
_LEAST_FOREGROUND = 0.01
# In cube space. Badly trained weights can expect no error at all, and the filter divides by it.
_LEAST_ERROR = 0.001
_MASK_CHANNEL = 3
# More would make a slow frame. A track's next crop is centred on its hand in any case.
_MOST_SECOND_LOOKS = 2


def crop_format(network: Network) -> tuple[int, float]:
    """The pixels across a network's crops, and half the side of their cube in metres."""
    return network.config["crop_size"], network.config.get("cube_mm", 2000 * CUBE_HALF_M) / 2000


class IPNetEstimator:
    second_network: Network | None = None

    def __init__(self, network: Network) -> None:
        self.network = network
        self._size, self._half_m = crop_format(network)

    def estimate(
        self, frame: DepthFrame, proposals: list[Proposal], budget: RunBudget
    ) -> list[Hypothesis]:
        """Reads each proposal, and reads it once more if the hand proves to be off its crop."""
        readings = self.read(frame, proposals[: budget.take(len(proposals))])
        hypotheses = [reading for reading in readings if reading]
        misframed = [each for each in hypotheses if needs_another_look(each)]
        misframed.sort(key=lambda each: each.log_odds, reverse=True)
        misframed = misframed[: budget.take(min(len(misframed), _MOST_SECOND_LOOKS))]
        refined = self.read(frame, [each.as_proposal() for each in misframed])
        kept = [each for each in hypotheses if each not in misframed]
        return kept + [reading for reading in refined if reading]

    def read(self, frame: DepthFrame, proposals: list[Proposal]) -> list[Hypothesis | None]:
        """One run for each proposal. None where its crop is empty or the answer is not finite."""
        if not proposals:
            return []
        crops = [Crop(centre, up, side == "left", self._half_m) for centre, up, side in proposals]
        images = np.array([crop.cut(frame, self._size) for crop in crops])
        outputs = self.network(images)
        readings: list[Hypothesis | None] = []
        for n, crop in enumerate(crops):
            foreground = cv2.countNonZero(images[n, _MASK_CHANNEL]) / self._size**2
            own_outputs = {name: output[n] for name, output in outputs.items()}
            readings.append(_decode(own_outputs, crop) if foreground >= _LEAST_FOREGROUND else None)
        return readings


def _decode(outputs: dict[str, np.ndarray], crop: Crop) -> Hypothesis | None:
    errors = np.maximum(outputs["errors"], _LEAST_ERROR, dtype=np.float64)
    hypothesis = Hypothesis(
        joints=crop.to_camera(outputs["joints"]),
        errors=errors * crop.half_m,
        side="left" if crop.mirrored else "right",
        presence=float(outputs["presence"]),
        side_log_odds=float(outputs["is_right"]) - _SIDE_PRIOR,
        crop=crop,
        holding_log_odds=float(outputs.get("holding", IMPOSSIBLE)),
        touching_log_odds=float(outputs.get("touching", 0.0)),
    )
    verdicts = hypothesis.presence + hypothesis.side_log_odds + hypothesis.holding_log_odds
    is_finite = math.isfinite(sum(hypothesis.centre.tolist()) + hypothesis.error + verdicts)
    return hypothesis if is_finite else None


def needs_another_look(hypothesis: Hypothesis) -> bool:
    """Whether it may be a hand, and is too far off the crop's centre or upright to be read well."""
    if hypothesis.log_odds < -_SIDE_PRIOR:
        return False
    centre, up, _ = hypothesis.as_proposal()
    return not hypothesis.crop.frames_well(centre, up)
