"""A run's whole state in one file. Reading it runs no code."""

import io
import pickle
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch

from ipnet_ros.atomic import write_atomically
from ipnet_ros.errors import WeightsError
from ipnet_ros.networks.registry import stored_config
from ipnet_ros.runtime.torch_runner import restore_network
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.training.options import Budget, Recipe


@dataclass
class Progress:
    """How far a run has come, over all the times that it was resumed."""

    samples_seen: int = 0  # by these weights in all their runs, and so the index of the next sample
    samples: int = 0  # in this run, counting each reuse from the pool
    seconds: float = 0.0
    skipped_steps: int = 0  # whose gradient was not finite


@dataclass(frozen=True)
class Checkpoint:
    """All that a run starts or resumes from."""

    recipe: Recipe
    budget: Budget
    progress: Progress
    learner: dict[str, Any] | None = None  # `Learner.state()`, or None for a new network


# What torch raises for a damaged file, and the dataclasses for one that holds something else.
_BAD_FILE_ERRORS = (
    pickle.UnpicklingError,
    RuntimeError,
    OSError,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
)


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    """Writes the checkpoint as plain data and tensors. An interruption leaves the old file."""
    saved = {
        "recipe": asdict(checkpoint.recipe),
        "budget": asdict(checkpoint.budget),
        "progress": asdict(checkpoint.progress),
        "learner": checkpoint.learner,
    }
    content = io.BytesIO()
    torch.save(saved, content)
    write_atomically(path, content.getvalue())


def read_checkpoint(path: Path) -> Checkpoint:
    """Reads a checkpoint, with its tensors on the CPU."""
    if not path.is_file():
        raise WeightsError(f"there is no checkpoint at {path}")
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        recipe = Recipe(**saved["recipe"])
        return Checkpoint(
            recipe=replace(recipe, config=stored_config(recipe.network, recipe.config)),
            budget=Budget(**saved["budget"]),
            progress=Progress(**saved["progress"]),
            learner=saved["learner"],
        )
    except _BAD_FILE_ERRORS as error:
        raise WeightsError(f"{path} is damaged or is not a checkpoint") from error


def checkpoint_from_weights(path: Path, budget: Budget) -> Checkpoint:
    """Returns a start from a weights file. It has no optimiser state, so the run warms up again."""
    weights = read_weights(path)
    state = restore_network(weights).state_dict()
    kind = weights.info.kind
    return Checkpoint(
        Recipe(network=kind, config=stored_config(kind, weights.info.config)),
        budget,
        Progress(samples_seen=weights.info.samples_seen),
        {"network": state, "average": state, "optimisers": [], "steps": 0},
    )
