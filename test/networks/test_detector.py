import pytest
import torch
from support.tiny_networks import tiny_network

from ipnet_ros.networks.detector import detector_loss, focal_loss
from ipnet_ros.networks.registry import build_network


def test_a_cell_sees_over_a_hundred_pixels():
    overview = torch.randn(1, 6, 256, 256, requires_grad=True)
    build_network("detector", {}).eval()(overview)["heat"][0, 0, 32, 32].backward()
    assert overview.grad[0].any(0).any(0).sum() > 100


def test_focal_loss_matches_its_formula_and_spares_ignored_cells():
    heat, ignore = torch.tensor([1.0, 0.5, 0.0, 0.0]), torch.tensor([0.0, 0.0, 0.0, 1.0])
    each = 0.25 * torch.log(torch.tensor(2.0)).item()
    assert focal_loss(torch.tensor([0.0, 0.0, 0.0, 9.0]), heat, ignore) == pytest.approx(
        each * (2 + 0.5**4)
    )


@pytest.mark.parametrize("peak", [0.0, 1.0])
def test_every_parameter_gets_a_finite_gradient_with_or_without_a_hand(peak):
    network, heat = tiny_network("detector"), torch.zeros(2, 1, 8, 8)
    heat[:, :, 3, 3] = peak
    batch = {
        "heat": heat,
        "ignore": 0 * heat,
        "fields": torch.rand(2, 6, 8, 8),
        "field_weight": heat,
    }
    detector_loss(network(torch.randn(2, 6, 32, 32)), batch)[0].backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in network.parameters())
