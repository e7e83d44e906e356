import pytest

from ipnet_ros import HandTracker


@pytest.fixture(scope="module")
def shared_tracker():
    return HandTracker(device="cpu")


@pytest.fixture
def tracker(shared_tracker):
    shared_tracker.reset()
    return shared_tracker
