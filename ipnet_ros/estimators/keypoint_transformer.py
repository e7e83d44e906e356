"""The Keypoint Transformer as an estimator: a left and a right hand that are close share a crop."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.pair_crop import SHARED_CROP_M, pair_crop
from ipnet_ros.errors import WeightsError
from ipnet_ros.estimators.hypothesis import Hypothesis, Proposal, RunBudget
from ipnet_ros.hand.skeleton import SIDES, are_one_hand
from ipnet_ros.runtime import Network

_LEAST_FOREGROUND = 0.004
_MASK_CHANNEL = 3
# Below these log odds, the network does not trouble to pose a side.
_LEAST_POSED_LOG_ODDS = -3.0


def with_object(crop: np.ndarray, number: int) -> np.ndarray:
    """The network's input. `number` is 0 for no object, or else 1 + its place in OBJECT_NAMES."""
    return np.concatenate([crop, np.full_like(crop[:1], number)])


class _Reading(NamedTuple):
    """What one run of the network saw."""

    hypotheses: list[Hypothesis]
    framing: list[Proposal]  # the hands, sure or suspected, that a better crop would be about


class KeypointEstimator:
    second_network: Network | None = None

    def __init__(self, network: Network, object_number: int = 0) -> None:
        config = network.config
        if config["representation"] != "points":
            raise WeightsError(
                f"the {config['representation']} representation does not say where a hand is; "
                "use points"
            )
        if object_number and not config["objects"]:
            raise WeightsError("these weights were trained without objects")
        self.network = network
        self._object_number = object_number

    def estimate(
        self, frame: DepthFrame, proposals: list[Proposal], budget: RunBudget
    ) -> list[Hypothesis]:
        """Reads each group of proposals, and once more if the hands prove to be off its crop."""
        crops = [_crop_about(group) for group in _groups(proposals)]
        crops = crops[: budget.take(len(crops))]
        hypotheses = []
        for crop in crops:
            reading = self._read(frame, crop)
            hypotheses += reading.hypotheses
            if reading.framing:
                better = _crop_about(reading.framing)
                if not crop.frames_well(better.centre, better.up) and budget.take(1):
                    hypotheses += self._read(frame, better).hypotheses
        return hypotheses

    def _read(self, frame: DepthFrame, crop: Crop) -> _Reading:
        image = crop.cut(frame, self.network.config["crop_size"])
        if image[_MASK_CHANNEL].mean() < _LEAST_FOREGROUND:
            return _Reading([], [])
        outputs = self.network(with_object(image, self._object_number)[None])
        if not all(np.isfinite(output).all() for output in outputs.values()):
            return _Reading([], [])
        return _decode({name: out[0].astype(np.float64) for name, out in outputs.items()}, crop)


def close_pairs(proposals: list[Proposal], within: float) -> list[tuple[Proposal, Proposal]]:
    """Pairs of a left and a right proposal nearer than `within`. The closest pair up first."""
    gaps = {
        (i, j): math.dist(first.centre, second.centre)
        for (i, first), (j, second) in combinations(enumerate(proposals), 2)
        if first.side != second.side
    }
    pairs, free = [], set(range(len(proposals)))
    for i, j in sorted(gaps, key=gaps.__getitem__):
        if gaps[i, j] < within and {i, j} <= free:
            pairs.append((proposals[i], proposals[j]))
            free -= {i, j}
    return pairs


def _groups(proposals: list[Proposal]) -> list[list[Proposal]]:
    """The proposals that share each crop."""
    # One run reads both sides, so a place that is proposed as each needs only one.
    places: list[Proposal] = []
    for proposal in proposals:
        if not any(np.array_equal(proposal.centre, other.centre) for other in places):
            places.append(proposal)
    pairs = close_pairs(places, SHARED_CROP_M)
    paired = {id(proposal) for pair in pairs for proposal in pair}
    return [list(pair) for pair in pairs] + [[each] for each in places if id(each) not in paired]


def _crop_about(proposals: list[Proposal]) -> Crop:
    centres = np.array([proposal.centre for proposal in proposals])
    return pair_crop(centres, np.array([proposal.up for proposal in proposals]))


def _decode(outputs: dict[str, np.ndarray], crop: Crop) -> _Reading:
    """The network poses a left and a right hand, of which both, one or neither may be there."""
    joints = crop.to_camera(outputs["joints"] / crop.half_m)
    left, right, any_hand, has_object = outputs["presence"].tolist()
    object_poses = _object_poses(outputs, crop) if has_object > 0 else ()
    are_apart = not are_one_hand(*joints)
    are_two = are_apart and min(left, right) > 0

    hypotheses = []
    for n, (own, other) in enumerate(((left, right), (right, left))):
        is_the_likelier = own >= other
        if is_the_likelier or own > _LEAST_POSED_LOG_ODDS:
            hypotheses.append(
                Hypothesis(
                    joints=joints[n],
                    errors=outputs["errors"][n],
                    side=SIDES[n],
                    presence=own if are_two or (are_apart and not is_the_likelier) else any_hand,
                    side_log_odds=own if are_two else (own - other) / 2,
                    crop=crop,
                    object_poses=object_poses,
                )
            )
    if any_hand < _LEAST_POSED_LOG_ODDS:
        return _Reading([], [])
    framed = hypotheses if are_apart else [max(hypotheses, key=lambda each: each.side_log_odds)]
    return _Reading(hypotheses, [hypothesis.as_proposal() for hypothesis in framed])


def _object_poses(outputs: dict[str, np.ndarray], crop: Crop) -> tuple[np.ndarray, ...]:
    """The 4 x 4 guesses at the object's pose in the camera frame, the likeliest first."""
    if "object_scores" not in outputs:
        return ()
    poses = np.tile(np.eye(4), (len(outputs["object_scores"]), 1, 1))
    poses[:, :3, :3] = crop.camera_from_cube @ outputs["object_rotations"]
    poses[:, :3, 3] = crop.to_camera(outputs["object_position"] / crop.half_m)
    return tuple(poses[np.argsort(-outputs["object_scores"])])
