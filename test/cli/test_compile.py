from functools import partial

import pytest

from ipnet_ros.cli.compile import run_in_parallel
from ipnet_ros.errors import Error

MODULE = """
from ipnet_ros.compiled import kernel

@kernel
def halve(value):
    return value / 2
"""


@pytest.fixture
def parts(tmp_path, monkeypatch):
    """Two parts that call one kernel, each with a type of its own."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", "")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "halving.py").write_text(MODULE)
    return [partial(exec, f"import halving; halving.halve({value})", {}) for value in (5, 5.0)]


def test_the_parts_share_one_cache(parts):
    assert run_in_parallel(parts) == 2
    assert run_in_parallel(parts) == 0


def test_code_that_cannot_be_kept_is_an_error(parts, tmp_path, monkeypatch):
    # A file stands where each folder would be made.
    (tmp_path / "__pycache__").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "__pycache__"))
    with pytest.raises(Error, match="NUMBA_CACHE_DIR"):
        run_in_parallel(parts[:1])
