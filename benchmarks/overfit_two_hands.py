"""Shows that each variant of the Keypoint Transformer can overfit 8 simulated scenes.

python benchmarks/overfit_two_hands.py [--steps N] [--backbone-steps N] [VARIANT ...]
"""

import argparse
from dataclasses import replace
from itertools import count, islice

import numpy as np
import torch

from ipnet_ros.datasets.simulated_pairs import pair_sample
from ipnet_ros.networks.keypoint_transformer.config import PAPER, KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.network import KeypointTransformer
from ipnet_ros.networks.keypoint_transformer.published import BINS
from ipnet_ros.runtime import resolve_device
from ipnet_ros.training.keypoint_task import KeypointTask
from ipnet_ros.training.learner import Learner
from ipnet_ros.training.options import Recipe

SAMPLES = 8
WARM_UP_STEPS = 20
SMALL = KeypointTransformerConfig()
BASELINE = replace(SMALL, representation="2.5d", objects=False)
VARIANTS = {
    "points": SMALL,
    "bones": replace(SMALL, representation="bones"),
    "2.5d": BASELINE,
    "angles": replace(SMALL, representation="angles"),
    "cnn_sa": replace(BASELINE, architecture="cnn_sa"),
    "cnn_sa_ca": replace(BASELINE, architecture="cnn_sa_ca"),
    "paper": PAPER,
    "paper_large": replace(
        PAPER, backbone="resnet50_large", decoder_layers=6, representation="angles"
    ),
}


def fixed_batch(config: KeypointTransformerConfig, device: str) -> dict[str, torch.Tensor]:
    """Returns one view each of the first scenes that show two whole hands and an object."""

    def shows_everything(sample: dict[str, np.ndarray]) -> bool:
        is_inside = np.abs(sample["pixels"]).max() < 1
        return sample["present"].all() and sample["object_present"] and is_inside

    indices = count(0, 8)  # Each scene has eight views.
    samples = (pair_sample(index, config.crop_size, config.heatmap_size) for index in indices)
    chosen = list(islice(filter(shows_everything, samples), SAMPLES))
    batch = {
        name: torch.tensor(np.array([sample[name] for sample in chosen]), device=device)
        for name in chosen[0]
    }
    if config.colour:  # The simulator has no colour, so x, y and z stand in for it.
        batch["crop"] = (batch["crop"][:, :3] / 2 + 0.5).clamp(0, 1)
    return batch


def overfit(
    config: KeypointTransformerConfig, steps: int, backbone_steps: int | None, device: str
) -> str:
    """Trains on one batch, and returns a line with the network's size and its final errors."""
    torch.manual_seed(0)
    task = KeypointTask(config)
    batch = fixed_batch(config, device)
    network = KeypointTransformer(replace(config, dropout=0.0))  # Dropout hinders overfitting.
    learner = Learner(network, task, Recipe(), device)
    peak_rate = 0.003 if config.pre_norm else 0.001
    for step in range(steps):
        if step == backbone_steps:
            network.backbone.requires_grad_(False)
            learner = Learner(network, task, Recipe(), device)
        warmup = (step + 1) / WARM_UP_STEPS
        decay = 2 * (1 - step / steps)  # over the second half
        learner.step(batch, peak_rate * min(warmup, 1, decay))

    with torch.no_grad():
        prediction = task.predict(network.eval(), batch)
        _, figures = task.score(prediction, batch)
    names = ("relative_mm", "mrrpe_mm", "corners_mm")
    shown = {name: figures[name] for name in names if name in figures}
    if config.representation == "2.5d":
        # Its millimetres include a weak-perspective camera's error, so its own outputs are shown.
        errors = prediction.outputs["joints"] - batch["joints"]
        from_wrist = errors - errors[:, :, :1]
        pixel_errors = prediction.outputs["pixels"] - batch["pixels"]
        shown["depth_mm"] = 1000 * from_wrist[..., 2].abs().mean()
        shown["pixels"] = BINS / 2 * pixel_errors.norm(dim=-1).mean()
    millions = sum(parameter.numel() for parameter in network.parameters()) / 1e6
    columns = [f"{name} {value:.2f}" for name, value in shown.items()]
    return "  ".join([f"{millions:5.1f} M", *columns])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", default=list(VARIANTS), help=", ".join(VARIANTS))
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument(
        "--backbone-steps",
        type=int,
        help="freeze the image network after so many steps, to save time",
    )
    arguments = parser.parse_args()
    device = resolve_device("auto")
    for name in arguments.variants:
        figures = overfit(VARIANTS[name], arguments.steps, arguments.backbone_steps, device)
        print(f"{name:12}{figures}", flush=True)


if __name__ == "__main__":
    main()
