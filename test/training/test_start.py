import pytest

from ipnet_ros.tracking.estimator_choice import ASSETS
from ipnet_ros.training.options import Budget
from ipnet_ros.training.start import from_earlier, from_preset

BUDGET = Budget(samples=4)


@pytest.mark.parametrize("network", ["ipnet", "keypoint_transformer", "detector"])
def test_weights_train_on_with_their_own_networks_settings(network):
    started = from_earlier(ASSETS / f"{network}.safetensors", BUDGET, {}).recipe
    fresh = from_preset(network, {}, BUDGET, {}).recipe
    for setting in ("rate", "warmup_steps", "batch_size", "optimiser"):
        assert getattr(started, setting) == getattr(fresh, setting)


def test_a_given_rate_wins():
    weights = ASSETS / "keypoint_transformer.safetensors"
    assert from_earlier(weights, BUDGET, {"rate": 0.0003}).recipe.rate == 0.0003
