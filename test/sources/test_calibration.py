import contextlib
import io
import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError
from ipnet_ros.outputs.folder_writer import write_calibration
from ipnet_ros.sources.calibration import CalibrationFile
from ipnet_ros.sources.options import ReadOptions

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
LOST_MESSAGE = "A message was lost!!!\n\ttotal count change:1\n\ttotal count: 1---\n"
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
    "echo after a lost message": (LOST_MESSAGE + ECHO).encode(),
    "rostopic echo": ECHO.replace("\nd:", "\nD:").replace("\nk:", "\nK:").encode(),
}


K, D = LENS.matrix, list(LENS.distortion)
SIZE = {"width": 640, "height": 480}
FOCAL = {"fx": 616.5, "fy": 617.25}
KALIBR = {
    "camera_model": "pinhole",
    "intrinsics": [616.5, 617.25, 320.5, 240],
    "distortion_model": "radtan",
    "distortion_coeffs": D[:4],
    "resolution": [640, 480],
}
OTHER_CAMERA = KALIBR | {"intrinsics": [900, 900, 320, 240]}


@pytest.fixture
def camera(tmp_path):
    """Reads a file's content as the calibration of a 640 x 480 image."""

    def read(content, shape=(480, 640), **options):
        if isinstance(content, dict):
            content = json.dumps(content, indent="\t")
        path = tmp_path / "lens.yaml"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return CalibrationFile(path, ReadOptions(**options)).camera(shape)

    return read


def from_opencv(suffix):
    storage = cv2.FileStorage(suffix, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    storage.write("cameraMatrix", K)
    storage.write("distCoeffs", np.array([D]))
    return storage.releaseAndGetString()


def from_numpy(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


PINHOLES = {
    "savetxt": from_numpy(np.savetxt, K, header="K: depth"),
    "CSV": from_numpy(np.savetxt, K, delimiter=","),
    "printed": str(K),
    "a list": str(K.tolist()),
    "NPY": from_numpy(np.save, K),
    "four numbers": "616.5 617.25 320.5 240",
    "ScanNet": "616.5 0 320.5 0\n0 617.25 240 0\n0 0 1 0\n0 0 0 1\n",
    "ScanNet's scan": "m_depthWidth = 640\nm_depthHeight = 480\n"
    "m_calibrationDepthIntrinsic = 616.5 0 320.5 0 0 617.25 240 0 0 0 1 0 0 0 0 1",
    "Open3D": SIZE | {"intrinsic_matrix": K.T.ravel().tolist()},
    "BOP": SIZE | FOCAL | {"cx": 320.5, "cy": 240, "depth_scale": 1.0},
    "nulls": FOCAL | {"cx": 320.5, "cy": 240, "width": None, "coeffs": None},
    "RealSense Viewer": {
        f"rectified.{mode}.{key}": str(value * scale)
        for mode, scale in enumerate([2, 1, 0])
        for key, value in (SIZE | FOCAL | {"ppx": 320.5, "ppy": 240}).items()
    },
}
DISTORTED = {
    "RealSense": SIZE
    | FOCAL
    | {"ppx": 320.5, "ppy": 240, "model": "distortion.inverse_brown_conrady", "coeffs": D},
    "Kalibr": yaml.safe_dump({"cam0": KALIBR}),
    "colour and depth": {"color": OTHER_CAMERA, "depth": KALIBR},
    "OpenCV's YAML": from_opencv(".yml"),
    "OpenCV's XML": from_opencv(".xml"),
    "OpenCV's JSON": from_opencv(".json"),
    "OpenCV's tutorial": from_numpy(np.savez, mtx=K, dist=[D], rvecs=np.ones((2, 3))),
    "dotted keys": "Camera.fx: 616.5\nCamera.fy: 617.25\nCamera.cx: 320.5\nCamera.cy: 240\n"
    "Camera.k1: 0.1\nCamera.k2: -0.2\nCamera.p1: 1e-5\n",
    "groups": {
        "intrinsics": FOCAL | {"cx": 320.5, "cy": 240},
        "distortion": {"k1": 0.1, "k2": -0.2, "p1": 1e-5},
    },
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(camera, name):
    assert camera(SAVED[name]).intrinsics == camera(CLEAN).intrinsics == LENS


@pytest.mark.parametrize("name", PINHOLES)
def test_each_tools_matrix_is_read(camera, name):
    assert camera(PINHOLES[name]).intrinsics.lens == replace(LENS, distortion=()).lens


@pytest.mark.parametrize("name", DISTORTED)
def test_each_tools_distortion_is_read(camera, name):
    assert camera(DISTORTED[name]).intrinsics.lens == LENS.lens


def test_kalibrs_fisheye_is_a_fisheye(camera):
    assert camera({"cam0": KALIBR | {"distortion_model": "equidistant"}}).intrinsics.is_fisheye


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("radial_distortion", [0.1, 0.2], "'radial_distortion' looks like distortion"),
        ("lens", {"k1": 0.1}, "'k1' looks like distortion"),
        ("lens", {"D": D}, "'D' looks like distortion"),
        ("k4", 0.1, "fisheye"),
        ("K", [500, 0, 320, 0, 500, 240, 0, 0, 1], "both give the camera_matrix"),
    ],
)
def test_a_key_that_is_not_understood_is_never_dropped(camera, key, value, words):
    with pytest.raises(InputError, match=words):
        camera({"camera_matrix": K.tolist(), key: value})


def test_of_several_cameras_none_is_guessed(camera):
    rig = {"cam0": OTHER_CAMERA, "cam1": KALIBR}
    with pytest.raises(InputError, match=r"\(cam0, cam1\); choose with --camera-info-section"):
        camera(rig)
    assert camera(rig, camera_info_section="cam1").intrinsics.lens == LENS.lens


@pytest.mark.parametrize("shape", [(720, 1280), (480, 848), (424, 512), (240, 320)])
def test_a_matrix_for_another_size_is_refused(camera, shape):
    with pytest.raises(InputError, match="principal point"):
        camera(str(K), shape)


def test_a_stated_size_allows_a_crop_but_not_another_resolutions_matrix(camera):
    assert camera(SIZE | FOCAL | {"cx": 220, "cy": 240}).intrinsics.cx == 220
    with pytest.raises(InputError, match="principal point"):
        camera(SIZE | FOCAL | {"cx": 640, "cy": 360})


@pytest.mark.parametrize("scale", [10_000, 0.1, 0.0001], ids=["Open3D", "BOP", "RealSense"])
def test_each_tools_depth_scale_gives_metres_per_unit(camera, scale):
    assert camera(KALIBR | {"depth_scale": scale}).depth_unit == pytest.approx(0.0001)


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
        (CLEAN, '// depth\n{"fx": 616}', "JSON allows no comments"),
        (CLEAN, "", "it is empty"),
        (CLEAN, "- " * 5000 + "a: 1", "not valid YAML"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_file(camera, old, new, words):
    with pytest.raises(InputError, match=f"lens.yaml: .*{words}"):
        camera(CLEAN.replace(old, new).encode("latin-1"))


def test_rectified_images_take_the_projection_matrix(camera):
    assert camera(CLEAN, rectified=True).intrinsics == Intrinsics(600, 600, 320, 240, 640, 480)


def test_what_is_written_reads_back(camera, tmp_path):
    fisheye = Intrinsics(300, 301, 320, 240, 640, 480, (0.1, 1e-7, 0, 0.02), "equidistant")
    write_calibration(tmp_path / "written.yaml", fisheye, 640, 480)
    assert camera((tmp_path / "written.yaml").read_bytes()).intrinsics == fisheye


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


TEXTS = [each.encode() for each in (PINHOLES | DISTORTED).values() if isinstance(each, str)]


@given(st.sampled_from([*SAVED.values(), *TEXTS]) | st.binary(), EDITS)
def test_any_bytes_give_intrinsics_or_our_own_error(camera, data, edits):
    for start, length, insert in edits:
        data = data[:start] + insert + data[start + length :]
    with contextlib.suppress(InputError):
        assert camera(data).intrinsics.fx >= 10
