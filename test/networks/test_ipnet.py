from dataclasses import asdict

import pytest
import torch
from support.tiny_networks import rough_inputs, shaken, tiny_network

from ipnet_ros.errors import OptionError
from ipnet_ros.networks.ipnet.config import PAPER
from ipnet_ros.networks.ipnet.exchange import first_in_ball
from ipnet_ros.networks.ipnet.graph import SemanticGraphLayer
from ipnet_ros.networks.ipnet.loss import claim_loss, head_loss, paper_pose_loss, pose_loss
from ipnet_ros.networks.ipnet.votes import decode, encode
from ipnet_ros.networks.registry import build_network

PUBLISHED_DESIGN = {"grid_points": False, "residual_votes": False, "depth_only": True, "stages": 3}
VARIANTS = {
    "default": {},
    "published design": {**PUBLISHED_DESIGN, "hand_model_stages": [0, 1, 2]},
    "image only": {"stages": 0, "hand_model_stages": []},
    "no position": {"point_position": False},
    "no pose encoding": {"pose_encoding": False},
    "no image features": {"image_features": False},
    "no aggregation": {"local_aggregation": False},
    "no interaction": {"graph_layers": 0},
    "no hand model": {"hand_model_stages": []},
    "inverse distance": {"gated_propagation": False},
    "23 joints": {
        "joints": {"hub": 20, "fingers": torch.arange(20).view(5, 4).tolist(), "loose": [21, 22]}
    },
}


def labels(config, count=4):
    return {
        "joints": 0.3 * torch.randn(count, config.joints.count, 3),
        "vertices": 0.3 * torch.randn(count, config.vertices, 3),
        "present": torch.ones(count),
        "is_right": torch.ones(count),
        "pose_weight": torch.ones(count),
        "holding": torch.ones(count),
        "holding_weight": torch.ones(count),
        "touching": torch.ones(count),
        "touching_weight": torch.ones(count),
    }


def whole_loss(network, crops, batch, loss=pose_loss):
    prediction = network.predict(crops)
    return (
        loss(prediction, batch, network.config)
        + claim_loss(prediction, batch)
        + head_loss(prediction.outputs, batch)
    )


def without_gradient(network):
    return [
        name
        for name, p in network.named_parameters()
        if p.grad is None or not (p.grad.isfinite().all() & p.grad.any())
    ]


@pytest.mark.parametrize("loss", [pose_loss, paper_pose_loss])
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_parameter_gets_a_gradient(variant, loss):
    network = tiny_network(**VARIANTS[variant])
    whole_loss(network, rough_inputs(), labels(network.config), loss).backward()
    assert without_gradient(network) == []


def test_the_published_sizes_train():
    pytest.importorskip("timm")
    network = build_network("ipnet", asdict(PAPER))
    convnext_tiny = 27.82e6
    published_decoder = 4.64e6
    size = sum(parameter.numel() for parameter in network.backbone.parameters())
    assert size == pytest.approx(convnext_tiny + published_decoder, rel=0.002)
    whole_loss(
        network, rough_inputs(2, (4, 128, 128)), labels(PAPER, 2), paper_pose_loss
    ).backward()
    assert without_gradient(network) == []


def test_true_votes_decode_to_the_joints_whatever_the_background_says():
    joints = 0.2 * torch.rand(2, 21, 3)
    positions = 0.2 * torch.rand(2, 3, 30)
    valid = (torch.arange(30) < 20).float().expand(2, 1, -1)
    logits = torch.randn(2, 21, 30) + 50 * (1 - valid)
    votes = decode(encode(joints, positions, valid, 0.8), logits, positions, valid, 0.8)
    torch.testing.assert_close(votes.joints, joints)
    assert votes.spread().max() < 1e-5


def test_a_joint_out_of_reach_gets_no_vote():
    code = encode(
        torch.tensor([[[0.4, 0, 0], [0.9, 0, 0]]]), torch.zeros(1, 3, 1), torch.ones(1, 1, 1), 0.8
    )
    assert code.closeness.flatten().tolist() == pytest.approx([0.5, 0])
    assert code.direction[0, 0].flatten().tolist() == pytest.approx([1, 0])


def test_a_ball_takes_its_first_members_and_pads_with_the_first():
    distances = torch.tensor([[9.0, 0.9, 9.0, 0.1, 0.5, 0.0], [9.0, 9.0, 0.5, 9.0, 0.2, 9.0]])
    assert first_in_ball(distances**2, 1.0, 3).tolist() == [[1, 3, 4], [2, 4, 2]]


def test_a_graph_layer_passes_features_along_bones_only():
    layer = SemanticGraphLayer(PAPER.joints, 32).eval()
    features = torch.randn(1, 21, 32)
    changed = features.clone()
    changed[0, 5] += 1
    assert (layer(changed) != layer(features)).any(-1)[0].nonzero().flatten().tolist() == [0, 5, 6]


def test_a_crop_gets_the_same_answer_alone_and_in_a_batch():
    crops = rough_inputs()
    network = shaken(tiny_network(), crops)
    together = network(crops)
    alone = network(crops[2:3])
    for name in network.OUTPUTS:
        torch.testing.assert_close(alone[name], together[name][2:3], atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("variant", ["default", "published design"])
def test_empty_crops_without_a_hand_give_finite_gradients(variant):
    network = tiny_network(**VARIANTS[variant])
    crops = rough_inputs()
    crops[:, 2] = 1
    crops[:, 3] = 0
    batch = {**labels(network.config), "present": torch.zeros(4), "pose_weight": torch.zeros(4)}
    whole_loss(network, crops, batch).backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


def test_the_error_head_learns_the_mean_distance_and_leaves_the_joints_alone():
    joints = torch.zeros(2, 1, 3, requires_grad=True)
    error = torch.tensor(0.2, requires_grad=True)
    ones = torch.ones(2)
    batch = {
        "joints": torch.tensor([[[0.1, 0, 0]], [[0, 0.3, 0]]]),
        "present": ones,
        "is_right": ones,
    }
    head_loss(
        {"joints": joints, "errors": error.expand(2, 1), "presence": ones, "is_right": ones}, batch
    ).backward()
    assert error.grad == pytest.approx(0, abs=1e-4)
    assert joints.grad is None


def test_holding_is_learnt_only_from_crops_in_which_it_is_certain():
    logits = torch.zeros(3, requires_grad=True)
    batch = labels(PAPER, 3)
    batch["holding"] = torch.tensor([1.0, 0.0, 1.0])
    batch["holding_weight"] = torch.tensor([1.0, 1.0, 0.0])
    outputs = {"joints": batch["joints"], "errors": torch.ones(3, 21), "holding": logits}
    outputs |= {"presence": torch.ones(3), "is_right": torch.ones(3)}
    head_loss(outputs, batch).backward()
    assert logits.grad.sign().tolist() == [-1, 1, 0]


@pytest.mark.parametrize("verdict", ["holding", "touching"])
@pytest.mark.parametrize("is_wanted", [True, False])
def test_a_network_gives_an_optional_verdict_only_if_its_config_does(verdict, is_wanted):
    network = tiny_network(**{verdict: is_wanted})
    assert tuple(network(rough_inputs())) == network.OUTPUTS
    assert (verdict in network.OUTPUTS) == is_wanted


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"colour": True}, "colour"),
        ({"crop_size": 30}, "multiple of 8"),
        ({"points": 1000}, "points must be"),
        ({"stages": 1}, "hand_model_stages"),
        ({"backbone": "vgg"}, "choose from"),
        ({"joints": {"loose": [3]}}, "joint set"),
    ],
)
def test_a_bad_config_is_refused_by_name(changes, complaint):
    with pytest.raises(OptionError, match=complaint):
        tiny_network(**changes)


def test_the_shortcuts_outside_training_give_the_layer_by_layer_answer():
    inputs = rough_inputs()
    network = shaken(tiny_network(), inputs)
    expected = network(inputs)
    for module in network.modules():
        module.training = not isinstance(module, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d)
    torch.testing.assert_close(network(inputs), expected)
