"""Shows that each variant of the Keypoint Transformer can learn 8 simulated scenes of two hands and an object by heart.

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
from ipnet_ros.runtime import resolve_device
from ipnet_ros.training.keypoint_task import KeypointTask
from ipnet_ros.training.learner import Learner
from ipnet_ros.training.options import Recipe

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


def eight_samples(config: KeypointTransformerConfig, device: str) -> dict[str, torch.Tensor]:
    samples = (pair_sample(index, config.crop_size, config.heatmap_size) for index in count(0, 8))
    whole = (
        s
        for s in samples
        if s["present"].all() and s["object_present"] and np.abs(s["pixels"]).max() < 1
    )
    chosen = list(islice(whole, 8))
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
    torch.manual_seed(0)
    task, batch = KeypointTask(config), eight_samples(config, device)
    network = KeypointTransformer(
        replace(config, dropout=0.0)
    )  # Dropout is there to prevent just this.
    learner = Learner(network, task, Recipe(), device)
    for step in range(steps):
        if step == backbone_steps:
            network.backbone.requires_grad_(False)
            learner = Learner(network, task, Recipe(), device)
        learner.step(
            batch,
            (0.003 if config.pre_norm else 0.001) * min((step + 1) / 20, 1, 2 * (1 - step / steps)),
        )
    with torch.no_grad():
        prediction = task.predict(network.eval(), batch)
        figures = task.score(prediction, batch)[1]
    shown = {
        name: figures[name] for name in ("relative_mm", "mrrpe_mm", "corners_mm") if name in figures
    }
    if (
        config.representation == "2.5d"
    ):  # Its millimetres include the error of a weak-perspective camera.
        misses = prediction.outputs["joints"] - batch["joints"]
        shown["depth_mm"] = 1000 * (misses - misses[:, :, :1])[..., 2].abs().mean()
        shown["pixels"] = 64 * (prediction.outputs["pixels"] - batch["pixels"]).norm(dim=-1).mean()
    parameters = sum(parameter.numel() for parameter in network.parameters())
    return f"{parameters / 1e6:5.1f} M  " + "  ".join(
        f"{name} {value:.2f}" for name, value in shown.items()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("variants", nargs="*", default=list(VARIANTS), help=", ".join(VARIANTS))
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument(
        "--backbone-steps",
        type=int,
        help="freeze the image network after so many steps, to save time",
    )
    arguments, device = parser.parse_args(), resolve_device("auto")
    for name in arguments.variants:
        figures = overfit(VARIANTS[name], arguments.steps, arguments.backbone_steps, device)
        print(f"{name:12}{figures}", flush=True)


if __name__ == "__main__":
    main()
