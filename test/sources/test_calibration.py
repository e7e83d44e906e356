import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError
from ipnet_ros.sources.calibration import parse_calibration, read_calibration, write_calibration

LENS = Intrinsics(616.5, 617.25, 320.5, 240, 640, 480, (0.1, -0.2, 1e-5, 0, 0))
CLEAN = """image_width: 640
image_height: 480
camera_name: depth
camera_matrix:
  rows: 3
  cols: 3
  data: [616.5, 0, 320.5, 0, 617.25, 240, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [0.1, -0.2, 0.00001, 0, 0]
projection_matrix:
  rows: 3
  cols: 4
  data: [600, 0, 320, 0, 0, 600, 240, 0, 0, 0, 1, 0]
"""
ECHO = """header:
  frame_id: depth
height: 480
width: 640
distortion_model: "plumb_bob"
d:
- 0.1
- -0.2
- 1.0e-05
- 0.0
- 0.0
k: [616.5, 0.0, 320.5, 0.0, 617.25, 240.0, 0.0, 0.0, 1.0]
binning_x: 0
roi: {x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: false}
---
header:
  fra"""
SAVED = {
    "Notepad": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "PowerShell": CLEAN.encode("utf-16"),
    "OpenCV": b"%YAML:1.0\n---\n"
    + CLEAN.replace("_matrix:", "_matrix: !!opencv-matrix\n  dt: d").encode(),
    "yaml-cpp's exponent": CLEAN.replace("0.00001", "1e-05").encode(),
    "NumPy's rows": CLEAN.replace(
        "[616.5, 0, 320.5, 0, 617.25, 240, 0, 0, 1]",
        "[[616.5, 0., 320.5],\n    [0., 617.25, 240.], [0., 0., 1.]]",
    ).encode(),
    "quoted and commented": ("# Küche\n" + CLEAN.replace("640", '"640.0"  # px')).encode(),
    "ros2 topic echo": ECHO.encode(),
    "rostopic echo": ECHO.replace("\nd:", "\nD:").replace("\nk:", "\nK:").encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(name):
    assert parse_calibration(SAVED[name]) == parse_calibration(CLEAN.encode()) == LENS


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("616.5", "616,5", "camera_matrix has 10 numbers, not 9"),
        ("616.5", "616.5px", "'616.5px', which is not a number"),
        ("616.5", "0.00188", "fx is 0.00188"),
        (
            "0, 320.5, 0, 617.25, 240, 0, 0,",
            "0, 0, 0, 617.25, 0, 320.5, 240,",
            r"must be \[fx, 0, cx",
        ),
        ("0.1, -0.2, 0.00001", "0,1, -0,2, 0,00001", "cols says 5"),
        ("  rows: 1", "\trows: 1", "line 10"),
        (": 640", ":\xc2\xa0640", "non-breaking spaces"),
        ("coefficients", "coefficents", "did you mean distortion_coefficients"),
        ("distortion_model", "  distortion_model", "indentation"),
        ("camera_name: depth", "image_width: 320", "'image_width' is given twice"),
        ("640", "640.5", "whole number"),
        ("_matrix", "_values", "no camera_matrix"),
        ("depth", "Küche", "save it as UTF-8"),
        ("depth", "x" * 70_000, "at most 65536 bytes"),
        (CLEAN, "", "no `key: value` lines"),
        (CLEAN, "- " * 5000, "not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_file(tmp_path, old, new, words):
    path = tmp_path / "lens.yaml"
    path.write_bytes(CLEAN.replace(old, new).encode("latin-1"))
    with pytest.raises(InputError, match=f"lens.yaml: .*{words}"):
        read_calibration(path)


def test_rectified_images_take_the_projection_matrix():
    assert parse_calibration(CLEAN.encode(), rectified=True) == Intrinsics(
        600, 600, 320, 240, 640, 480
    )


def test_what_is_written_reads_back(tmp_path):
    fisheye = Intrinsics(300, 301, 320, 240, 640, 480, (0.1, 1e-7, 0, 0.02), "equidistant")
    write_calibration(tmp_path / "lens.yaml", fisheye, 640, 480)
    assert read_calibration(tmp_path / "lens.yaml") == fisheye


TOKENS = [
    b"[",
    b"]",
    b"{",
    b"}",
    b": ",
    b"\n",
    b"- ",
    b"&a ",
    b"*a",
    b"? ",
    b"nan",
    b"1e999",
    b"-",
    b"0",
    b'"\\UFFFFFFFF"',
    b"roi: ",
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 400), st.integers(0, 12), st.sampled_from(TOKENS) | st.binary(max_size=3)
    ),
    max_size=4,
)


@given(st.sampled_from([CLEAN.encode(), *SAVED.values()]) | st.binary(), EDITS)
def test_any_bytes_give_intrinsics_or_our_own_error(data, edits):
    for start, length, insert in edits:
        data = data[:start] + insert + data[start + length :]
    with contextlib.suppress(InputError):
        assert parse_calibration(data).fx >= 10
