"""IPNet on a data set."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.datasets.public.dataset import Dataset
from ipnet_ros.datasets.public.depth_samples import image_up
from ipnet_ros.errors import WeightsError
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.estimators.ipnet import IPNetEstimator, crop_format
from ipnet_ros.estimators.ipnet_weights import has_our_joints, joint_count
from ipnet_ros.evaluation.public.answers import Answer, Frame
from ipnet_ros.evaluation.public.centres import detected_hands, labelled_centre
from ipnet_ros.hand.skeleton import wrist_to_knuckle
from ipnet_ros.runtime import Network

_ANY_DIRECTION = [image_up(quarter * math.pi / 2) for quarter in range(4)]


class Aim(NamedTuple):
    place: tuple[int, int]  # the frame in its batch, and the hand
    frame: DepthFrame
    crop: Crop
    ups: list[np.ndarray]  # directions that are worth a first look
    is_centred: bool


class IPNetMethod:
    """The hand's direction never comes from the labels. With a detector and a finder, nothing does."""

    is_absolute, finds_objects = True, False

    def __init__(
        self,
        dataset: Dataset,
        network: Network,
        search: tuple[HandDetector, IPNetEstimator] | None = None,
    ) -> None:
        self._dataset, self._network, self._search, self.image = (
            dataset,
            network,
            search,
            dataset.depth,
        )
        self._size, self._half_m = crop_format(network)
        self._fingers_up, self._has_ours = (
            network.config.get("fingers_up", True),
            has_our_joints(network),
        )
        if not self._has_ours and joint_count(network) != len(dataset.skeleton.names):
            raise WeightsError(
                f"these weights give {joint_count(network)} joints, neither ours nor {dataset.title}'s"
            )
        self.centre = "detector" if search else "true"

    def answer(self, frames: list[Frame]) -> list[Answer]:
        skeleton = self._dataset.skeleton
        joints = np.full((len(frames), self._dataset.hands, len(skeleton.names), 3), np.nan)
        for aim, found in self.read(frames):
            joints[aim.place] = skeleton.from_ours(found) if self._has_ours else found
        return list(map(Answer, joints))

    def read(self, frames: list[Frame]) -> list[tuple[Aim, np.ndarray]]:
        """Each hand's joints in the network's own skeleton."""
        aims = [aim for number, frame in enumerate(frames) for aim in self._aims(number, frame)]
        unsure = [aim for aim in aims if self._fingers_up or not aim.is_centred]
        tries = [aim._replace(crop=replace(aim.crop, up=up)) for aim in unsure for up in aim.ups]
        best = {
            aim.place: joints
            for aim, joints, _ in sorted(self._look(tries), key=lambda look: -look[2])
        }
        final = [self._settled(aim, best[aim.place]) if aim.place in best else aim for aim in aims]
        return [(aim, joints) for aim, joints, _ in self._look(final)]

    def _aims(self, number: int, frame: Frame) -> list[Aim]:
        depth, dataset = DepthFrame(frame.image, frame.labels.intrinsics), self._dataset
        half_m = self._half_m * (1.0 if self._fingers_up else dataset.cube_scale(frame.number))

        def aim(
            hand: int, centre: np.ndarray, side: str, ups: list[np.ndarray], is_centred: bool
        ) -> Aim:
            crop = Crop(centre, image_up(), side == "left", half_m)
            return Aim(
                (number, hand), depth, crop, ups if self._fingers_up else [crop.up], is_centred
            )

        if self._search:
            seen = enumerate(detected_hands(*self._search, depth, dataset))
            return [
                aim(hand, each.region.centre, each.side, [each.region.up], False)
                for hand, each in seen
                if each
            ]
        aims = []
        for hand, side in enumerate(frame.labels.sides):
            if (labelled := labelled_centre(frame.labels, hand)) is not None:
                aims.append(aim(hand, labelled[0], side, _ANY_DIRECTION, labelled[1]))
                self.centre = self.centre if labelled[1] else "published box and wrist"
        return aims

    def _settled(self, aim: Aim, joints: np.ndarray) -> Aim:
        centre = aim.crop.centre if aim.is_centred else joints.mean(axis=0)
        up = wrist_to_knuckle(joints) if self._fingers_up else aim.crop.up
        return aim._replace(crop=replace(aim.crop, centre=centre, up=up))

    def _look(self, aims: list[Aim]) -> list[tuple[Aim, np.ndarray, float]]:
        """With each aim, the joints and their expected error."""
        if not aims:
            return []
        outputs = self._network(np.stack([aim.crop.cut(aim.frame, self._size) for aim in aims]))
        answers = zip(aims, outputs["joints"], outputs["errors"], strict=True)
        return [(aim, aim.crop.to_camera(joints), errors.mean()) for aim, joints, errors in answers]
