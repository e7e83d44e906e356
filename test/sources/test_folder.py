import json

import cv2
import numpy as np
import pytest
from PIL import Image
from support.recordings import LENS, numbered, numbers, read, write_folder

from ipnet_ros.camera.depth import to_metres
from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.outputs.folder_writer import write_calibration

COLOUR = np.zeros((120, 160, 3), np.uint8)


@pytest.fixture
def folder(tmp_path):
    write_calibration(tmp_path / "camera_info.yaml", LENS, 160, 120)
    return tmp_path


def save(folder, images):
    for name, image in images.items():
        (folder / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(folder / name), image)
    return folder


WRITERS = {
    "1.png": lambda path, depth: cv2.imwrite(str(path), depth),
    "1.pgm": lambda path, depth: cv2.imwrite(str(path), depth),
    "low_maximum.pgm": lambda path, depth: path.write_bytes(
        b"P5\n160 120\n10000\n" + depth.astype(">u2").tobytes()
    ),
    "1.TIF": lambda path, depth: cv2.imwrite(str(path), depth),
    "big_endian.tiff": lambda path, depth: Image.fromarray(depth.astype(">u2")).save(path),
    "float.tiff": lambda path, depth: Image.fromarray(to_metres(depth)).save(path),
    "float.npy": lambda path, depth: np.save(path, np.asfortranarray(depth / 1000)),
    "int32.npy": lambda path, depth: np.save(path, depth.astype(np.int32)),
    "one.npz": lambda path, depth: np.savez(path, depth=depth, rgb=COLOUR, K=np.eye(3)),
    "one_channel.npy": lambda path, depth: np.save(path, depth[..., None]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_metres(folder, name):
    WRITERS[name](folder / name, numbered(1))
    (frame,), faults = read(folder)
    np.testing.assert_allclose(to_metres(frame.image.depth), numbered(1) / 1000, atol=1e-6)
    assert frame.image.intrinsics == LENS and not faults.count


@pytest.mark.parametrize(
    ("names", "stamps"),
    [
        ("f1 f2 F10", [0, 1 / 30, 9 / 30]),
        ("0.85 0.9 1.0", [0.85, 0.9, 1]),
        ("1700000000.25 1700000000.5 1700000001", [1700000000.25, 1700000000.5, 1700000001]),
        ("depth_990 depth_1023 depth_1090", [0.99, 1.023, 1.09]),
        ("1700000000000000000 1700000000040000000", [1700000000, 1700000000.04]),
        ("d_1700000000000.5 d_1700000000040.5", [1700000000.0005, 1700000000.0405]),
        ("1700000000_960000000 1700000001_1000000", [1700000000.96, 1700000001.001]),
        ("9_1700000000.1 10_1700000000.2", [1700000000.1, 1700000000.2]),
        ("2023-11-14_22-13-59.98 2023-11-14_22-14-00.02", [1700000039.98, 1700000040.02]),
        ("20231114_221320_001 20231114_221320_002", [0, 1 / 30]),
    ],
)
def test_the_names_give_the_order_and_the_stamps(folder, names, stamps):
    images = {f"{name}.png": numbered(index) for index, name in enumerate(names.split())}
    frames, _ = read(save(folder, images))
    assert numbers(frames) == list(range(len(stamps)))
    assert [frame.stamp for frame in frames] == pytest.approx(stamps, abs=1e-6, rel=0)


def test_a_rate_overrides_the_times_in_the_names(folder):
    frames, _ = read(save(folder, {"0.25.png": numbered(0), "0.5.png": numbered(1)}), fps=10)
    assert numbers(frames) == [0, 1]
    assert [frame.stamp for frame in frames] == [0, 0.1]


STACK = np.array([numbered(index) for index in range(3)])
STACK_WRITERS = {
    "depth.npy": lambda path: np.save(path, STACK),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(STACK)),
    "one_channel.npy": lambda path: np.save(path, STACK[..., None]),
    "named.npz": lambda path: np.savez_compressed(path, ir=STACK[::-1], depth=STACK),
    "one_array_a_frame.npz": lambda path: np.savez(path, *STACK),
}


@pytest.mark.parametrize("name", STACK_WRITERS)
def test_a_stack_gives_each_frame_in_its_folder_or_on_its_own(folder, name):
    STACK_WRITERS[name](folder / name)
    for path in (folder, folder / name):
        frames, _ = read(path, fps=10)
        np.testing.assert_array_equal([frame.image.depth for frame in frames], STACK)
        assert [frame.stamp for frame in frames] == [0, 0.1, 0.2]


def tum(folder):
    (folder / "depth.txt").write_text("# timestamp filename")
    (folder / "calibration.txt").write_text("120 121 79.5 59.5")
    return {"depth/1305031102.16.png": 5, "depth/1305031102.19.png": 5}


def bop(folder):
    frame = {"cam_K": LENS.matrix.ravel().tolist(), "cam_t_w2c": [0, 0, 0]}
    cameras = {"1": frame | {"depth_scale": 0.5}, "21": frame | {"depth_scale": 0.25}}
    (folder / "scene_camera.json").write_text(json.dumps(cameras))
    return {"depth/000001.png": 2, "depth/000021.png": 4}


def scannet(folder):
    (folder / "intrinsic").mkdir()
    matrix = np.eye(4)
    matrix[:3, :3] = LENS.matrix
    np.savetxt(folder / "intrinsic/intrinsic_depth.txt", matrix)
    for other in ("intrinsic_color", "extrinsic_depth"):
        np.savetxt(folder / f"intrinsic/{other}.txt", np.eye(4))
    return {"depth/0.png": 1, "depth/20.png": 1}


def foundation_pose(folder):
    np.savetxt(folder / "cam_K.txt", LENS.matrix)
    return {"depth/1581120424100262102.png": 1, "depth/1581120424150262102.png": 1}


@pytest.mark.parametrize("inner", ["", "depth"])
@pytest.mark.parametrize(
    ("layout", "period"), [(tum, 0.03), (bop, 2 / 3), (scannet, 2 / 3), (foundation_pose, 0.05)]
)
def test_a_data_sets_layout_gives_its_lens_unit_and_times(tmp_path, layout, period, inner):
    images = {name: units * numbered(1) for name, units in layout(tmp_path).items()}
    save(tmp_path, images | {"rgb/0.png": COLOUR, "mask/0.png": numbered(2)})
    (first, second), faults = read(tmp_path / inner)
    assert not faults.count
    assert second.stamp - first.stamp == pytest.approx(period, abs=1e-6)
    for frame in (first, second):
        assert frame.image.intrinsics.lens == LENS.lens
        np.testing.assert_allclose(to_metres(frame.image.depth), numbered(1) / 1000, atol=1e-6)


def test_depth_that_was_aligned_to_colour_takes_the_colour_cameras_matrix(tmp_path):
    cameras = {"color": {"K": LENS.matrix.tolist()}, "depth": {"K": [99, 99, 80, 60]}}
    (tmp_path / "intrinsics.json").write_text(json.dumps(cameras))
    (frame,), _ = read(save(tmp_path, {"aligned_depth_to_color_0.png": numbered(1)}))
    assert frame.image.intrinsics.fx == LENS.fx


@pytest.mark.parametrize(
    "others", ["ir_1001 ir_1034 ir_1067", "background", "depth_preview", "depth_confidence_1"]
)
def test_infrared_and_stray_images_are_not_frames(folder, others):
    save(folder, {f"{name}.png": numbered(9) for name in others.split()})
    frames, _ = read(save(folder, {"1000.png": numbered(0), "1033.png": numbered(1)}))
    assert numbers(frames) == [0, 1]


def test_other_files_beside_the_depth_are_skipped(folder):
    for index in (1, 2):
        others = {
            f"colour_{index}.png": COLOUR,
            f"{index}.jpg": COLOUR,
            f"mask_{index}.png": COLOUR[..., 0],
        }
        save(
            folder,
            {f"depth_{index}.png": numbered(index), f"ir_{index}.png": numbered(9), **others},
        )
    np.save(folder / "intrinsics.npy", np.eye(3))
    (folder / "._depth_1.png").write_bytes(b"macOS")
    (folder / "colour_3.png").write_bytes(b"")
    frames, faults = read(folder)
    assert numbers(frames) == [1, 2] and not faults.count


def test_two_series_are_never_run_together(folder):
    save(folder, {f"{camera}_{index}.png": numbered(index) for camera in "ab" for index in (1, 2)})
    with pytest.raises(InputError, match=r"a_\*.png, b_\*.png.*--pattern"):
        read(folder)
    assert [frame.file_name for frame in read(folder, pattern="b_*")[0]] == ["b_1.png", "b_2.png"]


def test_two_numbered_cameras_are_never_run_together(folder):
    names = ["cam0_100.png", "cam1_101.png", "cam0_133.png", "cam1_134.png"]
    with pytest.raises(InputError, match="--pattern"):
        read(save(folder, dict.fromkeys(names, numbered(0))))


@pytest.mark.parametrize("kept_bytes", [0, 20, 5000])
def test_a_damaged_image_is_reported_and_keeps_its_place_in_time(tmp_path, kept_bytes):
    damaged = write_folder(tmp_path, map(numbered, range(3))) / "000001.png"
    damaged.write_bytes(damaged.read_bytes()[:kept_bytes])
    frames, faults = read(tmp_path, fps=10)
    assert [frame.stamp for frame in frames] == [0, 0.2]
    assert faults.count == 1 and faults.first[0].startswith("000001.png: the file is damaged")


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4", "i8", "f2", "f4", "f8"])
def test_a_depth_scale_applies_to_any_type(folder, dtype):
    np.save(folder / "1.npy", np.full((120, 160), 75, dtype))
    (frame,), _ = read(folder, depth_scale=0.01)
    np.testing.assert_allclose(frame.image.depth, 0.75)


def test_units_per_metre_are_not_taken_for_a_depth_scale(folder):
    with pytest.raises(OptionError, match="metres per unit"):
        read(folder, depth_scale=1000)


@pytest.mark.parametrize(
    ("images", "words"),
    [
        ({}, "has no depth images"),
        ({"ir_1.png": numbered(1)}, "not named as depth"),
        ({"1.png": COLOUR}, "colour or 8-bit"),
        (
            {"1.png": np.ones((60, 80), np.uint16)},
            "1.png: the image is 80 x 60, but its intrinsics are for 160 x 120",
        ),
        ({"1.png": np.ones((8, 5000), np.uint16)}, "5000 x 8"),
        ({"1.tiff": numbered(1).astype(np.float32)}, "--depth-scale"),
    ],
)
def test_a_folder_without_a_usable_frame_is_refused(folder, images, words):
    with pytest.raises(InputError, match=words):
        read(save(folder, images))


def test_a_missing_calibration_says_how_to_give_one(tmp_path):
    with pytest.raises(InputError, match="--camera-info"):
        read(save(tmp_path, {"1.png": numbered(1)}))
