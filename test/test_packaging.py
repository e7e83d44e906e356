import os
import re
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from shutil import copy
from xml.etree import ElementTree

import pytest

import ipnet_ros
from ipnet_ros.ros.start_up import explained_start_up

CHECKOUT = Path(__file__).parents[1]
INSTALLER = CHECKOUT / "scripts" / "install_dependencies"


@pytest.fixture
def installed_node(tmp_path):
    copy(INSTALLER, tmp_path)
    return copy(CHECKOUT / "scripts" / "run", tmp_path / "hand_pose_node")


def start(program, venv, *python_options):
    environment = os.environ | {"IPNET_ROS_VENV": str(venv), "PYTHONPATH": str(CHECKOUT)}
    command = [sys.executable, *python_options, program, "--ros-args"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_package_xml_has_the_packages_version():
    assert ElementTree.parse(CHECKOUT / "package.xml").findtext("version") == ipnet_ros.__version__


def test_an_installed_node_switches_to_the_dependencies_environment(installed_node, tmp_path):
    python = tmp_path / "venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.symlink_to("/bin/echo")
    assert start(installed_node, tmp_path / "venv").stdout.split() == [
        str(installed_node),
        "--ros-args",
    ]


def test_a_missing_dependency_prints_the_command_that_installs_it(installed_node, tmp_path):
    ended = start(Path(installed_node).rename(tmp_path / "ipnet"), tmp_path / "absent", "-S")
    assert ended.returncode == 1 and ended.stderr.endswith(
        "Run: ros2 run ipnet_ros install_dependencies\n"
    )


def test_the_environment_is_that_of_ros_whichever_python_is_first_on_path(monkeypatch, tmp_path):
    ros_python = tmp_path / "python3"
    ros_python.write_text("#!/bin/sh\necho 3.99")
    (tmp_path / "ros2").write_text(f"#!{ros_python}\n")
    for program in tmp_path.iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{tmp_path}")
    monkeypatch.delenv("IPNET_ROS_VENV", raising=False)
    installer = runpy.run_path(str(INSTALLER))
    assert installer["ros_python"]() == ros_python
    assert installer["default_venv"]().name == "python3.99"


@pytest.mark.parametrize("extras", [[], ["mano"], ["teleop", "mano"]])
def test_the_systems_torch_and_numpy_are_kept(extras):
    commands = runpy.run_path(str(INSTALLER))["pip_commands"](extras, "2.5.0a0+nv24.8", "1.21.5")
    assert "numpy>=1.26,<2" in commands[-1]
    for name in ("runtime", *extras):
        (command,) = (each for each in commands if f"/{name}.txt" in " ".join(each))
        assert "torch==2.5.0a0+nv24.8" in command
        assert ("numpy>=1.26,<2" in command) == (name != "teleop")


def test_old_setuptools_is_given_the_whole_package(monkeypatch):
    keywords = {}
    monkeypatch.setattr("setuptools.__version__", "59.6.0")
    monkeypatch.setattr("setuptools.setup", keywords.update)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(CHECKOUT)
    runpy.run_path("setup.py")
    assert (keywords["name"], keywords["version"]) == ("ipnet_ros", ipnet_ros.__version__)
    assert "ipnet = ipnet_ros.cli.main:main" in keywords["entry_points"]["console_scripts"]
    package = CHECKOUT / "ipnet_ros"
    shipped = {
        path for each in keywords["package_data"]["ipnet_ros"] for path in package.glob(each)
    }
    for name in keywords["packages"]:
        shipped.update((CHECKOUT / name.replace(".", "/")).glob("*.py"))
    files = {path for path in package.rglob("*.*") if "__pycache__" not in path.parts}
    assert not files - shipped


def test_colcon_installs_every_executable_that_pip_does():
    programs = re.findall(
        r'^(\w+) = "ipnet_ros\..*:', (CHECKOUT / "pyproject.toml").read_text(), re.M
    )
    listed = re.search(r"foreach\(program (.*)\)", (CHECKOUT / "CMakeLists.txt").read_text())
    assert sorted(listed[1].split()) == sorted(programs)


def test_package_xml_declares_what_the_examples_import():
    keys = {"cv2": "python3-opencv", "numpy": "python3-numpy", "tf2_ros": "tf2_ros_py"}
    declared = {each.text for each in ElementTree.parse(CHECKOUT / "package.xml").getroot()}
    source = "".join(path.read_text() for path in CHECKOUT.glob("examples/*.py"))
    imported = set(re.findall(r"^(?:from|import) (\w+)", source, re.M)) - sys.stdlib_module_names
    assert "rclpy" in imported
    assert {keys.get(name, name) for name in imported} <= declared


def test_where_ros_has_no_wheels_the_demo_goes_without_them(tmp_path):
    uname = tmp_path / "uname"
    uname.write_text('#!/bin/sh\n[ "$1" = -m ] && echo aarch64 || echo Linux')
    uname.chmod(0o755)
    command = ["make", "--dry-run", "demo", f"VENV={tmp_path / 'venv'}"]
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    steps = subprocess.check_output(command, cwd=CHECKOUT, env=environment, text=True)
    assert "ros-jazzy" not in steps and "build_messages" not in steps
    assert "cli.compile" in steps and "--video build/demo.gif" in steps


@pytest.mark.parametrize(
    ("module", "advice"),
    [
        ("rclpy", "the nodes need ROS 2"),
        ("geometry_msgs", "the nodes need ROS 2"),
        ("rclpy._rclpy_pybind11", "was not built for"),
        ("ipnet_ros.msg", "messages are not built"),
    ],
)
def test_a_node_says_in_one_line_what_it_lacks_of_ros(monkeypatch, module, advice):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(SystemExit, match=f"^error: .*{advice}.*$"), explained_start_up():
        import_module(module)


def test_a_missing_package_that_is_not_of_ros_is_not_blamed_on_it():
    with pytest.raises(ModuleNotFoundError), explained_start_up():
        import_module("absent_library")
