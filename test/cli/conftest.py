from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def in_this_process(monkeypatch):
    """A command's jobs run in a thread, as a worker process takes seconds to start."""
    monkeypatch.setattr("ipnet_ros.outputs.jobs.LocalExecutor", lambda _: ThreadPoolExecutor(1))
