"""Can IPNet learn 8 simulated samples by heart, and does every parameter take part? Exits with 1 if not.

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

SAMPLES, WARM_UP = 8, 30
JUDGED = ("image_mm", "stage")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("network", choices=["paper", "ipnet"])
    parser.add_argument("--config", type=json.loads, default={})
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--rate", type=float, help="by default the recipe's; it falls to zero")
    parser.add_argument("--limit", type=float, default=3.0, help="in millimetres")
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()

    recipe, device = PRESETS[arguments.network], resolve_device(arguments.device)
    torch.manual_seed(0)
    network = build_network(recipe.network, {**recipe.config, **arguments.config})
    task = make_task(network.config, recipe)
    samples = list(
        islice((each for each in map(task.sample, count()) if each["pose_weight"] == 1), SAMPLES)
    )
    batch = {
        name: torch.tensor(np.array([each[name] for each in samples]), device=device)
        for name in samples[0]
    }
    learner = Learner(network, task, recipe, device)

    idle = dict(network.named_parameters())
    for step in range(arguments.steps):
        rate = (
            (arguments.rate or recipe.rate)
            * min((step + 1) / WARM_UP, 1)
            * (1 - step / arguments.steps)
        )
        figures = learner.step(batch, rate) or {}
        if step % 10 == 0:
            idle = {
                name: each
                for name, each in idle.items()
                if each.grad is None or not each.grad.any()
            }
        if step % 100 == 0:
            print(step, rounded(figures), file=sys.stderr, flush=True)

    with torch.no_grad():
        figures = rounded(
            task.score(task.predict(learner.settled_average([batch]), batch), batch)[1]
        )
    size = sum(each.numel() for each in network.parameters())
    print(
        json.dumps(
            {
                "steps": arguments.steps,
                "parameters": size,
                **figures,
                "without_gradient": list(idle),
            }
        )
    )
    return bool(idle) or not all(
        value < arguments.limit for name, value in figures.items() if name.startswith(JUDGED)
    )


def rounded(figures):
    return {name: round(float(value), 2) for name, value in figures.items() if name.endswith("_mm")}


if __name__ == "__main__":
    sys.exit(main())
