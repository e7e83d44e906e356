"""Two looks inside the Keypoint Transformer: where a joint's query attends, and what wrong keypoints do."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.pair_crop import pair_crop
from ipnet_ros.errors import OptionError, WeightsError
from ipnet_ros.evaluation.pair_suite import PairCase
from ipnet_ros.hand.skeleton import BONES, JOINT_NAMES, SIDES, wrist_to_knuckle
from ipnet_ros.networks.keypoint_transformer.tokens import Keypoints
from ipnet_ros.runtime import Network
from ipnet_ros.runtime.torch_runner import restore_network
from ipnet_ros.runtime.weights import Weights, read_weights

NOISY_KEYPOINTS = 30
QUERY_NAMES = [f"{side}_{joint}" for side in SIDES for joint in JOINT_NAMES]
_ZOOM, _LARGEST_DISC = 5, 22
_BONE_COLOURS, _DISC, _JOINT = ((255, 170, 60), (90, 200, 90)), (40, 40, 235), (0, 230, 255)


def _restored(path: Path) -> tuple[Weights, Any]:
    weights = read_weights(path)
    if (
        weights.info.kind != "keypoint_transformer"
        or weights.info.config["representation"] != "points"
    ):
        raise WeightsError(f"{path} is not a Keypoint Transformer that the tracker can use")
    return weights, restore_network(weights).eval().requires_grad_(False)


def with_noisy_keypoints(path: Path, change: str) -> Network:
    """The network with 30 random pixels `added` to the hands' keypoints, or with only 30 of those `kept`."""
    if change not in ("added", "kept"):
        raise OptionError(f"noisy keypoints are added or kept, not {change!r}")
    weights, network = _restored(path)
    generator = torch.Generator().manual_seed(0)

    def edit(keypoints: Keypoints) -> Keypoints:
        cells, real = keypoints
        if change == "kept":
            kept = torch.randperm(cells.shape[1], generator=generator)[:NOISY_KEYPOINTS]
            return Keypoints(cells[:, kept], real[:, kept])
        added = torch.randint(
            network.config.heatmap_size**2, (len(cells), NOISY_KEYPOINTS), generator=generator
        )
        return Keypoints(
            torch.cat([cells, added], 1), torch.cat([real, torch.ones(added.shape)], 1)
        )

    def run(batch: np.ndarray) -> dict[str, np.ndarray]:
        return {
            name: output.numpy() for name, output in network(torch.from_numpy(batch), edit).items()
        }

    return Network(weights, "cpu", run)


def attention_picture(path: Path, joint: str, case: PairCase) -> np.ndarray:
    """A BGR crop about the true hands, with a disc at each keypoint as large as the joint's attention to it."""
    if joint not in QUERY_NAMES:
        raise OptionError(
            f"unknown joint {joint!r}; put left_ or right_ before one of {', '.join(JOINT_NAMES)}"
        )
    network, query = _restored(path)[1], QUERY_NAMES.index(joint)
    truth = np.array([hand.joints for hand in case.hands])
    crop, size = pair_crop(truth.mean(axis=1), wrist_to_knuckle(truth)), network.config.crop_size
    image = crop.cut(DepthFrame(case.frames[-1], case.intrinsics), size)
    prediction = network.predict(torch.from_numpy(image)[None], torch.zeros(1))

    grey = (127.5 * (1 - image[2])).astype(np.uint8)
    picture = cv2.cvtColor(
        cv2.resize(grey, None, None, _ZOOM, _ZOOM, cv2.INTER_NEAREST), cv2.COLOR_GRAY2BGR
    )
    joints, distance = prediction.outputs["joints"][0].numpy(), np.linalg.norm(crop.centre)
    slopes = joints[..., :2] / crop.half_m * distance / (distance + joints[..., 2:])
    pixels = ((slopes + 1) * len(picture) / 2).astype(int)
    for hand, colour in zip(pixels.tolist(), _BONE_COLOURS, strict=True):
        for parent, child in BONES:
            cv2.line(picture, hand[parent], hand[child], colour, 1, cv2.LINE_AA)
    weights, cells = (
        prediction.attention[0, :, query].mean(0).numpy(),
        prediction.tokens.keypoints.cells[0].numpy(),
    )
    side = network.config.heatmap_size
    centres = ((np.column_stack([cells % side, cells // side]) + 0.5) * len(picture) / side).astype(
        int
    )
    for centre, weight in zip(centres.tolist(), weights / weights.max(), strict=True):
        cv2.circle(picture, centre, round(_LARGEST_DISC * weight), _DISC, -1, cv2.LINE_AA)
    cv2.drawMarker(
        picture, pixels.reshape(-1, 2)[query].tolist(), _JOINT, cv2.MARKER_TILTED_CROSS, 14, 2
    )
    return picture
