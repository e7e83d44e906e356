"""A run's whole state in one file. Reading it runs no code."""

import io
import pickle
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from ipnet_ros.atomic import write_atomically
from ipnet_ros.errors import WeightsError
from ipnet_ros.runtime.torch_runner import restore_network
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.training.options import Budget, Recipe


@dataclass
class Progress:
    samples_seen: int = 0  # by these weights in all their runs, and so the index of the next sample
    samples: int = 0  # in this run, counting each reuse
    seconds: float = 0.0
    skipped_steps: int = 0


@dataclass(frozen=True)
class Checkpoint:
    recipe: Recipe
    budget: Budget
    progress: Progress
    learner: dict[str, Any] | None = None  # None before a network exists


def write_checkpoint(path: Path, checkpoint: Checkpoint) -> None:
    plain = {name: asdict(getattr(checkpoint, name)) for name in ("recipe", "budget", "progress")}
    content = io.BytesIO()
    torch.save({**plain, "learner": checkpoint.learner}, content)
    write_atomically(path, content.getvalue())


def read_checkpoint(path: Path) -> Checkpoint:
    if not path.is_file():
        raise WeightsError(f"there is no checkpoint at {path}")
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        recipe, budget, progress = (
            Recipe(**saved["recipe"]),
            Budget(**saved["budget"]),
            Progress(**saved["progress"]),
        )
        return Checkpoint(recipe, budget, progress, saved["learner"])
    except (
        pickle.UnpicklingError,
        RuntimeError,
        OSError,
        EOFError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise WeightsError(f"{path} is damaged or is not a checkpoint") from error


def checkpoint_from_weights(path: Path, budget: Budget) -> Checkpoint:
    """Weights come without optimiser state, so the run warms up again."""
    weights = read_weights(path)
    state = restore_network(weights).state_dict()
    return Checkpoint(
        Recipe(network=weights.info.kind, config=weights.info.config),
        budget,
        Progress(samples_seen=weights.info.samples_seen),
        {"network": state, "average": state, "optimisers": [], "steps": 0},
    )
