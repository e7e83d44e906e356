"""Step 3, hypotheses to measurements: one for each hand in the frame, in the world frame."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.hypothesis import Hypothesis
from ipnet_ros.hand.skeleton import (
    LEAST_HAND_SEPARATION_M,
    TOUCHING_M,
    Side,
    are_one_hand,
    mean_joint_distance,
)
from ipnet_ros.tracking.camera import Camera
from ipnet_ros.tracking.config import CONFIG
from ipnet_ros.tracking.visibility import check_joints

_TOUCHING_BONUS = 0.5


@dataclass(frozen=True, eq=False)
class Measurement:
    """One hand, as one camera saw it in one frame."""

    camera: Camera
    time: float
    readings: dict[Side, Hypothesis]  # the best as each side that was read; the better one first
    right_log_odds: float  # that it is a right hand and not a left one
    share_in_view: float  # of its joints that are well inside the image
    line_of_sight: np.ndarray  # (3,) unit vector from the camera to the hand
    touching: list[np.ndarray]  # camera-frame centres: its own, then those of hands that touch it

    @property
    def best(self) -> Hypothesis:
        return _best_of(self.readings)

    def detector_logit(self) -> float:
        """What the detector thought of this place in the camera's latest search.

        It is unsure of hands that touch, and often marks only one. So each gets a bonus, and a
        higher logit at the other counts for half.
        """
        assert self.camera.heat_map  # A camera's first frame is always searched.
        logits = [self.camera.heat_map.logit_at(centre) for centre in self.touching]
        bonus = _TOUCHING_BONUS if len(logits) > 1 else 0.0
        return (logits[0] + max(logits)) / 2 + bonus

    def reading_as(self, side: Side) -> Hypothesis:
        """The reading as that side or, if there is none, as the other."""
        return self.readings.get(side, self.best)


def measure(hypotheses: list[Hypothesis], frame: DepthFrame, camera: Camera) -> list[Measurement]:
    """Merges the hypotheses that are of one hand, and drops those that are of none."""
    plausible = filter(_is_plausible, hypotheses)
    hands: list[dict[Side, Hypothesis]] = []
    for hypothesis in sorted(plausible, key=lambda each: each.quality, reverse=True):
        for readings in hands:
            if _is_duplicate(hypothesis, best=_best_of(readings)):
                readings.setdefault(hypothesis.side, hypothesis)
                break
        else:
            hands.append({hypothesis.side: hypothesis})
    centres = [_best_of(readings).centre for readings in hands]
    return [_measurement(readings, centres, frame, camera) for readings in hands]


def _is_plausible(hypothesis: Hypothesis) -> bool:
    return hypothesis.presence > CONFIG.min_presence and hypothesis.error < CONFIG.max_error


def _best_of(readings: dict[Side, Hypothesis]) -> Hypothesis:
    return next(iter(readings.values()))


def _is_duplicate(hypothesis: Hypothesis, best: Hypothesis) -> bool:
    """Whether a hypothesis reads the same hand as a better one.

    Clasped hands share a centre, so a near one is a second hand if it is clearly the other side.
    """
    is_clear = hypothesis.side_log_odds > 0 and hypothesis.error < CONFIG.half_confidence_error
    # Half of one hand can be read clearly as either side.
    may_be_two = hypothesis.may_touch_a_hand or best.may_touch_a_hand
    if hypothesis.side == best.side or not (is_clear and may_be_two):
        is_near = math.dist(hypothesis.centre, best.centre) < CONFIG.duplicate_distance
        return is_near or are_one_hand(hypothesis.joints, best.joints)
    # Two hands' wrists can touch as well, but only a side that is beyond doubt may claim that.
    if min(hypothesis.side_log_odds, best.side_log_odds) > CONFIG.side_threshold / 4:
        return mean_joint_distance(hypothesis.joints, best.joints) < LEAST_HAND_SEPARATION_M
    return are_one_hand(hypothesis.joints, best.joints)


def _measurement(
    readings: dict[Side, Hypothesis], centres: list[np.ndarray], frame: DepthFrame, camera: Camera
) -> Measurement:
    """Checks one hand's readings against the image, and takes them to the world frame.

    `centres` are those of all the frame's hands.
    """
    centre = _best_of(readings).centre
    others = [each for each in centres if 0 < math.dist(each, centre) < TOUCHING_M]
    votes = [each.side_log_odds * (1 if side == "right" else -1) for side, each in readings.items()]
    in_world: dict[Side, Hypothesis] = {}
    share_in_view = 1.0
    for side, reading in readings.items():
        errors, own_share = check_joints(frame, reading.joints, reading.errors)
        in_world[side] = replace(reading, joints=camera.to_world(reading.joints), errors=errors)
        share_in_view = min(share_in_view, own_share)
    return Measurement(
        camera=camera,
        time=camera.time,
        readings=in_world,
        right_log_odds=sum(votes) / len(votes),
        share_in_view=share_in_view,
        line_of_sight=camera.world_from_camera[:3, :3] @ centre / math.hypot(*centre),
        touching=[centre, *others],
    )
