import numpy as np
import pytest

import ipnet_ros
from ipnet_ros.errors import InputError
from ipnet_ros.simulation.motion.cameras import facing_the_hand
from ipnet_ros.sources.number_table import read_number_table
from ipnet_ros.sources.transform_file import static_transform, write_transforms

ENTRY = "- {parent: base, child: left, translation: [1, 2, 3e-1], rotation: [0, 0, 0, 1]}\n"
FILE = "version: 1\ntransforms:\n" + ENTRY


def test_a_written_file_gives_its_poses_back(tmp_path):
    left, right = facing_the_hand(-40), facing_the_hand(70)
    links = [static_transform("base", "left", left), static_transform("left", "007", right)]
    write_transforms(tmp_path / "rig.yaml", links, {"007": {"held_out_mm": 3.0}})
    found = ipnet_ros.load_transforms(str(tmp_path / "rig.yaml")).lookup("base", "007")
    np.testing.assert_allclose(found, left @ right, atol=1e-5)


def test_a_typed_file_is_read_as_windows_saves_it(tmp_path):
    (tmp_path / "rig.yaml").write_text(FILE, "utf-8-sig", newline="\r\n")
    assert ipnet_ros.load_transforms(tmp_path / "rig.yaml").lookup("base", "left")[2, 3] == 0.3


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (FILE.replace("version: 1", "version: 2"), "version is 2"),
        ("image_width: 640\n", "keys version and transforms"),
        (FILE.replace("3e-1", "0,3"), r"must be \[x, y, z\]"),
        (FILE.replace("0, 1]", "0, 3.14]"), "unit quaternion"),
        (FILE.replace("rotation", "rpy"), "exactly the keys"),
        (FILE + ENTRY, "child twice"),
        (FILE + ENTRY.replace("base, child: left", "left, child: base"), "loop"),
    ],
)
def test_a_wrong_file_is_refused_by_name(tmp_path, text, words):
    (tmp_path / "rig.yaml").write_text(text)
    with pytest.raises(InputError, match=f"rig.yaml: .*{words}"):
        ipnet_ros.load_transforms(tmp_path / "rig.yaml")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("# x y z\n1 2 3\n\n4  5.5 6", "ascii"),
        ('Tool places\r\n"x","y","z"\r\n1,2,3,\r\n,,\r\n4, 5.5, 6,\r\n', "utf-8-sig"),
        ("x;y;z\n1;2;3\n4;5.5;6\n", "utf-16"),
    ],
)
def test_a_table_is_read_however_it_was_saved(tmp_path, text, encoding):
    (tmp_path / "tool.csv").write_text(text, encoding)
    assert read_number_table(tmp_path / "tool.csv", "x y z").tolist() == [[1, 2, 3], [4, 5.5, 6]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0,1;0,2;0,3\n", "line 1.*decimal point"),
        ("1 2 3\n1 2 3 4\n", "line 2"),
        ("1 2 3\n1 nan 3\n", "line 2"),
        ("x,y,z,time\n1,2,3,4\n", "has the columns"),
        ("stamp,x,y\n1,2,3\n", "has the columns"),
        ("1,2,3\n#DIV/0!,2,3\n", "line 2"),
        ("x y z\n", "no rows"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(tmp_path, text, words):
    (tmp_path / "tool.csv").write_text(text)
    with pytest.raises(InputError, match=words):
        read_number_table(tmp_path / "tool.csv", "x y z", "stamp x y z")
