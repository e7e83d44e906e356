import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation
from support.tiny_networks import rough_inputs, shaken, tiny_network
from torch.nn import functional

from ipnet_ros.datasets.simulated_pairs import blank_pair_sample
from ipnet_ros.errors import OptionError
from ipnet_ros.networks.keypoint_transformer import loss, tokens
from ipnet_ros.networks.keypoint_transformer.config import PAPER, KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.network import BACKGROUND, OBJECT
from ipnet_ros.networks.keypoint_transformer.object_boxes import ObjectBoxes
from ipnet_ros.networks.keypoint_transformer.published import query_visibility
from ipnet_ros.networks.keypoint_transformer.rotations import gram_schmidt
from ipnet_ros.objects.models import OBJECT_NAMES
from ipnet_ros.runtime import load_network
from ipnet_ros.runtime.export import export_network
from ipnet_ros.runtime.torch_runner import restore_network
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.training.keypoint_task import KeypointTask

VARIANTS = {
    "points": {},
    "bones": {
        "representation": "bones",
        "padded": True,
        "pre_norm": False,
        "warmup_samples": 9,
        "hypotheses": 1,
    },
    "2.5d": {"representation": "2.5d", "objects": False},
    "angles": {"representation": "angles"},
    "cnn_sa": {"representation": "2.5d", "architecture": "cnn_sa"},
    "cnn_sa_ca": {"representation": "2.5d", "architecture": "cnn_sa_ca"},
}


def tiny(variant):
    return tiny_network("keypoint_transformer", **VARIANTS[variant])


def blank_batch(count=2):
    batch = {
        name: torch.tensor(np.array([value] * count))
        for name, value in blank_pair_sample(4, 32, 8).items()
    }
    return batch | {"crop": rough_inputs(count), "guided": torch.ones(count)}


def loss_of(network, batch):
    task = KeypointTask(network.config)
    return task.score(task.predict(network, batch), batch)[0]


@pytest.mark.parametrize("variant", VARIANTS)
def test_every_parameter_gets_a_finite_gradient_even_from_a_batch_without_labels(variant):
    network = tiny(variant)
    loss_of(network, blank_batch()).backward()
    assert [
        name
        for name, p in network.named_parameters()
        if p.grad is None or not p.grad.isfinite().all()
    ] == []


@pytest.mark.parametrize("variant", ["points", "bones"])
def test_the_exported_graph_gives_torchs_answers(variant, tmp_path):
    inputs = torch.cat([rough_inputs(), torch.full((4, 1, 32, 32), 3.0)], 1)
    export_network(shaken(tiny(variant), inputs), path := tmp_path / "weights.safetensors")
    expected = restore_network(read_weights(path)).eval()(inputs)
    for name, found in load_network(path, kind="keypoint_transformer")(inputs.numpy()).items():
        np.testing.assert_allclose(found, expected[name].detach(), atol=1e-3, err_msg=name)


def test_peaks_come_first_and_suppress_their_neighbours():
    heat = torch.zeros(1, 1, 8, 8)
    heat[0, 0, 1, 1] = 1.0
    heat[0, 0, 1, 2] = 0.9
    heat[0, 0, 6, 5] = 0.3
    heat[0, 0, 4, 0] = 0.05
    cells, real = tokens.highest_peaks(heat, 4, radius=1)
    assert cells.tolist() == [[9, 53, 10, 32]]
    assert real.tolist() == [[1, 1, 0, 0]]


def test_during_warm_up_the_keypoints_are_the_true_joints_and_mask():
    network = tiny("bones")
    batch = blank_batch()
    batch["pixels"][:, 1, 0] = torch.tensor([0.375, -0.625])
    batch["valid"][:, 1, 0] = 1
    batch["object_mask"][:, 6, :2] = 1
    batch["guided"][1] = 0
    cells, real = KeypointTask(network.config).predict(network, batch).tokens.keypoints
    assert sorted(cells[0][real[0] > 0].tolist()) == [1 * 8 + 5, 48, 49]
    assert not real[1].any()


def test_levels_are_sampled_as_by_grid_sample():
    level = torch.randn(1, 3, 4, 4)
    cells = torch.tensor([[0, 7, 29, 63]])
    grid = torch.stack([cells % 8, cells // 8], -1)[:, None] / 3.5 - 1
    expected = functional.grid_sample(level, grid, align_corners=True)[:, :, 0].transpose(1, 2)
    np.testing.assert_allclose(tokens.sample_levels([level], cells, 8), expected, atol=1e-5)


def test_a_token_is_labelled_with_the_joint_nearest_the_camera():
    batch = blank_batch(1)
    batch["pixels"][:] = -0.875
    batch["object_mask"][0, 0, 3] = 1
    batch["valid"][0, 0, 4] = batch["valid"][0, 1, 8] = 1
    batch["joints"][0, 1, 8, 2] = -0.01
    batch["joints"][0, 0, 0, 2] = -0.1
    classes = loss.token_classes(torch.tensor([[0, 40, 3, 4]]), 2, batch, tiny("points").config)
    assert classes.tolist() == [[21 + 8, BACKGROUND, OBJECT, BACKGROUND]]


def test_a_fingers_queries_see_only_each_other_and_the_objects_see_all():
    sees = query_visibility(PAPER)
    assert sees[5].nonzero().flatten().tolist() == [4, 5, 6, 7]
    assert sees[40].sum() == 1
    assert sees[41:].all()
    assert query_visibility(replace(PAPER, representation="2.5d"))[21].all()
    assert query_visibility(replace(PAPER, representation="angles"))[
        0
    ].nonzero().flatten().tolist() == [
        0,
        33,
        34,
    ]


@pytest.mark.parametrize(
    ("name", "degrees", "is_same"),
    [("cracker_box", 180, True), ("cracker_box", 90, False), ("bowl", 35, True)],
)
def test_a_symmetric_pose_costs_nothing(name, degrees, is_same):
    truth = gram_schmidt(torch.tensor([[1.0, 2, 3, -1, 0, 2]]))
    offer = (
        truth
        @ torch.tensor(Rotation.from_rotvec([0, 0, math.radians(degrees)]).as_matrix()).float()
    )
    number = torch.tensor([1.0 + OBJECT_NAMES.index(name)])
    assert (
        ObjectBoxes()(number, offer[None, None], torch.zeros(1, 1, 3), truth).item() < 1e-5
    ) == is_same


def test_the_cameras_target_is_the_least_squares_fit_to_the_valid_joints():
    points = 0.1 * torch.randn(1, 42, 2)
    pixels = 380 * points + torch.tensor([60.0, 70])
    valid = torch.ones(1, 42)
    pixels[:, :5] = 0
    valid[:, :5] = 0
    np.testing.assert_allclose(
        loss.weak_perspective(points, pixels, valid)[0].tolist(),
        [380.0, 60.0, 70.0],
        rtol=1e-3,
        atol=0,
    )


@pytest.mark.parametrize(
    "change", [{"colour": True}, {"representation": "mesh"}, {"heads": 7}, {"hand_tokens": 0}]
)
def test_an_impossible_config_is_refused(change):
    with pytest.raises(OptionError):
        KeypointTransformerConfig(**change)
