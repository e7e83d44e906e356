"""Runs the Keypoint Transformer on a data set's frames, in colour or in depth."""

from functools import cache

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.datasets.public.colour_samples import ColourCrop, object_name
from ipnet_ros.datasets.public.dataset import Dataset, Labels
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.estimators.hypothesis import Hypothesis, Proposal, RunBudget
from ipnet_ros.estimators.keypoint_transformer import KeypointEstimator, with_object
from ipnet_ros.evaluation.public.answers import Answer, Frame
from ipnet_ros.evaluation.public.centres import best_of_each_side, detected_hands
from ipnet_ros.evaluation.public.ipnet import IPNetMethod
from ipnet_ros.hand.fit import fit_hand
from ipnet_ros.hand.skeleton import JOINT_COUNT, SIDES, WRIST, wrist_to_knuckle
from ipnet_ros.objects.models import OBJECT_NAMES
from ipnet_ros.objects.tracker import ObjectTracker
from ipnet_ros.runtime import Network


def _object_number(labels: Labels, network: Network) -> int:
    """Returns the number by which the network is asked for the frame's object, or 0 for none."""
    name = object_name(labels.object) if network.config["objects"] else None
    return 0 if name is None else 1 + OBJECT_NAMES.index(name)


class ColourMethod:
    """Runs a colour network on the crop round each frame's labelled box, as the paper does."""

    is_absolute = False

    def __init__(self, dataset: Dataset, network: Network) -> None:
        self._network = network
        self._needs_wrist_depths = network.config["representation"] == "2.5d"
        self.image = dataset.colour
        self.finds_objects = network.config["objects"]
        self.centre = "true box and wrist depths" if self._needs_wrist_depths else "true box"

    def answer(self, frames: list[Frame]) -> list[Answer]:
        answers = [Answer(np.full_like(frame.labels.joints, np.nan)) for frame in frames]
        crops = {}
        for number, frame in enumerate(frames):
            if (crop := ColourCrop.about(frame.labels, self.finds_objects)) is not None:
                crops[number] = crop
        if not crops:
            return answers
        inputs = [self._input(frames[number], crop) for number, crop in crops.items()]
        batch_outputs = self._network(np.stack(inputs))
        for row, (number, crop) in enumerate(crops.items()):
            outputs = {name: values[row] for name, values in batch_outputs.items()}
            answers[number] = self._decode(outputs, crop, frames[number].labels)
        return answers

    def _input(self, frame: Frame, crop: ColourCrop) -> np.ndarray:
        image = crop.features(frame.image, self._network.config["crop_size"])
        return with_object(image, _object_number(frame.labels, self._network))

    def _decode(self, outputs: dict[str, np.ndarray], crop: ColourCrop, labels: Labels) -> Answer:
        slots = [SIDES.index(side) for side in labels.sides]
        joints = outputs["joints"][slots]
        if self._needs_wrist_depths:
            pixels = crop.to_pixels(outputs["pixels"][slots])
            joints = _back_project(pixels, joints[..., 2], labels)
        presence = outputs["presence"][slots] > 0 if len(slots) == 2 else None
        pose = None
        if self.finds_objects:
            right_wrist = joints[-1, WRIST]
            pose = np.eye(4)
            pose[:3, :3] = outputs["object_rotations"][outputs["object_scores"].argmax()]
            pose[:3, 3] = outputs["object_position"] + right_wrist
        return Answer(joints, presence, pose)


def _back_project(pixels: np.ndarray, depths: np.ndarray, labels: Labels) -> np.ndarray:
    """Returns joints (H, 21, 3) from their pixels and relative depths (H, 21).

    Each hand is back-projected at its true wrist depth. The left is then moved, so that the depth
    between the two wrists is the network's own.
    """
    unproject = labels.intrinsics.unproject
    true_wrist_depths = labels.joints[:, WRIST, 2]
    from_wrist = depths - depths[:, WRIST, None]
    joints = unproject(pixels, from_wrist + true_wrist_depths[:, None])
    if len(joints) == 2 and np.isfinite(true_wrist_depths).all():
        left, right = 0, 1
        left_depth = true_wrist_depths[right] + depths[left, WRIST] - depths[right, WRIST]
        joints[left] += unproject(pixels[left, WRIST], left_depth) - joints[left, WRIST]
    return joints


class DepthMethod:
    """Runs the depth network as the tracker does, from where `guide` says that the hands are.

    The guide is our detector, or else IPNet, which adds a direction to each labelled centre. The
    estimator may then move its crop by itself.
    """

    is_absolute = True

    def __init__(
        self, dataset: Dataset, network: Network, guide: HandDetector | IPNetMethod
    ) -> None:
        self._dataset = dataset
        self._network = network
        self._guide = guide
        self._object_tracker = cache(ObjectTracker)  # one for each object's name
        self.image = dataset.depth
        self.finds_objects = network.config["objects"]
        self.centre = "detector"

    def answer(self, frames: list[Frame]) -> list[Answer]:
        return [self._answer(frame) for frame in frames]

    def _answer(self, frame: Frame) -> Answer:
        depth = DepthFrame(frame.image, frame.labels.intrinsics)
        object_number = _object_number(frame.labels, self._network)
        hands = self._hands(frame, depth, KeypointEstimator(self._network, object_number))
        skeleton = self._dataset.skeleton
        missed = np.full((JOINT_COUNT, 3), np.nan)
        joints = [skeleton.from_ours(missed if hand is None else hand.joints) for hand in hands]
        pose = None
        if object_number:
            found = [hand for hand in hands if hand is not None]
            pose = self._object_pose(OBJECT_NAMES[object_number - 1], depth, found)
        return Answer(np.array(joints), None, pose)

    def _object_pose(
        self, name: str, depth: DepthFrame, hands: list[Hypothesis]
    ) -> np.ndarray | None:
        """Returns the network's pose of the object, refined against the depth.

        If the depth does not confirm it, the tracker would report nothing. A benchmark wants an
        answer, so the unrefined pose is returned.
        """
        guesses = next((hand.object_poses for hand in hands if hand.object_poses), ())
        if not guesses:
            return None
        tracker = self._object_tracker(name)
        tracker.reset()
        meshes = [fit_hand(hand.joints, hand.side, hand.errors) for hand in hands]
        refined = tracker.update(depth, 0.0, guesses, meshes)
        return guesses[0] if refined is None else refined.pose

    def _hands(
        self, frame: Frame, depth: DepthFrame, estimator: KeypointEstimator
    ) -> list[Hypothesis | None]:
        """Returns a hypothesis, or None, for each of the set's one or two hands."""
        if isinstance(self._guide, HandDetector):
            return detected_hands(self._guide, estimator, depth, self._dataset)
        proposals = []
        for look, joints in self._guide.read([frame]):
            side = frame.labels.sides[look.hand]
            proposals.append(Proposal(look.crop.centre, wrist_to_knuckle(joints), side))
        self.centre = f"{self._guide.centre}, for the first look"

        hypotheses = estimator.estimate(depth, proposals, RunBudget(2 * len(proposals)))
        present = [each for each in hypotheses if each.presence > 0]
        return best_of_each_side(present, frame.labels.sides)
