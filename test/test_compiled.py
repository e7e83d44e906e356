import os
import subprocess
import sys

import pytest

SOURCE = """
from ipnet_ros.compiled import kernel

@kernel
def halve(value):
    return value / 2

print(halve(5.0), len(halve.stats.cache_hits))
"""


@pytest.mark.parametrize(("has_home", "second_run"), [(True, "2.5 1"), (False, "2.5 0")])
def test_an_install_that_cannot_be_written_to_caches_at_home_or_compiles_again(
    tmp_path, has_home, second_run
):
    # Files stand where the folders would be made, as permissions do not stop root.
    (tmp_path / "__pycache__").touch()
    if not has_home:
        (tmp_path / "home").touch()
    (tmp_path / "module.py").write_text(SOURCE)
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "home"), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, tmp_path / "module.py"]
    runs = [subprocess.check_output(command, env=environment, text=True).strip() for _ in range(2)]
    assert runs == ["2.5 0", second_run]
