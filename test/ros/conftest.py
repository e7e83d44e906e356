import pytest
from support.camera_node import Controls
from support.ros import NodeProcess, Probe, isolated_ros


@pytest.fixture(scope="session", autouse=True)
def ros():
    with isolated_ros():
        yield


@pytest.fixture(scope="session")
def shared_node(ros):
    with NodeProcess("hand_pose_node", "/shared", device="cpu") as node:
        yield node


@pytest.fixture
def probe(shared_node):
    """Beside a node that has just been activated, and so knows no camera."""
    with Probe(shared_node.namespace) as probe:
        Controls(probe).restart()
        logged = len(shared_node.log)
        yield probe
        log = shared_node.log[logged:]
        print(log)
        assert shared_node.is_alive and "Traceback" not in log


@pytest.fixture
def controls(probe):
    return Controls(probe)
