import subprocess
import sys

import pytest

from ipnet_ros import offline_cores
from ipnet_ros.errors import Error

check = offline_cores.check_onnxruntime_starts.__wrapped__


@pytest.fixture
def cpus(tmp_path, monkeypatch):
    """An Arm computer with eight cores, whose ONNX Runtime crashes when it is imported."""
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    monkeypatch.setattr(offline_cores, "_CPUS", tmp_path)
    (tmp_path / "present").write_text("0-7\n")
    (tmp_path / "onnxruntime.py").write_text("import os; os.kill(os.getpid(), 9)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    return tmp_path


def test_a_crash_is_explained_only_where_cores_are_off(cpus):
    (cpus / "online").write_text("0-7\n")
    check()
    (cpus / "online").write_text("0-3\n")
    with pytest.raises(Error, match=r"only cores 0-3 of 0-7 are on.*nvpmodel"):
        check()


def test_a_release_that_copes_is_let_through(cpus):
    (cpus / "online").write_text("0-3\n")
    (cpus / "onnxruntime.py").unlink()
    subprocess.run([sys.executable, "-c", offline_cores._TRIAL], check=True)
    check()
