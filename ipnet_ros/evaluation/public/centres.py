"""Where to crop a data set's frame: where its labels say, or where our detector does."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.datasets.public.dataset import Dataset, Labels
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.estimators.hypothesis import Estimator, Hypothesis, RunBudget
from ipnet_ros.hand.skeleton import SIDES, WRIST, Side
from ipnet_ros.tracking.config import CONFIG

_MOST_PLACES = 3


class Centre(NamedTuple):
    point: np.ndarray  # (3,) in the camera frame
    is_exact: bool  # It is the mean of the true joints, and not a guess at that.


def labelled_centre(labels: Labels, hand: int) -> Centre | None:
    """Returns the mean of a hand's labelled joints, or None if the hand has no labels.

    Where a set holds its joints back, it returns the middle of the box at the wrist's depth.
    """
    joints = labels.joints[hand]
    known = joints[np.isfinite(joints).all(axis=1)]
    if len(known) > 1:
        return Centre(known.mean(axis=0), is_exact=True)
    if labels.boxes is None or not np.isfinite([*labels.boxes[hand], *joints[WRIST]]).all():
        return None
    box_middle = labels.boxes[hand].reshape(2, 2).mean(axis=0)
    wrist_depth = joints[WRIST, 2]
    return Centre(labels.intrinsics.unproject(box_middle, wrist_depth), is_exact=False)


def detected_hands(
    detector: HandDetector, estimator: Estimator, frame: DepthFrame, dataset: Dataset
) -> list[Hypothesis | None]:
    """Returns the best hypothesis, or None, for each of the set's one or two hands.

    It uses no labels: hands are found as the tracker finds a new one.
    """
    detections = detector.detect(frame).detections(CONFIG.detection_threshold)
    places = [detection.proposal for detection in islice(detections, _MOST_PLACES)]
    proposals = [place._replace(side=side) for place in places for side in SIDES]
    hypotheses = estimator.estimate(frame, proposals, RunBudget(2 * len(proposals)))
    hypotheses = [each for each in hypotheses if each.presence > 0]
    if dataset.hands == 2:
        hypotheses = [each for each in hypotheses if each.side_log_odds > 0]
    return best_of_each_side(hypotheses, SIDES if dataset.hands == 2 else (dataset.side,))


def best_of_each_side(
    hypotheses: list[Hypothesis], sides: Iterable[Side | None]
) -> list[Hypothesis | None]:
    """Returns the best hypothesis, or None, for each of `sides`. A side of None takes either."""
    best = []
    for side in sides:
        candidates = [each for each in hypotheses if side in (None, each.side)]
        best.append(max(candidates, key=lambda each: each.quality, default=None))
    return best
