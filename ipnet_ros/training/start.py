"""Where a run starts: from nothing, from weights, as a branch of another run, or where it stopped."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ipnet_ros.errors import OptionError
from ipnet_ros.networks.ipnet.config import PAPER
from ipnet_ros.training.checkpoint import Checkpoint, Progress, checkpoint_from_weights, read_checkpoint
from ipnet_ros.training.options import Budget, Recipe, RunFolder

PRESETS: dict[str, Recipe] = {
    "ipnet": Recipe(),
    "detector": Recipe(network="detector", batch_size=32),
    "paper": Recipe(
        config=asdict(PAPER), batch_size=32, optimiser="adamw", rate=0.001, weight_decay=0.01, paper_loss=True
    ),
}


def from_preset(name: str, config: dict[str, Any], budget: Budget, changes: dict[str, Any]) -> Checkpoint:
    if name not in PRESETS:
        raise OptionError(f"unknown network {name!r}; choose from {', '.join(PRESETS)}")
    preset = PRESETS[name]
    return Checkpoint(replace(preset, config={**preset.config, **config}, **changes), budget, Progress())


def from_earlier(source: Path, budget: Budget, changes: dict[str, Any]) -> Checkpoint:
    """`source` is a run's folder or a weights file. The sample counter goes on, so no sample comes twice."""
    if source.is_dir():
        earlier = read_checkpoint(RunFolder(source).checkpoint)
    else:
        earlier = checkpoint_from_weights(source, budget)
    recipe, learner = replace(earlier.recipe, **{"decay": False, **changes}), earlier.learner
    if learner is not None and recipe.optimiser != earlier.recipe.optimiser:
        learner = {**learner, "optimisers": [], "steps": 0}
    return Checkpoint(recipe, budget, Progress(samples_seen=earlier.progress.samples_seen), learner)


def resumed(folder: RunFolder, budget: Budget | None) -> Checkpoint:
    checkpoint = read_checkpoint(folder.checkpoint)
    return replace(checkpoint, budget=budget or checkpoint.budget)
