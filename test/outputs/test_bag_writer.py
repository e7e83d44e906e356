from pathlib import Path
from types import SimpleNamespace

import pytest
from rosbags.highlevel import AnyReader
from support.recordings import numbered, write_folder

from ipnet_ros.errors import OptionError
from ipnet_ros.outputs.processing import process
from ipnet_ros.outputs.writers import Outputs
from ipnet_ros.sources.opening import open_recording
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.tracking.options import TrackerOptions

SEES_NOTHING = SimpleNamespace(
    options=TrackerOptions(), crops=(), provenance={}, track=lambda *frame: []
)


@pytest.fixture
def write(tmp_path):
    recording = open_recording(write_folder(tmp_path / "frames", [numbered(0)]), ReadOptions())
    return lambda bag, *tables: process(recording, SEES_NOTHING, Outputs(tables, bag=bag))


@pytest.fixture
def bag(write, tmp_path):
    write(tmp_path / "demo")
    return tmp_path / "demo"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def topics(bag):
    with AnyReader([bag]) as reader:
        return set(reader.topics)


def test_an_output_inside_the_bag_is_refused_and_the_old_bag_kept(write, bag):
    before = contents(bag)
    with pytest.raises(OptionError, match="inside --bag"):
        write(bag, bag / "hands.csv")
    assert contents(bag) == before


def test_the_current_folder_is_not_replaced(write, bag, monkeypatch):
    before = contents(bag)
    monkeypatch.chdir(bag)
    with pytest.raises(OptionError, match="current folder"):
        write(Path())
    assert contents(bag) == before


def test_a_folder_of_separate_recordings_is_not_taken_for_a_bag(write, tmp_path):
    takes = tmp_path / "takes"
    takes.mkdir()
    for name in ("monday.mcap", "takes_of_tuesday.mcap"):
        (takes / name).write_text("mine")
    with pytest.raises(OptionError, match="other than a bag"):
        write(takes)
    assert len(contents(takes)) == 2


def test_the_bag_of_a_killed_run_can_be_replaced(write, bag):
    (bag / "metadata.yaml").unlink()
    write(bag)
    assert "/hands" in topics(bag)


def test_a_bag_is_replaced_through_a_link(write, bag, tmp_path):
    (tmp_path / "latest").symlink_to(bag)
    write(tmp_path / "latest")
    assert "/hands" in topics(bag)
