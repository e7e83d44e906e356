"""Where a run starts: from nothing, from weights, from another run, or where it stopped."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ipnet_ros.errors import OptionError
from ipnet_ros.networks.ipnet.config import PAPER
from ipnet_ros.networks.keypoint_transformer import config as keypoint_transformer
from ipnet_ros.training.checkpoint import (
    Checkpoint,
    Progress,
    checkpoint_from_weights,
    read_checkpoint,
)
from ipnet_ros.training.dataset_recipes import for_its_samples, paper_preset, published
from ipnet_ros.training.options import Budget, Recipe, RunFolder

PRESETS: dict[str, Recipe] = {
    "ipnet": Recipe(),
    "detector": Recipe(network="detector", rate=0.004),
    "paper": Recipe(
        config=asdict(PAPER),
        batch_size=32,
        optimiser="adamw",
        rate=0.001,
        weight_decay=0.01,
        paper_loss=True,
    ),
    "keypoint_transformer": Recipe(network="keypoint_transformer", rate=0.004, warmup_steps=200),
    "keypoint_transformer_paper": Recipe(
        network="keypoint_transformer",
        config={
            name: value
            for name, value in asdict(keypoint_transformer.PAPER).items()
            if name != "warmup_samples"
        },
        batch_size=78,
        optimiser="adamw",
        rate=0.0001,
        backbone_rate_share=0.1,
        weight_decay=0.0,
    ),
}


def from_preset(
    name: str | None, config: dict[str, Any], budget: Budget | None, changes: dict[str, Any]
) -> Checkpoint:
    """A new run. On a data set, the preset's `name` and the budget default to its paper's."""
    name = name or (paper_preset(changes["dataset"]) if "dataset" in changes else "ipnet")
    if name not in PRESETS:
        raise OptionError(f"unknown network {name!r}; choose from {', '.join(PRESETS)}")
    preset = for_its_samples(replace(PRESETS[name], **changes), is_new=True)
    recipe = replace(preset, config={**preset.config, **config})
    return Checkpoint(recipe, budget or Budget(epochs=published(recipe).epochs), Progress())


def from_earlier(source: Path, budget: Budget | None, changes: dict[str, Any]) -> Checkpoint:
    """A run that goes on from `source`, which is a run's folder or a weights file.

    The sample counter goes on too, so no sample comes twice.
    """
    if source.is_dir():
        earlier = read_checkpoint(RunFolder(source).checkpoint)
    else:
        earlier = checkpoint_from_weights(source, Budget(samples=1))
        earlier = replace(earlier, recipe=_preset_for(earlier.recipe))
    elsewhere = {"setup": "", "root": "", "ho3d_root": ""} if "dataset" in changes else {}
    recipe = for_its_samples(
        replace(earlier.recipe, **{"decay": False, **elsewhere, **changes}), is_new=False
    )
    learner = earlier.learner
    if learner is not None and recipe.optimiser != earlier.recipe.optimiser:
        learner = {**learner, "optimisers": [], "steps": 0}
    budget = budget or Budget(epochs=published(recipe).epochs)
    return Checkpoint(recipe, budget, Progress(samples_seen=earlier.progress.samples_seen), learner)


def _preset_for(recipe: Recipe) -> Recipe:
    """The preset that trains this recipe's network, with its config. Weights keep no recipe."""
    preset = next(
        preset
        for preset in PRESETS.values()
        if preset.network == recipe.network and _is_published(preset) == _is_published(recipe)
    )
    return replace(preset, config=recipe.config)


def _is_published(recipe: Recipe) -> bool:
    """Whether the network is a paper's. Ours all have a U-Net as their backbone."""
    return recipe.config.get("backbone", "unet") != "unet"


def resumed(
    folder: RunFolder, budget: Budget | None, paths: dict[str, Any] | None = None
) -> Checkpoint:
    """The run in `folder` as it stopped, with a new budget or paths if those are given."""
    checkpoint = read_checkpoint(folder.checkpoint)
    return replace(
        checkpoint,
        recipe=replace(checkpoint.recipe, **paths or {}),
        budget=budget or checkpoint.budget,
    )
