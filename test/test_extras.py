import json
import shlex
import sys
from importlib import import_module

import pytest

from ipnet_ros.errors import OptionError
from ipnet_ros.extras import install_command, needs_extra

METADATA = """Name: ipnet_ros
Requires-Dist: numpy>=1.26
Requires-Dist: viser>=1.1; extra == "view"
Requires-Dist: mink>=1.1; extra == "robot"
"""
PIP = [sys.executable, "-m", "pip", "install"]


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The folder that the package lies in."""
    site = tmp_path / "my prefix" / "lib" / "python3" / "site-packages"
    site.mkdir(parents=True)
    monkeypatch.setattr("ipnet_ros.extras._PACKAGE", site / "ipnet_ros")
    return site


def record_install(site, installer="pip", **origin):
    record = site / "ipnet_ros-0.3.0.dist-info"
    record.mkdir()
    (record / "METADATA").write_text(METADATA)
    (record / "INSTALLER").write_text(f"{installer}\n")
    if origin:
        (record / "direct_url.json").write_text(json.dumps(origin))


def command():
    return shlex.split(install_command("view"))


def test_in_a_colcon_workspace(site):
    (site.parents[1] / "ipnet_ros").mkdir()
    (site.parents[1] / "ipnet_ros" / "install_dependencies").touch()
    assert install_command("view") == "ros2 run ipnet_ros install_dependencies view"


def test_in_a_checkout(site):
    (site / "pyproject.toml").touch()
    assert command() == [*PIP, "--editable", f"{site}[view]"]


def test_from_a_wheel_and_once_that_is_deleted(site, tmp_path):
    wheel = tmp_path / "my wheel.whl"
    wheel.touch()
    record_install(site, url=wheel.as_uri(), archive_info={})
    assert command() == [*PIP, f"ipnet_ros[view] @ {wheel.as_uri()}"]
    wheel.unlink()
    assert command() == [*PIP, "viser>=1.1"]


def test_a_local_repository_gets_a_host(site, tmp_path):
    record_install(site, url=tmp_path.as_uri(), vcs_info={"vcs": "git", "commit_id": "abc"})
    assert command() == [*PIP, f"ipnet_ros[view] @ git+file://localhost{tmp_path}@abc"]


def test_from_git_the_commit_is_kept(site):
    url = "https://example.invalid/hands.git"
    record_install(site, url=url, vcs_info={"vcs": "git", "commit_id": "abc"}, subdirectory="src")
    assert command() == [*PIP, f"ipnet_ros[view] @ git+{url}@abc#subdirectory=src"]


def test_with_uv_which_installs_no_pip(site):
    record_install(site, "uv")
    assert command() == ["uv", "pip", "install", "--python", sys.executable, "viser>=1.1"]


def test_a_failed_import_becomes_one_line_with_the_cause_and_the_command():
    with pytest.raises(OptionError) as caught, needs_extra("view", "--view"):
        import_module("absent_library")
    assert str(caught.value) == (
        "--view needs the extra 'view' (No module named 'absent_library'). "
        f"Run: {install_command('view')}"
    )


def test_a_missing_system_library_is_not_sent_to_pip():
    with pytest.raises(OptionError, match=r"apt install libusb-1.0-0$"), needs_extra("realsense"):
        raise ImportError("libusb-1.0.so.0: cannot open shared object file")


def test_a_fault_in_the_package_is_not_blamed_on_an_extra():
    with pytest.raises(ModuleNotFoundError), needs_extra("view"):
        import_module("ipnet_ros.absent")
