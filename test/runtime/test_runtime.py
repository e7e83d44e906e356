import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
import torch
from support.tiny_networks import rough_inputs, shaken, tiny_network

from ipnet_ros.errors import OptionError, WeightsError
from ipnet_ros.runtime import cuda_runner, load_network, resolve_device
from ipnet_ros.runtime import network as runtime
from ipnet_ros.runtime import weights as weights_file
from ipnet_ros.runtime.export import export_network
from ipnet_ros.runtime.torch_runner import TorchRunner
from ipnet_ros.runtime.weights import read_weights, write_weights

HAS_CUDA = torch.cuda.is_available()


@pytest.fixture(scope="module")
def pose_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("weights") / "pose.safetensors"
    export_network(shaken(tiny_network(), rough_inputs()), path, samples_seen=123)
    return path


def assert_same(found, expected, tolerance=1e-4):
    assert list(found) == list(expected)
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(
    ("kind", "changes", "shape"),
    [
        ("ipnet", {}, (4, 32, 32)),
        (
            "ipnet",
            {"grid_points": False, "residual_votes": False, "hand_model_stages": [0, 1]},
            (4, 32, 32),
        ),
        ("detector", {}, (8, 48, 208)),
    ],
)
def test_onnx_runtime_gives_torchs_answer(tmp_path, kind, changes, shape):
    inputs = rough_inputs(3, shape)
    network = shaken(tiny_network(kind, **changes), inputs)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter.copy_(parameter.half())
        expected = {name: output.numpy() for name, output in network(inputs).items()}
    export_network(network, tmp_path / "weights")

    assert_same(load_network(tmp_path / "weights")(inputs.numpy()), expected)
    assert_same(TorchRunner(read_weights(tmp_path / "weights"), "cpu")(inputs.numpy()), expected)


def test_the_file_describes_itself_and_holds_its_parameters_once(pose_file):
    network, weights = load_network(pose_file), read_weights(pose_file)
    assert (network.config["crop_size"], network.info["kind"], network.info["samples_seen"]) == (
        32,
        "ipnet",
        123,
    )
    assert weights.full_precision()["pixel_votes.head.weight"].tobytes() not in weights.graph


def test_tracking_on_a_cpu_never_imports_torch():
    script = "import sys, ipnet_ros; ipnet_ros.HandTracker(device='cpu'); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "onnxruntime" in modules
    assert "torch" not in modules


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda content: b"", "damaged"),
        (lambda content: content[:-100], "damaged"),
        (lambda content: content[:-100] + bytes([content[-100] ^ 1]) + content[-99:], "checksum"),
        (lambda content: b"version https://git-lfs.github.com/spec/v1", "not a weights file"),
        (lambda content: safetensors.numpy.save({"weight": np.zeros(3)}), "other program"),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(pose_file, tmp_path, spoil, complaint):
    (tmp_path / "spoilt").write_bytes(spoil(pose_file.read_bytes()))
    with pytest.raises(WeightsError, match=complaint):
        load_network(tmp_path / "spoilt")


def test_a_newer_file_asks_for_an_upgrade(pose_file, monkeypatch):
    monkeypatch.setattr(weights_file, "FORMAT_VERSION", 0)
    with pytest.raises(WeightsError, match="upgrade"):
        load_network(pose_file)


@pytest.mark.parametrize(
    ("field", "complaint"),
    [("crop_convention", "crops of"), ("hand_model", "hand model"), ("kind", "unknown network")],
)
def test_weights_for_another_crop_hand_or_network_are_refused(
    pose_file, tmp_path, field, complaint
):
    weights = read_weights(pose_file)
    write_weights(
        tmp_path / "other", replace(weights, info=replace(weights.info, **{field: "other"}))
    )
    with pytest.raises(WeightsError, match=complaint):
        load_network(tmp_path / "other")


def test_a_missing_file_or_the_wrong_network_is_refused(pose_file, tmp_path):
    with pytest.raises(WeightsError, match="no weights file"):
        load_network(tmp_path)
    with pytest.raises(WeightsError, match="detector weights are needed"):
        load_network(pose_file, kind="detector")


def test_a_diverged_network_is_not_written(tmp_path):
    network = tiny_network("detector")
    network.head.weight.data[0] = float("nan")
    with pytest.raises(WeightsError, match="not finite"):
        export_network(network, tmp_path / "weights")
    assert not list(tmp_path.iterdir())


def test_an_unknown_device_lists_the_choices():
    with pytest.raises(OptionError, match="auto, cpu, cuda"):
        resolve_device("gpu")


@pytest.mark.skipif(HAS_CUDA, reason="this machine has CUDA")
def test_without_cuda_auto_takes_the_cpu_and_asking_for_it_is_an_error():
    assert resolve_device("auto") == "cpu"
    with pytest.raises(OptionError, match="'cuda' was asked for"):
        resolve_device("cuda")


def test_a_gpu_that_disagrees_with_the_cpu_is_not_used(pose_file, monkeypatch, caplog):
    def faulty_runner(weights):
        runner = TorchRunner(weights, "cpu")
        return lambda batch: {name: output + 1 for name, output in runner(batch).items()}

    monkeypatch.setattr(runtime, "resolve_device", lambda _: "cuda")
    monkeypatch.setattr(cuda_runner, "CudaRunner", faulty_runner)
    assert load_network(pose_file, "auto").device == "cpu"
    assert "joints differ" in caplog.text
    with pytest.raises(OptionError, match="joints differ"):
        load_network(pose_file, "cuda")
