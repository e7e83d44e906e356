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


PROJECT = {
    "__init__.py": "",
    "unrelated.py": "OTHER = 1",
    "deep/__init__.py": "",
    "deep/constants.py": "GAIN = 2",
    "deep/inner.py": """
from ipnet_ros.compiled import kernel
from . import constants

@kernel
def scale(value):
    return value * constants.GAIN
""",
    "outer.py": """
from ipnet_ros.compiled import kernel
from project.deep.inner import scale

@kernel
def scale_and_add(value):
    return scale(value) + 1
""",
}
CALL = """
import project.unrelated
from project.outer import scale_and_add
print(scale_and_add(10), "cached" if scale_and_add.stats.cache_hits else "compiled")
"""


def test_the_cache_goes_stale_with_each_file_that_a_kernel_reaches_and_with_no_other(tmp_path):
    project = tmp_path / "project"
    (project / "deep").mkdir(parents=True)
    for name, text in PROJECT.items():
        (project / name).write_text(text)

    def run_after_editing(name, old="", new=""):
        (project / name).write_text((project / name).read_text().replace(old, new))
        environment = os.environ | {"NUMBA_CACHE_DIR": ""}
        command = [sys.executable, "-B", "-c", CALL]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).strip()

    assert run_after_editing("unrelated.py") == "21 compiled"
    cache_files = len(list(project.rglob("*.nb?")))
    assert run_after_editing("unrelated.py", "1", "2") == "21 cached"
    assert run_after_editing("deep/constants.py", "2", "3") == "31 compiled"
    assert run_after_editing("deep/inner.py", "value *", "value +") == "14 compiled"
    assert run_after_editing("outer.py", "+ 1", "+ 2") == "15 compiled"
    assert len(list(project.rglob("*.nb?"))) == cache_files


@pytest.mark.parametrize("has_home", [True, False])
def test_what_the_installer_compiled_serves_a_user_who_cannot_write_there(tmp_path, has_home):
    # Permissions do not stop root, so the second run is refused as the system would refuse it.
    refuse_writing = """
import sys
def refuse(event, arguments):
    is_writing = event == "open" and arguments[2] & 3 and "__pycache__" in str(arguments[0])
    if is_writing:
        raise PermissionError(arguments[0])
sys.addaudithook(refuse)
import module
assert "__pycache__" not in module.halve.stats.cache_path
"""
    if not has_home:
        (tmp_path / "home").touch()
    (tmp_path / "module.py").write_text(SOURCE)
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "home"), "NUMBA_CACHE_DIR": ""}
    runs = [
        subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment)
        for program in ("import module", refuse_writing)
    ]
    assert runs == [b"2.5 0\n", b"2.5 1\n"]
