"""The Keypoint Transformer as an estimator: a left and a right hand that are close share one crop."""

import math
from dataclasses import replace
from itertools import combinations, permutations

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.pair_crop import SHARED_CROP_M, pair_crop
from ipnet_ros.errors import WeightsError
from ipnet_ros.estimators.observation import NO_HAND, Observation, Region, as_partners
from ipnet_ros.hand.skeleton import JOINT_COUNT, SIDES, WRIST
from ipnet_ros.runtime import Network

_LEAST_FOREGROUND = 0.004
# Two real wrists cannot be nearer; two readings that are, are one hand taken for both sides.
_WRIST_GAP_M = 0.03
# Between centres: a hand this near to a region is the one meant, and one beyond the reach is someone else's.
_SAME_PLACE_M, _REACH_M = 0.05, 0.11
_SIDE_BONUS_M, _DIRECTION_M = 0.02, 0.05
_OFF_CENTRE_M, _DOUBTFUL_M, _TURNED_COSINE = 0.03, 0.015, 0.7
# Below these log odds the network no longer troubles to pose a side.
_POSED, _SUSPECTED = -3.0, -3.0
_UNPOSED_ERROR_M = 0.05


def with_object(crop: np.ndarray, number: int) -> np.ndarray:
    """The network's input. `number` is 0 for no object, or else 1 + its place in OBJECT_NAMES."""
    return np.concatenate([crop, np.full_like(crop[:1], number)])


class KeypointEstimator:
    second_network: Network | None = None

    def __init__(self, network: Network, object_number: int = 0) -> None:
        config = network.config
        if config["representation"] != "points":
            raise WeightsError(
                f"the {config['representation']} representation does not say where a hand is; use points"
            )
        if object_number and not config["objects"]:
            raise WeightsError("these weights were trained without objects")
        self.network, self._object, self._size = network, object_number, config["crop_size"]
        self._frame: DepthFrame | None = None
        self._readings: list[_Reading] = []

    def estimate(self, frame: DepthFrame, regions: list[Region]) -> list[Observation]:
        if frame is not self._frame:
            self._frame, self._readings = frame, []
        answers: dict[int, Observation] = {}
        for group in close_pairs(regions, SHARED_CROP_M, with_singles=True):
            asked = [regions[i] for i in group]
            reading = next((known for known in self._readings if known.settles(asked)), None)
            if reading is None:
                reading = self._look(frame, asked)
                self._readings.append(reading)
            answers |= zip(group, reading.answers(asked), strict=True)
        return [answers[i] for i in range(len(regions))]

    def _look(self, frame: DepthFrame, regions: list[Region]) -> "_Reading":
        reading = self._read(frame, _crop_about(regions))
        seen = [answer for answer in reading.answers(regions) if answer.presence > _POSED]
        if not seen:
            return reading
        if len(regions) == 1 and (suspected := reading.suspected_pair):
            as_two = self._read(frame, _crop_about(suspected))
            if as_two.answers(regions)[0].partner:
                return as_two
        hands = [seen[0], seen[0].partner] if seen[0].partner else seen
        crop, better = reading.crop, _crop_about([hand.region for hand in hands])
        is_turned = crop.camera_from_cube[:, 1] @ better.camera_from_cube[:, 1] < _TURNED_COSINE
        if math.dist(crop.centre, better.centre) > _OFF_CENTRE_M or (
            is_turned and seen[0].error > _DOUBTFUL_M
        ):
            return self._read(frame, better)
        return reading

    def _read(self, frame: DepthFrame, crop: Crop) -> "_Reading":
        image = crop.cut(frame, self._size)
        if image[3].mean() >= _LEAST_FOREGROUND:
            outputs = self.network(with_object(image, self._object)[None])
            if all(np.isfinite(output).all() for output in outputs.values()):
                return _Reading(
                    crop, {name: output[0].astype(np.float64) for name, output in outputs.items()}
                )
        joints, errors = np.zeros((2, JOINT_COUNT, 3)), np.ones((2, JOINT_COUNT))
        return _Reading(crop, {"joints": joints, "errors": errors, "presence": np.full(4, NO_HAND)})


def close_pairs(
    regions: list[Region], within: float, with_singles: bool = False
) -> list[tuple[int, ...]]:
    """Pairs of a left and a right hand, the closest first; no hand is in two."""
    gaps = {
        (i, j): math.dist(first.centre, second.centre)
        for (i, first), (j, second) in combinations(enumerate(regions), 2)
        if first.side != second.side
    }
    groups: list[tuple[int, ...]] = []
    free = set(range(len(regions)))
    for pair in sorted(gaps, key=gaps.__getitem__):
        if gaps[pair] < within and free.issuperset(pair):
            groups.append(pair)
            free.difference_update(pair)
    return groups + [(i,) for i in sorted(free) if with_singles]


def _crop_about(regions: list[Region]) -> Crop:
    return pair_crop(
        np.array([region.centre for region in regions]), np.array([region.up for region in regions])
    )


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    return float(first @ second) / (math.hypot(*first) * math.hypot(*second) + 1e-12)


class _Reading:
    """What one run of the network saw: a pose for each side, of which one or both are hands."""

    def __init__(self, crop: Crop, outputs: dict[str, np.ndarray]) -> None:
        self.crop = crop
        joints, errors = crop.to_camera(outputs["joints"] / crop.half_m), outputs["errors"]
        *self._odds, any_hand, held = outputs["presence"].tolist()
        poses = _object_poses(crop, outputs) if held > 0 and "object_scores" in outputs else ()
        is_pair = min(self._odds) > 0 and math.dist(*joints[:, WRIST]) > _WRIST_GAP_M
        lead = (self._odds[1] - self._odds[0]) / 2
        presence, evidence = (
            (self._odds, self._odds) if is_pair else ([any_hand] * 2, [-lead, lead])
        )
        self._sides = sides = [
            Observation(
                joints[i],
                errors[i],
                presence[i],
                side,
                evidence[i],
                crop,
                is_settled=True,
                object_poses=poses,
            )
            for i, side in enumerate(SIDES)
        ]
        if is_pair and math.dist(*joints.mean(axis=1)) < SHARED_CROP_M:
            sides = as_partners(*sides)
        self._hands = sides if is_pair else [sides[lead > 0]]

    @property
    def suspected_pair(self) -> list[Region]:
        """Where two hands would be, if the second was neither seen nor ruled out. A crop about both will tell."""
        return [side.region for side in self._sides] if _SUSPECTED < min(self._odds) <= 0 else []

    def settles(self, regions: list[Region]) -> bool:
        """Whether another run would tell nothing new. A doubtful pose may come right from another direction."""
        return all(
            seen is not None
            and math.dist(region.centre, seen.region.centre) < _SAME_PLACE_M
            and math.dist(self.crop.centre, seen.region.centre) < SHARED_CROP_M / 2 + _OFF_CENTRE_M
            and (seen.error < _DOUBTFUL_M or _cosine(region.up, seen.region.up) > 0)
            for region, seen in zip(regions, self._matched(regions), strict=True)
        )

    def answers(self, regions: list[Region]) -> list[Observation]:
        return [
            self._as_asked(seen, region)
            for seen, region in zip(self._matched(regions), regions, strict=True)
        ]

    def _matched(self, regions: list[Region]) -> list[Observation | None]:
        """By place, not by side, so that a track never jumps to the other hand."""

        def cost(region: Region, seen: Observation | None) -> float:
            if seen is None:
                return 0.0
            turn = _DIRECTION_M * (1 - _cosine(region.up, seen.region.up))
            return (
                math.dist(region.centre, seen.region.centre)
                + turn
                - _SIDE_BONUS_M * (region.side == seen.side)
            )

        offers: list[Observation | None] = [
            *self._hands,
            *[None] * (len(regions) - len(self._hands)),
        ]
        return list(
            min(
                permutations(offers, len(regions)), key=lambda order: sum(map(cost, regions, order))
            )
        )

    def _as_asked(self, seen: Observation | None, region: Region) -> Observation:
        slot = SIDES.index(region.side)
        own = self._sides[slot]
        if seen is None or math.dist(seen.region.centre, region.centre) > _REACH_M:
            return replace(own, presence=NO_HAND, side_evidence=0.0)
        if seen.side == region.side:
            return seen
        is_posed = (
            self._odds[slot] > _POSED
            and math.dist(own.region.centre, seen.region.centre) < _SAME_PLACE_M
        )
        if len(self._hands) == 1 and is_posed:
            return own
        errors = np.maximum(seen.errors, _UNPOSED_ERROR_M)
        return replace(
            seen, side=region.side, side_evidence=-seen.side_evidence, errors=errors, partner=None
        )


def _object_poses(crop: Crop, outputs: dict[str, np.ndarray]) -> tuple[np.ndarray, ...]:
    poses = np.tile(np.eye(4), (len(outputs["object_scores"]), 1, 1))
    poses[:, :3, :3] = crop.camera_from_cube @ outputs["object_rotations"]
    poses[:, :3, 3] = crop.to_camera(outputs["object_position"] / crop.half_m)
    return tuple(poses[np.argsort(-outputs["object_scores"])])
