"""Spends a run's samples on failures: kinds of scene with a high loss are drawn more often."""

from dataclasses import replace

import numpy as np
import torch

from ipnet_ros.datasets.simulated import VALIDATION_START, Shares
from ipnet_ros.errors import OptionError
from ipnet_ros.networks.registry import build_network
from ipnet_ros.training.batches import stack_samples
from ipnet_ros.training.checkpoint import Checkpoint
from ipnet_ros.training.task_choice import make_task
from ipnet_ros.training.tasks import DetectorTask, PoseTask, Task

SAMPLES_PER_KIND = 128
MAX_BOOST = 3.0
# Consecutive samples share their scenes. This far apart, each has one of its own.
_INDEX_STEP = 257


def focused(start: Checkpoint) -> Checkpoint:
    """Returns the start with scene shares that favour what its network gets wrong."""
    recipe = replace(start.recipe, scene_shares={})
    if start.learner is None or recipe.dataset:
        raise OptionError("--focus needs --start, and simulated samples")
    network = build_network(recipe.network, recipe.config)
    network.load_state_dict(start.learner["network"])
    usual = make_task(network.config, recipe)
    if not isinstance(usual, PoseTask | DetectorTask):
        raise OptionError("--focus is for IPNet and the detector")

    losses = {}
    for kind in usual.shares:
        task = make_task(network.config, replace(recipe, scene_shares={kind: 1.0}))
        losses[kind] = _mean_loss(network.eval(), task)
    shares = boosted_shares(usual.shares, losses)
    return replace(start, recipe=replace(recipe, scene_shares=shares))


def boosted_shares(shares: Shares, losses: dict[str, float]) -> dict[str, float]:
    """Raises each kind's share by its loss over the median loss. The result adds up to 1.

    No share is lowered for a small loss: scenes without a hand have the smallest, and yet they
    alone teach what is no hand.
    """
    median = np.median(list(losses.values()))
    boosted = {
        kind: share * float(np.clip(losses[kind] / median, 1, MAX_BOOST))
        for kind, share in shares.items()
    }
    total = sum(boosted.values())
    return {kind: round(share / total, 4) for kind, share in boosted.items()}


@torch.no_grad()
def _mean_loss(network: torch.nn.Module, task: Task) -> float:
    indices = VALIDATION_START + _INDEX_STEP * np.arange(SAMPLES_PER_KIND)
    batch = stack_samples([task.sample(int(index)) for index in indices])
    loss, _ = task.score(task.predict(network, batch), batch)
    return float(loss)
