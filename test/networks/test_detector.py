import math

import pytest
import torch
from support.tiny_networks import tiny_network

from ipnet_ros.camera.overview import OVERVIEW_CHANNELS
from ipnet_ros.networks.detector import detector_loss, focal_loss
from ipnet_ros.networks.detector_fields import DEPTH, DEPTH_ERROR, TARGET_COUNT
from ipnet_ros.networks.registry import build_network


def labels(peak=1.0):
    heat = torch.zeros(2, 1, 8, 8)
    heat[:, :, 3, 3] = peak
    return {
        "heat": heat,
        "centre_weight": heat,
        "field_weight": heat,
        "ignore": torch.zeros_like(heat),
        "has_surface": torch.ones_like(heat),
        "fields": torch.rand(2, TARGET_COUNT, 8, 8),
    }


def test_a_cell_sees_over_a_hundred_pixels():
    overview = torch.randn(1, OVERVIEW_CHANNELS, 256, 256, requires_grad=True)
    build_network("detector", {}).eval()(overview)["heat"][0, 0, 32, 32].backward()
    assert overview.grad[0].any(0).any(0).sum() > 100


def test_focal_loss_matches_its_formula_and_spares_ignored_cells():
    batch = {
        "heat": torch.tensor([[1.0, 0.5, 0.0, 0.0]]),
        "centre_weight": torch.tensor([[1.0, 0.0, 0.0, 0.0]]),
        "ignore": torch.tensor([[0.0, 0.0, 0.0, 1.0]]),
    }
    at_even_odds = 0.25 * math.log(2)
    loss = focal_loss(torch.tensor([[0.0, 0.0, 0.0, 9.0]]), batch)
    assert loss == pytest.approx(at_even_odds * (2 + 0.5**4))


@pytest.mark.parametrize("depth_votes", [True, False])
@pytest.mark.parametrize("peak", [0.0, 1.0])
def test_every_parameter_gets_a_finite_gradient_with_or_without_a_hand(peak, depth_votes):
    network = tiny_network("detector", depth_votes=depth_votes)
    outputs = network(torch.randn(2, OVERVIEW_CHANNELS, 32, 32))
    detector_loss(outputs, labels(peak))[0].backward()
    assert outputs["fields"].shape[1] == TARGET_COUNT + depth_votes
    assert all(p.grad.isfinite().all() and p.grad.any() for p in network.parameters())


@pytest.mark.parametrize(("claimed_error", "pull"), [(0.1, 1), (2.0, -1)])
def test_the_expected_error_of_a_depth_is_drawn_towards_the_actual_one(claimed_error, pull):
    batch = labels()
    fields = torch.cat([batch["fields"], torch.zeros(2, 1, 8, 8)], 1)
    fields[:, DEPTH] += 0.5
    fields[:, DEPTH_ERROR] = math.log(claimed_error)
    fields.requires_grad_()
    detector_loss({"heat": batch["heat"], "fields": fields}, batch)[0].backward()
    assert -fields.grad[:, DEPTH_ERROR].sum().sign() == pull


def test_a_cell_without_a_surface_is_not_taught_a_depth():
    batch = labels() | {"has_surface": torch.zeros(2, 1, 8, 8)}
    fields = torch.zeros(2, TARGET_COUNT + 1, 8, 8, requires_grad=True)
    detector_loss({"heat": batch["heat"], "fields": fields}, batch)[0].backward()
    assert fields.grad.any()
    assert not fields.grad[:, DEPTH].any()
    assert not fields.grad[:, DEPTH_ERROR].any()
