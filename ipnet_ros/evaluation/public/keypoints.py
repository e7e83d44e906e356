"""The Keypoint Transformer on a data set: in colour as published, or in depth as it tracks."""

from functools import cache

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.datasets.public.colour_samples import ColourCrop, object_name
from ipnet_ros.datasets.public.dataset import Dataset, Labels
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.estimators.keypoint_transformer import KeypointEstimator, with_object
from ipnet_ros.estimators.observation import Observation, Region
from ipnet_ros.evaluation.public.answers import Answer, Frame
from ipnet_ros.evaluation.public.centres import detected_hands
from ipnet_ros.evaluation.public.ipnet import IPNetMethod
from ipnet_ros.hand.fit import fit_hand
from ipnet_ros.hand.skeleton import JOINT_COUNT, SIDES, WRIST, wrist_to_knuckle
from ipnet_ros.objects.models import OBJECT_NAMES
from ipnet_ros.objects.tracker import ObjectTracker
from ipnet_ros.runtime import Network


def _object_number(labels: Labels, network: Network) -> int:
    name = object_name(labels.object) if network.config["objects"] else None
    return 0 if name is None else 1 + OBJECT_NAMES.index(name)


class ColourMethod:
    is_absolute = False

    def __init__(self, dataset: Dataset, network: Network) -> None:
        self._network, self.image, self.finds_objects = (
            network,
            dataset.colour,
            network.config["objects"],
        )
        self._needs_depth = network.config["representation"] == "2.5d"
        self.centre = "true box and wrist depths" if self._needs_depth else "true box"

    def answer(self, frames: list[Frame]) -> list[Answer]:
        answers = [Answer(np.full_like(frame.labels.joints, np.nan)) for frame in frames]
        boxes = {
            at: ColourCrop.about(frame.labels, self.finds_objects)
            for at, frame in enumerate(frames)
        }
        if crops := {at: crop for at, crop in boxes.items() if crop is not None}:
            outputs = self._network(
                np.stack([self._input(frames[at], crop) for at, crop in crops.items()])
            )
            for row, (at, crop) in enumerate(crops.items()):
                answers[at] = self._decoded(
                    {name: each[row] for name, each in outputs.items()}, crop, frames[at].labels
                )
        return answers

    def _input(self, frame: Frame, crop: ColourCrop) -> np.ndarray:
        image = crop.features(frame.image, self._network.config["crop_size"])
        return with_object(image, _object_number(frame.labels, self._network))

    def _decoded(self, outputs: dict[str, np.ndarray], crop: ColourCrop, labels: Labels) -> Answer:
        slots, pose = [SIDES.index(side) for side in labels.sides], None
        joints = outputs["joints"][slots]
        if self._needs_depth:
            joints = _back_projected(
                joints[..., 2], crop.to_pixels(outputs["pixels"][slots]), labels
            )
        if self.finds_objects:
            pose = np.eye(4)
            pose[:3, :3] = outputs["object_rotations"][outputs["object_scores"].argmax()]
            pose[:3, 3] = outputs["object_position"] + joints[-1, WRIST]
        return Answer(joints, outputs["presence"][:2] > 0 if len(slots) == 2 else None, pose)


def _back_projected(depths: np.ndarray, pixels: np.ndarray, labels: Labels) -> np.ndarray:
    """Each hand's shape is found at its true wrist depth, but the step between the wrists is the network's own."""
    true, unproject = labels.joints[:, WRIST, 2], labels.intrinsics.unproject
    joints = unproject(pixels, depths - depths[:, :1] + true[:, None])
    if len(joints) == 2 and np.isfinite(true).all():
        joints[0] += (
            unproject(pixels[0, WRIST], true[1] + depths[0, WRIST] - depths[1, WRIST])
            - joints[0, WRIST]
        )
    return joints


class DepthMethod:
    """Without a detector it starts at the true centres, turned as IPNet reads them, and may look again by itself."""

    is_absolute = True

    def __init__(
        self, dataset: Dataset, network: Network, guide: HandDetector | IPNetMethod
    ) -> None:
        self._dataset, self._network, self._guide = dataset, network, guide
        self.image, self.finds_objects = dataset.depth, network.config["objects"]
        self.centre, self._object_trackers = "detector", cache(ObjectTracker)

    def answer(self, frames: list[Frame]) -> list[Answer]:
        return list(map(self._answer, frames))

    def _answer(self, frame: Frame) -> Answer:
        depth, number = (
            DepthFrame(frame.image, frame.labels.intrinsics),
            _object_number(frame.labels, self._network),
        )
        hands = self._hands(frame, depth, KeypointEstimator(self._network, number))
        joints = [
            np.full((JOINT_COUNT, 3), np.nan) if hand is None else hand.joints for hand in hands
        ]
        pose = (
            self._object(OBJECT_NAMES[number - 1], depth, list(filter(None, hands)))
            if number
            else None
        )
        return Answer(np.array(list(map(self._dataset.skeleton.from_ours, joints))), None, pose)

    def _object(self, name: str, depth: DepthFrame, hands: list[Observation]) -> np.ndarray | None:
        """Refined where the depth confirms it. A benchmark wants an answer even where the tracker would give none."""
        guesses = next((hand.object_poses for hand in hands if hand.object_poses), ())
        if not guesses:
            return None
        tracker = self._object_trackers(name)
        tracker.reset()
        held = tracker.update(
            depth, 0.0, guesses, [fit_hand(hand.joints, hand.side, hand.errors) for hand in hands]
        )
        return guesses[0] if held is None else held.pose

    def _hands(
        self, frame: Frame, depth: DepthFrame, estimator: KeypointEstimator
    ) -> list[Observation | None]:
        if isinstance(self._guide, HandDetector):
            return detected_hands(self._guide, estimator, depth, self._dataset)
        regions = {}
        for aim, joints in self._guide.read([frame]):
            hand = aim.place[1]
            regions[hand] = Region(
                aim.crop.centre, wrist_to_knuckle(joints), frame.labels.sides[hand]
            )
        self.centre = f"{self._guide.centre}, for the first look"
        seen = dict(zip(regions, estimator.estimate(depth, list(regions.values())), strict=True))
        return [
            seen[hand] if hand in seen and seen[hand].presence > 0 else None
            for hand in range(self._dataset.hands)
        ]
