import cv2
import numpy as np
import pytest
from PIL import Image
from support.recordings import LENS, numbered, numbers, read, write_folder

from ipnet_ros.camera.depth import to_metres
from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.sources.calibration import write_calibration

COLOUR = np.zeros((120, 160, 3), np.uint8)


@pytest.fixture
def folder(tmp_path):
    write_calibration(tmp_path / "camera_info.yaml", LENS, 160, 120)
    return tmp_path


def save(folder, images):
    for name, image in images.items():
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
    "one_channel.npy": lambda path, depth: np.save(path, depth[..., None]),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_metres(folder, name):
    WRITERS[name](folder / name, numbered(1))
    (frame,), faults = read(folder)
    np.testing.assert_allclose(to_metres(frame.image.depth), numbered(1) / 1000, atol=1e-6)
    assert frame.image.intrinsics == LENS and not faults.count


@pytest.mark.parametrize(
    "names", [("f1", "f2", "F10"), ("1700000000.25", "1700000000.5", "1700000001.0")]
)
def test_frames_come_in_natural_order_stamped_by_the_rate(folder, names):
    frames, _ = read(
        save(folder, {f"{name}.png": numbered(index) for index, name in enumerate(names)}), fps=10
    )
    assert numbers(frames) == [0, 1, 2] and [frame.stamp for frame in frames] == [0, 0.1, 0.2]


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


@pytest.mark.parametrize("kept_bytes", [0, 20, 5000])
def test_a_damaged_image_is_reported_and_keeps_its_place_in_time(tmp_path, kept_bytes):
    damaged = write_folder(tmp_path, map(numbered, range(3))) / "000001.png"
    damaged.write_bytes(damaged.read_bytes()[:kept_bytes])
    frames, faults = read(tmp_path, fps=10)
    assert [frame.stamp for frame in frames] == [0, 0.2]
    assert faults.count == 1 and faults.first[0].startswith("000001.png: the file is damaged")


def test_a_depth_scale_applies_to_16_bit_images(folder):
    (frame,), _ = read(save(folder, {"1.png": numbered(1)}), depth_scale=0.0001)
    np.testing.assert_allclose(frame.image.depth, numbered(1) / 10_000, atol=1e-6)
    with pytest.raises(OptionError, match="metres per unit"):
        read(folder, depth_scale=1000)


@pytest.mark.parametrize(
    ("images", "words"),
    [
        ({}, "has no depth images"),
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
