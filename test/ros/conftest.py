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


@pytest.fixture(scope="session")
def restart_shared_node(shared_node):
    """One client serves all tests, since DDS can take seconds to match a new one."""
    with Probe(shared_node.namespace) as probe:
        yield Controls(probe).restart


@pytest.fixture
def probe(shared_node, restart_shared_node):
    """Beside a node that has just been activated, and so knows no camera."""
    with Probe(shared_node.namespace) as probe:
        restart_shared_node()
        logged = len(shared_node.log)
        yield probe
        log = shared_node.log[logged:]
        print(log)
        assert shared_node.is_alive and "Traceback" not in log


@pytest.fixture
def controls(probe):
    return Controls(probe)
