"""Two experiments on the Keypoint Transformer: wrong keypoints, and where a joint attends."""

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
_ZOOM = 5
_LARGEST_DISC_PX = 22
# In BGR.
_BONE_COLOURS = ((255, 170, 60), (90, 200, 90))  # left, right
_DISC_COLOUR = (40, 40, 235)
_JOINT_COLOUR = (0, 230, 255)


def _load_in_torch(path: Path) -> tuple[Weights, Any]:
    weights = read_weights(path)
    info = weights.info
    if info.kind != "keypoint_transformer" or info.config["representation"] != "points":
        raise WeightsError(f"{path} is not a Keypoint Transformer that the tracker can use")
    return weights, restore_network(weights).eval().requires_grad_(False)


def with_noisy_keypoints(path: Path, change: str) -> Network:
    """Loads a network whose hand keypoints are spoilt before it samples them.

    With `added`, 30 random pixels join them. With `kept`, all but a random 30 are dropped.
    """
    if change not in ("added", "kept"):
        raise OptionError(f"noisy keypoints are added or kept, not {change!r}")
    weights, network = _load_in_torch(path)
    generator = torch.Generator().manual_seed(0)

    def keep_some(keypoints: Keypoints) -> Keypoints:
        kept = torch.randperm(keypoints.cells.shape[1], generator=generator)[:NOISY_KEYPOINTS]
        return Keypoints(keypoints.cells[:, kept], keypoints.real[:, kept])

    def add_some(keypoints: Keypoints) -> Keypoints:
        shape = (len(keypoints.cells), NOISY_KEYPOINTS)
        added = torch.randint(network.config.heatmap_size**2, shape, generator=generator)
        return Keypoints(
            cells=torch.cat([keypoints.cells, added], 1),
            real=torch.cat([keypoints.real, torch.ones(shape)], 1),
        )

    def run(batch: np.ndarray) -> dict[str, np.ndarray]:
        outputs = network(torch.from_numpy(batch), keep_some if change == "kept" else add_some)
        return {name: output.numpy() for name, output in outputs.items()}

    return Network(weights, "cpu", run)


def attention_picture(path: Path, joint: str, case: PairCase) -> np.ndarray:
    """Returns a BGR picture of the crop round a case's hands, with the predicted skeletons.

    A cross marks `joint`. Each keypoint has a disc whose radius is that joint's attention to it.
    """
    if joint not in QUERY_NAMES:
        raise OptionError(
            f"unknown joint {joint!r}; put left_ or right_ before one of {', '.join(JOINT_NAMES)}"
        )
    query = QUERY_NAMES.index(joint)
    _, network = _load_in_torch(path)
    true_joints = np.array([hand.joints for hand in case.hands])
    crop = pair_crop(true_joints.mean(axis=1), wrist_to_knuckle(true_joints))
    image = crop.cut(DepthFrame(case.frames[-1], case.intrinsics), network.config.crop_size)
    no_object = torch.zeros(1)
    prediction = network.predict(torch.from_numpy(image)[None], no_object)

    grey = (127.5 * (1 - image[2])).astype(np.uint8)  # from z, with the near face white
    enlarged = cv2.resize(grey, None, None, _ZOOM, _ZOOM, cv2.INTER_NEAREST)
    picture = cv2.cvtColor(enlarged, cv2.COLOR_GRAY2BGR)
    size = len(picture)

    joints = prediction.outputs["joints"][0].numpy()
    distance = np.linalg.norm(crop.centre)
    projected = joints[..., :2] / crop.half_m * distance / (distance + joints[..., 2:])
    joint_pixels = ((projected + 1) * size / 2).astype(int)
    for hand, colour in zip(joint_pixels.tolist(), _BONE_COLOURS, strict=True):
        for parent, child in BONES:
            cv2.line(picture, hand[parent], hand[child], colour, 1, cv2.LINE_AA)

    attention = prediction.attention[0, :, query].mean(0).numpy()  # over the heads
    heatmap_size = network.config.heatmap_size
    rows, columns = np.divmod(prediction.tokens.keypoints.cells[0].numpy(), heatmap_size)
    centres = ((np.column_stack([columns, rows]) + 0.5) * size / heatmap_size).astype(int)
    for centre, share in zip(centres.tolist(), attention / attention.max(), strict=True):
        radius = round(_LARGEST_DISC_PX * share)
        cv2.circle(picture, centre, radius, _DISC_COLOUR, cv2.FILLED, cv2.LINE_AA)

    marked = joint_pixels.reshape(-1, 2)[query].tolist()
    cv2.drawMarker(picture, marked, _JOINT_COLOUR, cv2.MARKER_TILTED_CROSS, 14, 2)
    return picture
