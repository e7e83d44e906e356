"""Runs IPNet on a data set's frames."""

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
from ipnet_ros.estimators.judged import has_our_joints, joint_count
from ipnet_ros.evaluation.public.answers import Answer, Frame
from ipnet_ros.evaluation.public.centres import Centre, detected_hands, labelled_centre
from ipnet_ros.hand.skeleton import wrist_to_knuckle
from ipnet_ros.runtime import Network

_FOUR_DIRECTIONS = [image_up(quarter * math.pi / 2) for quarter in range(4)]


class Look(NamedTuple):
    """A crop in which to look for one hand."""

    frame_in_batch: int
    hand: int  # which of the set's one or two
    depth: DepthFrame
    crop: Crop
    ups: list[np.ndarray]  # the directions of the fingers that a first pass should try
    is_centred: bool  # The crop's centre is the true one, and must stay.


class _Result(NamedTuple):
    joints: np.ndarray  # (J, 3) in the camera frame
    expected_error: float


class IPNetMethod:
    """Crops each hand at its labelled centre, or where `search` finds it, and runs IPNet.

    The hand's direction never comes from the labels. Weights that need the fingers to point up get
    a first pass on several turns of the crop, and the surest of those sets the final crop.
    """

    is_absolute = True
    finds_objects = False

    def __init__(
        self,
        dataset: Dataset,
        network: Network,
        search: tuple[HandDetector, IPNetEstimator] | None = None,
    ) -> None:
        self._dataset = dataset
        self._network = network
        self._search = search
        self._size, self._half_m = crop_format(network)
        self._fingers_up = network.config.get("fingers_up", True)
        self._has_our_joints = has_our_joints(network)
        if not self._has_our_joints and joint_count(network) != len(dataset.skeleton.names):
            raise WeightsError(
                f"these weights give {joint_count(network)} joints, "
                f"which are neither ours nor {dataset.title}'s"
            )
        self.image = dataset.depth
        self.centre = "detector" if search else "true"

    def answer(self, frames: list[Frame]) -> list[Answer]:
        skeleton = self._dataset.skeleton
        joints = np.full((len(frames), self._dataset.hands, len(skeleton.names), 3), np.nan)
        for look, found in self.read(frames):
            if self._has_our_joints:
                found = skeleton.from_ours(found)
            joints[look.frame_in_batch, look.hand] = found
        return [Answer(frame_joints) for frame_joints in joints]

    def read(self, frames: list[Frame]) -> list[tuple[Look, np.ndarray]]:
        """Returns each hand's final crop, and its joints in the network's own skeleton."""
        looks = []
        for frame_in_batch, frame in enumerate(frames):
            looks += self._propose(frame_in_batch, frame)
        looks = self._first_pass(looks)
        results = self._run(looks)
        return [(each, result.joints) for each, result in zip(looks, results, strict=True)]

    def _propose(self, frame_in_batch: int, frame: Frame) -> list[Look]:
        depth = DepthFrame(frame.image, frame.labels.intrinsics)
        half_m = self._half_m
        if not self._fingers_up:  # Weights trained on the set follow its protocol.
            half_m *= self._dataset.cube_scale(frame.number)
        looks = []

        def propose(hand: int, centre: Centre, side: str, ups: list[np.ndarray]) -> None:
            crop = Crop(centre.point, image_up(), side == "left", half_m)
            ups = ups if self._fingers_up else [crop.up]
            looks.append(Look(frame_in_batch, hand, depth, crop, ups, centre.is_exact))

        if self._search:
            for hand, seen in enumerate(detected_hands(*self._search, depth, self._dataset)):
                if seen:
                    guess = Centre(seen.centre, is_exact=False)
                    propose(hand, guess, seen.side, [wrist_to_knuckle(seen.joints)])
            return looks
        for hand, side in enumerate(frame.labels.sides):
            if (centre := labelled_centre(frame.labels, hand)) is not None:
                propose(hand, centre, side, _FOUR_DIRECTIONS)
                if not centre.is_exact:
                    self.centre = "published box and wrist"
        return looks

    def _first_pass(self, looks: list[Look]) -> list[Look]:
        """Centres and turns each crop that needs it, by the surest answer among its `ups`."""
        owners, trials = [], []
        for number, look in enumerate(looks):
            if self._fingers_up or not look.is_centred:
                for up in look.ups:
                    owners.append(number)
                    trials.append(look._replace(crop=replace(look.crop, up=up)))
        surest: dict[int, _Result] = {}
        for number, result in zip(owners, self._run(trials), strict=True):
            if number not in surest or result.expected_error <= surest[number].expected_error:
                surest[number] = result

        refined = list(looks)
        for number, (joints, _) in surest.items():
            look = looks[number]
            centre = look.crop.centre if look.is_centred else joints.mean(axis=0)
            up = wrist_to_knuckle(joints) if self._fingers_up else look.crop.up
            refined[number] = look._replace(crop=replace(look.crop, centre=centre, up=up))
        return refined

    def _run(self, looks: list[Look]) -> list[_Result]:
        if not looks:
            return []
        batch = np.stack([each.crop.cut(each.depth, self._size) for each in looks])
        outputs = self._network(batch)
        rows = zip(looks, outputs["joints"], outputs["errors"], strict=True)
        return [
            _Result(each.crop.to_camera(joints), errors.mean()) for each, joints, errors in rows
        ]
