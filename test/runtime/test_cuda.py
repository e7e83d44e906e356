from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from ipnet_ros import HandTracker
from ipnet_ros.camera.crop import CUBE_HALF_M
from ipnet_ros.datasets.simulated import VALIDATION_START
from ipnet_ros.datasets.simulated_crops import pose_sample
from ipnet_ros.runtime import load_network
from ipnet_ros.runtime.network import OnnxRunner, probe_input, rounded_like_the_fast_graph
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.tracking.estimator_choice import ASSETS

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def exact(path):
    return OnnxRunner(rounded_like_the_fast_graph(read_weights(path)))


def test_replays_give_the_float_graphs_joints_in_batches_of_any_size():
    samples = [
        s for n in range(60) if (s := pose_sample(VALIDATION_START + n, 96))["pose_weight"] == 1
    ]
    crops, network = (
        np.array([sample["crop"] for sample in samples]),
        load_network(ASSETS / "ipnet.safetensors", "cuda"),
    )
    found = np.concatenate([network(batch)["joints"] for batch in np.split(crops, [1, 3, 4, 9])])
    gaps = np.linalg.norm(found - exact(ASSETS / "ipnet.safetensors")(crops)["joints"], axis=2)
    assert gaps.mean() * CUBE_HALF_M < 0.0002


def test_the_detector_takes_overviews_of_new_sizes():
    network, reference = (
        load_network(ASSETS / "detector.safetensors", "cuda"),
        exact(ASSETS / "detector.safetensors"),
    )
    for size in ((96, 176), (112, 144), (96, 176)):
        overview = probe_input([network.config["channels"], *size])
        np.testing.assert_allclose(
            network(overview)["heat"], reference(overview)["heat"], rtol=0.02, atol=0.05
        )


def test_a_worker_thread_tracks_on_cuda_within_half_a_millimetre_of_the_cpu():
    on_cpu, on_cuda, gaps = HandTracker(device="cpu"), HandTracker(device="cuda"), []
    sequence = Sequence(11, "gestures", ("right", "left"))
    with ThreadPoolExecutor(1) as worker:
        for stamp in np.arange(60) / 30:
            frame = sequence.frame(stamp).depth, sequence.intrinsics, stamp
            found, expected = worker.submit(on_cuda.track, *frame).result(), on_cpu.track(*frame)
            joints = {hand.side: hand.joints for hand in found}
            gaps += [
                np.linalg.norm(joints[hand.side] - hand.joints, axis=1)
                for hand in expected
                if hand.side in joints
            ]
    assert len(gaps) > 110
    assert np.mean(gaps) < 0.0005
