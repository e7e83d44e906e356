"""Where to crop a data set's frame: where its labels say, or where our detector does."""

from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.datasets.public.dataset import Dataset, Labels
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.estimators.observation import Estimator, Observation
from ipnet_ros.estimators.reading import read_new_hand
from ipnet_ros.hand.skeleton import SIDES, WRIST
from ipnet_ros.log_odds import probability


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
) -> list[Observation | None]:
    """Returns the likeliest observation, or None, for each of the set's one or two hands.

    It uses no labels: hands are found as the tracker finds a new one.
    """
    observations: list[Observation] = []
    for detection in detector.detect(frame):
        regions = [detection.region, *detection.other_guesses]
        observations += read_new_hand(estimator, frame, regions, detection.is_likely) or ()
    observations += [each.partner for each in observations if each.partner]
    observations = [each for each in observations if each.presence > 0]
    if dataset.hands == 2:
        observations = [each for each in observations if each.side_evidence > 0]

    likeliest = []
    for side in SIDES if dataset.hands == 2 else (dataset.side,):
        candidates = [each for each in observations if side is None or each.side == side]
        likeliest.append(max(candidates, key=_probability_of_hand_and_side, default=None))
    return likeliest


def _probability_of_hand_and_side(observation: Observation) -> float:
    return observation.confidence * probability(observation.side_evidence)
