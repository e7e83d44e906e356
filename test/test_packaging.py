import os
import runpy
import subprocess
import sys
from pathlib import Path
from shutil import copy
from xml.etree import ElementTree

import pytest

import ipnet_ros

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


@pytest.mark.parametrize(("extras", "numpy_pins"), [([], ["numpy<2"]), (["teleop"], [])])
def test_the_systems_torch_and_numpy_are_kept(monkeypatch, tmp_path, extras, numpy_pins):
    monkeypatch.setattr(
        "importlib.metadata.version", {"torch": "2.5.0a0+nv24.8", "numpy": "1.26.4"}.get
    )
    assert list(runpy.run_path(str(INSTALLER))["pins"](extras, tmp_path)) == [
        "torch==2.5.0a0+nv24.8",
        *numpy_pins,
    ]
