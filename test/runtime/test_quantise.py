from dataclasses import replace

import numpy as np
import onnx
from support.tiny_networks import rough_inputs, shaken, tiny_network

from ipnet_ros import HandTracker
from ipnet_ros.camera.crop import CUBE_HALF_M
from ipnet_ros.datasets.simulated import VALIDATION_START
from ipnet_ros.datasets.simulated_crops import pose_sample
from ipnet_ros.datasets.simulated_pairs import pair_sample
from ipnet_ros.estimators.keypoint_transformer import with_object
from ipnet_ros.runtime.export import export_network
from ipnet_ros.runtime.network import OnnxRunner, rounded_like_the_fast_graph
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.tracking.estimator_choice import ASSETS


def test_the_shipped_8_bit_graph_is_within_a_third_of_a_millimetre_as_accurate():
    weights = read_weights(ASSETS / "ipnet.safetensors")
    samples = [
        s for n in range(300) if (s := pose_sample(VALIDATION_START + n, 96))["pose_weight"] == 1
    ]
    crops, truth = (np.array([sample[name] for sample in samples]) for name in ("crop", "joints"))
    fast, exact = (
        OnnxRunner(each)(crops)["joints"] for each in (weights, replace(weights, fast_graph=b""))
    )
    assert not np.array_equal(fast, exact)
    fast_error, exact_error = (
        np.linalg.norm(joints - truth, axis=2).mean() for joints in (fast, exact)
    )
    assert (fast_error - exact_error) * CUBE_HALF_M < 0.0003


def test_the_keypoint_transformer_in_8_bits_is_as_accurate_and_smaller():
    weights = read_weights(ASSETS / "keypoint_transformer.safetensors")
    samples = [pair_sample(VALIDATION_START + n, 128, 32) for n in range(100)]
    crops = np.array([with_object(sample["crop"], sample["object"]) for sample in samples])
    truth, present = (
        np.array([sample[name] for sample in samples]) for name in ("joints", "present")
    )
    fast, exact = (
        np.median(np.linalg.norm(OnnxRunner(each)(crops)["joints"] - truth, axis=3)[present > 0])
        for each in (weights, replace(weights, fast_graph=b""))
    )
    assert fast != exact and fast - exact < 0.0003
    assert (
        len(weights.fast_graph) < sum(array.nbytes for array in weights.parameters.values()) * 0.75
    )


def test_crops_give_the_same_joints_in_pairs_as_one_by_one():
    crops = np.array([pose_sample(VALIDATION_START + 4 * n, 96)["crop"] for n in range(3)])
    run = OnnxRunner(read_weights(ASSETS / "ipnet.safetensors"))
    one_by_one = np.concatenate([run(crop[None])["joints"] for crop in crops])
    np.testing.assert_allclose(run(crops)["joints"], one_by_one, atol=1e-4)


def test_a_detector_in_8_bits_takes_any_size_and_a_gpu_gets_its_rounding(tmp_path):
    examples, overviews = rough_inputs(4, (8, 32, 32)), rough_inputs(1, (8, 32, 48)).numpy()
    network = shaken(tiny_network("detector"), examples).half().float()
    export_network(network, tmp_path / "weights", example_crops=examples.numpy())
    weights = read_weights(tmp_path / "weights")
    rounded = rounded_like_the_fast_graph(weights)
    np.testing.assert_allclose(
        OnnxRunner(weights)(overviews)["fields"], OnnxRunner(rounded)(overviews)["fields"], atol=0.1
    )

    stored = map(
        onnx.numpy_helper.to_array, onnx.load_from_string(weights.fast_graph).graph.initializer
    )
    in_8_bits = [np.abs(array) for array in stored if array.dtype == np.int8 and array.ndim == 4]
    changed = [
        np.abs(new)
        for name, new in rounded.parameters.items()
        if (new != weights.parameters[name]).any()
    ]
    assert len(changed) == len(in_8_bits) == 8
    for kernel in changed:
        steps = 64 * kernel / kernel.max(axis=(1, 2, 3), keepdims=True)
        assert any(
            each.shape == steps.shape and np.abs(each - steps).mean() < 0.01 for each in in_8_bits
        )


def test_hands_tracked_in_8_bits_are_within_half_a_millimetre_of_those_from_a_gpus_parameters():
    in_8_bits, in_floats, gaps = HandTracker(device="cpu"), HandTracker(device="cpu"), []
    weights = read_weights(ASSETS / "ipnet.safetensors")
    in_floats.estimator.network.run = OnnxRunner(rounded_like_the_fast_graph(weights))
    sequence = Sequence(11, "gestures")
    for stamp in np.arange(45) / 30:
        frame = sequence.frame(stamp).depth, sequence.intrinsics, stamp
        pairs = zip(in_8_bits.track(*frame), in_floats.track(*frame), strict=False)
        gaps += [np.linalg.norm(first.joints - second.joints, axis=1) for first, second in pairs]
    assert len(gaps) > 40
    assert np.mean(gaps) < 0.0005
