"""Where to crop a data set's frame: where its labels say, or where our detector does."""

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.datasets.public.dataset import Dataset, Labels
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.estimators.observation import Estimator, Observation
from ipnet_ros.estimators.reading import read_new_hand
from ipnet_ros.hand.skeleton import SIDES, WRIST
from ipnet_ros.log_odds import probability


def labelled_centre(labels: Labels, hand: int) -> tuple[np.ndarray, bool] | None:
    """The mean of the joints, and True; or, where a set holds them back, its box at the wrist's depth, and False."""
    joints = labels.joints[hand]
    known = joints[np.isfinite(joints).all(axis=1)]
    if len(known) > 1:
        return known.mean(axis=0), True
    if labels.boxes is None or not np.isfinite([*labels.boxes[hand], *joints[WRIST]]).all():
        return None
    return labels.intrinsics.unproject(
        labels.boxes[hand].reshape(2, 2).mean(axis=0), joints[WRIST, 2]
    ), False


def detected_hands(
    detector: HandDetector, estimator: Estimator, frame: DepthFrame, dataset: Dataset
) -> list[Observation | None]:
    """The likeliest hand for each that the set has in a frame, as the tracker reads a new one, with no labels."""
    readings: list[Observation] = []
    for detection in detector.detect(frame):
        readings += (
            read_new_hand(
                estimator, frame, [detection.region, *detection.other_guesses], detection.is_likely
            )
            or ()
        )
    readings += [reading.partner for reading in readings if reading.partner]
    if dataset.hands == 2:
        readings = [reading for reading in readings if reading.side_evidence > 0]
    return [
        max(
            (each for each in readings if each.presence > 0 and side in (each.side, None)),
            key=_odds,
            default=None,
        )
        for side in (SIDES if dataset.hands == 2 else (dataset.side,))
    ]


def _odds(reading: Observation) -> float:
    return reading.confidence * probability(reading.side_evidence)
