import pytest
import torch
from support.tiny_networks import tiny_network

from ipnet_ros.training.batches import batches
from ipnet_ros.training.learner import Learner
from ipnet_ros.training.muon import Muon, orthogonalise
from ipnet_ros.training.options import Recipe
from ipnet_ros.training.task_choice import make_task

DEVICES = [
    "cpu",
    pytest.param(
        "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
    ),
]


def learner_and_batch(kind="ipnet", device="cpu"):
    network = tiny_network(kind)
    task = make_task(network.config, Recipe())
    return Learner(network, task, Recipe(), device), next(batches(task, 0, 8, 8, device))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("kind", "figure"), [("ipnet", "stage2_mm"), ("detector", "focal")])
def test_a_batch_is_learnt(kind, figure, device):
    learner, batch = learner_and_batch(kind, device)
    figures = [learner.step(batch, 0.02)[figure] for _ in range(40)]
    assert figures[-1] < 0.6 * figures[0]


def test_a_batch_that_is_not_finite_leaves_no_trace():
    learner, batch = learner_and_batch()
    spoilt = {**batch, "crop": batch["crop"] * float("nan")}
    before = [parameter.clone() for parameter in learner.network.parameters()]
    assert learner.step(spoilt, 0.01) is None
    assert all(map(torch.equal, before, learner.network.parameters()))
    assert learner.step(batch, 0.01) is not None
    assert learner.settled_average([spoilt, batch])(batch["crop"])["joints"].isfinite().all()


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_orthogonalising_comes_close_to_the_svds_answer(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrices) - left @ right, ord=2).max() < 0.35


def test_muon_moves_each_convolution_against_its_own_gradient():
    weights = [
        torch.nn.Parameter(torch.zeros(4, 6, 3, 3).to(memory_format=torch.channels_last))
        for _ in range(2)
    ]
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    optimiser = Muon(weights, torch.tensor(0.1), 0.0, torch.float32)
    optimiser.step()
    for weight in weights:
        assert torch.cosine_similarity(weight.flatten(), weight.grad.flatten(), 0) < -0.9


def test_workers_make_the_same_batches_in_the_same_order():
    task = make_task(tiny_network().config, Recipe())
    here, there = (
        [batch["crop"] for batch in batches(task, 6, 18, 4, "cpu", workers)] for workers in (0, 2)
    )
    assert len(here) == 3
    assert torch.equal(torch.cat(here), torch.cat(there))
