"""Checks that IPNet can overfit 8 simulated samples, and that every parameter gets a gradient.

The exit status is 1 if either fails.

python benchmarks/overfit.py paper
python benchmarks/overfit.py paper --config '{"backbone": "resnet18"}'
"""

import argparse
import json
import sys
from itertools import count, islice

import numpy as np
import torch

from ipnet_ros.networks.registry import build_network
from ipnet_ros.runtime import resolve_device
from ipnet_ros.training.learner import Learner
from ipnet_ros.training.start import PRESETS
from ipnet_ros.training.task_choice import make_task

SAMPLES = 8
WARM_UP_STEPS = 30
JUDGED = ("image_mm", "stage")  # Figures whose names start so must end below the limit.


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("network", choices=["paper", "ipnet"])
    parser.add_argument("--config", type=json.loads, default={})
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--rate", type=float, help="by default the recipe's; it falls to zero")
    parser.add_argument("--limit", type=float, default=3.0, help="in millimetres")
    parser.add_argument("--device", default="auto")
    return parser.parse_args()


def fixed_batch(task, device):
    """Returns the first samples in which the whole pose counts, as one batch."""
    usable = (sample for sample in map(task.sample, count()) if sample["pose_weight"] == 1)
    samples = list(islice(usable, SAMPLES))
    return {
        name: torch.tensor(np.array([sample[name] for sample in samples]), device=device)
        for name in samples[0]
    }


def main():
    arguments = parse_arguments()
    recipe = PRESETS[arguments.network]
    device = resolve_device(arguments.device)
    torch.manual_seed(0)
    network = build_network(recipe.network, {**recipe.config, **arguments.config})
    task = make_task(network.config, recipe)
    batch = fixed_batch(task, device)
    learner = Learner(network, task, recipe, device)

    peak_rate = arguments.rate or recipe.rate
    without_gradient = dict(network.named_parameters())
    for step in range(arguments.steps):
        warmup = min((step + 1) / WARM_UP_STEPS, 1)
        decay = 1 - step / arguments.steps
        figures = learner.step(batch, peak_rate * warmup * decay) or {}
        if step % 10 == 0:
            without_gradient = {
                name: parameter
                for name, parameter in without_gradient.items()
                if parameter.grad is None or not parameter.grad.any()
            }
        if step % 100 == 0:
            print(step, rounded(figures), file=sys.stderr, flush=True)

    with torch.no_grad():
        prediction = task.predict(learner.settled_average([batch]), batch)
        _, figures = task.score(prediction, batch)
    errors_mm = rounded(figures)
    report = {
        "steps": arguments.steps,
        "parameters": sum(parameter.numel() for parameter in network.parameters()),
        **errors_mm,
        "without_gradient": list(without_gradient),
    }
    print(json.dumps(report))
    judged = [error for name, error in errors_mm.items() if name.startswith(JUDGED)]
    has_overfitted = all(error < arguments.limit for error in judged)
    return 0 if has_overfitted and not without_gradient else 1


def rounded(figures):
    return {name: round(float(value), 2) for name, value in figures.items() if name.endswith("_mm")}


if __name__ == "__main__":
    sys.exit(main())
