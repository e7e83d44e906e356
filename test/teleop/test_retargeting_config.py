import tempfile
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.robot_hand import write_robot_hand
from support.teleop_bench import keypoints_of

from ipnet_ros.errors import OptionError
from ipnet_ros.teleop.retargeting import Retargeter

pytest.importorskip("dex_retargeting")


def with_sections(folder, *sides):
    sections = {
        side: yaml.safe_load(write_robot_hand(folder, side).read_text())["retargeting"]
        for side in sides
    }
    (folder / "hands.yml").write_text(yaml.safe_dump(sections))
    return str(folder / "hands.yml")


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_file_for_both_hands_gives_the_operators_section(tmp_path, side):
    both = Retargeter(with_sections(tmp_path, "left", "right"), side=side)
    alone = Retargeter(str(write_robot_hand(tmp_path, side)), side=side)
    np.testing.assert_allclose(both(keypoints_of(side)), alone(keypoints_of(side)), atol=1e-4)


def test_a_file_for_the_other_hand_names_the_option(tmp_path):
    with pytest.raises(OptionError, match="left hand only; set operator_side"):
        Retargeter(with_sections(tmp_path, "left"))


@pytest.mark.parametrize("tips", [[4, 9, 14, 19], [4, 8, 12, 24]])
def test_a_config_for_25_keypoints_is_refused_with_our_numbers(tmp_path, tips):
    config = write_robot_hand(tmp_path, target_link_human_indices=[[0] * 4, tips])
    with pytest.raises(OptionError, match=r"other keypoints.*fingertips 4, 8, 12, 16, 20"):
        Retargeter(str(config))


def test_no_temporary_folder_is_left_behind(tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    Retargeter(str(write_robot_hand(tmp_path)))
    assert Path(tempfile.gettempdir()) == tmp_path / "tmp"
    assert not list((tmp_path / "tmp").iterdir())
