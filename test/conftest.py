import os
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")

HAS_ROS = find_spec("rclpy") is not None
collect_ignore = [] if HAS_ROS else ["ros"]


def pytest_report_header():
    return [] if HAS_ROS else ["rclpy is not installed, so test/ros is left out"]


@pytest.fixture(scope="session", autouse=True)
def shared_onnx_sessions():
    """Trackers share the sessions of the shipped weights, which take most of a start to open.

    A session keeps nothing from one run to the next.
    """
    from ipnet_ros.runtime import network
    from ipnet_ros.runtime.weights import read_weights
    from ipnet_ros.tracking.estimator_choice import ASSETS

    open_runner = network.OnnxRunner
    shipped = {read_weights(path).checksum for path in ASSETS.glob("*.safetensors")}
    runners = {}

    def shared_runner(weights):
        checksum = weights.checksum
        if checksum not in shipped:
            return open_runner(weights)
        if checksum not in runners:
            runners[checksum] = open_runner(weights)
        return runners[checksum]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(network, "OnnxRunner", shared_runner)
        yield


@pytest.fixture
def quick_export(monkeypatch):
    """Exports take batch statistics and 8-bit ranges from a few samples, not from a thousand."""
    monkeypatch.setattr("ipnet_ros.training.loop.SETTLING_SAMPLES", 8)
    for module in ("tasks", "keypoint_task"):
        monkeypatch.setattr(f"ipnet_ros.training.{module}.EXAMPLE_INDICES", range(4))


@pytest.fixture
def without_8_bits(monkeypatch):
    """IPNet is exported without its 8-bit graph, which takes longer than all the rest."""
    monkeypatch.setattr("ipnet_ros.training.tasks.PoseScoring.example_crops", lambda _: None)
