"""Weights and checkpoints that the release wrote still load, resume and start a run."""

import lzma
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from support.commands import run

from ipnet_ros.runtime import load_network
from ipnet_ros.runtime.network import OnnxRunner
from ipnet_ros.runtime.torch_runner import TorchRunner
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.training.checkpoint import read_checkpoint

HERE = Path(__file__).parent
SAMPLES_SEEN, STEPS_TAKEN, BATCH_SIZE = 16, 4, 4
# One step at the released rate moves no weight this far; a fresh initialisation does.
ONE_STEP = 0.03

pytestmark = [
    pytest.mark.parametrize("kind", ["ipnet", "detector"]),
    pytest.mark.usefixtures("quick_export"),
]


def unpack(name, path):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(lzma.decompress((HERE / f"{name}.xz").read_bytes()))
    return path


@pytest.fixture
def weights(kind, tmp_path):
    return unpack(f"{kind}.safetensors", tmp_path / "released.safetensors")


@pytest.fixture
def checkpoint(kind, tmp_path):
    return unpack(f"{kind}_checkpoint.pt", tmp_path / "released" / "checkpoint.pt")


def train(kind, folder, *options):
    """Runs `ipnet train` for one more step, and returns the checkpoint that it leaves."""
    assert run("train", folder, *options, "--device", "cpu", "--validation-samples", 4) == 0
    trained = load_network(folder / "weights.safetensors", kind=kind)
    assert trained.info["samples_seen"] == SAMPLES_SEEN + BATCH_SIZE
    return read_checkpoint(folder / "checkpoint.pt")


def assert_one_step_apart(before, after):
    matrices = [name for name, tensor in before.items() if tensor.ndim > 1]
    changes = [
        float((after[name] - torch.as_tensor(before[name])).abs().max()) for name in matrices
    ]
    assert 0 < max(changes) < ONE_STEP


def test_weights_give_the_outputs_that_they_gave(kind, weights):
    expected = dict(np.load(HERE / f"{kind}_outputs.npz"))
    batch = expected.pop("input")
    stored = read_weights(weights)
    from_torch = TorchRunner(stored, "cpu")(batch)
    from_onnx = OnnxRunner(replace(stored, fast_graph=b""))(batch)
    from_8_bits = load_network(weights, kind=kind)(batch)
    for name, values in expected.items():
        np.testing.assert_allclose(from_torch[name], values, atol=1e-4)
        np.testing.assert_allclose(from_onnx[name], values, atol=1e-4)
        # Rounding differs between CPUs, and tips the barely trained IPNet's choice of points.
        assert np.abs(from_8_bits[name] - values).mean() < 0.3


def test_a_checkpoint_resumes_with_its_optimisers(kind, checkpoint):
    before = torch.load(checkpoint)["learner"]
    after = train(kind, checkpoint.parent, "--resume", "--samples", SAMPLES_SEEN + BATCH_SIZE)
    assert_one_step_apart(before["network"], after.learner["network"])
    assert after.learner["steps"] == STEPS_TAKEN + 1
    adamw = after.learner["optimisers"][-1]
    assert max(state["step"] for state in adamw["state"].values()) == STEPS_TAKEN + 1


@pytest.mark.usefixtures("without_8_bits")
def test_a_run_branches_off_a_checkpoint(kind, checkpoint, tmp_path):
    before = torch.load(checkpoint)["learner"]
    after = train(kind, tmp_path / "new", "--start", checkpoint.parent, "--samples", BATCH_SIZE)
    assert_one_step_apart(before["network"], after.learner["network"])


@pytest.mark.usefixtures("without_8_bits")
def test_a_run_starts_from_weights(kind, weights, tmp_path):
    size = ["--samples", BATCH_SIZE, "--batch-size", BATCH_SIZE]
    after = train(kind, tmp_path / "new", "--start", weights, *size)
    assert_one_step_apart(read_weights(weights).full_precision(), after.learner["network"])
