import io
from contextlib import ExitStack, closing

import numpy as np
import pytest
from PIL import Image
from support.recordings import (
    BAG_KINDS,
    LENS,
    PERIOD_NS,
    START_NS,
    camera_messages,
    header,
    numbered,
    write_bag,
    write_folder,
)

from ipnet_ros import Intrinsics
from ipnet_ros.cdr import message_type
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.transforms import rigid_transform
from ipnet_ros.outputs.folder_writer import write_calibration
from ipnet_ros.outputs.messages.geometry import make_header, make_pose, make_transform
from ipnet_ros.outputs.messages.sensors import make_camera_info, make_image
from ipnet_ros.sources.colour_opening import open_colour
from ipnet_ros.sources.opening import open_source
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.source import Faults

COLOUR = "/camera/color/image_raw"
COLOUR_LENS = Intrinsics(50, 50, 31.5, 23.5, 64, 48, (0.0,) * 5)


def picture(number):
    """Its red gives the number."""
    return np.full((48, 64, 3), (10 * number, 100, 200), np.uint8)


def save(path, number):
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(picture(number)).save(path)


def images_of(path, wanted=None, **options):
    """For each depth frame, its colour image or why there is none. None if there is no colour."""
    options = ReadOptions(**options)
    with ExitStack() as stack:
        depth = stack.enter_context(closing(open_source(str(path), options)))
        colour = open_colour(depth, options, wanted)
        if colour is None:
            return None
        stack.callback(colour.close)
        images = []
        for frame in depth.frames(Faults()):
            try:
                images.append(colour.image_of(frame))
            except InputError as error:
                images.append(str(error))
        return images


def paired(*arguments, **options):
    images = images_of(*arguments, **options)
    return [each if isinstance(each, str) else round(each.pixels[0, 0, 0] / 10) for each in images]


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "take", map(numbered, range(4)))


@pytest.mark.parametrize("name", ["colour/{:06d}.jpg", "rgb/{}.png", "frame-{:03d}.color.jpg"])
def test_numbered_files_pair_by_number_even_if_the_depth_starts_later(folder, name):
    for number in range(4):
        save(folder / name.format(number), number)
        save(folder / f"depth_preview_{number}.jpg", 9)
    (folder / "000000.png").unlink()
    assert paired(folder) == [1, 2, 3]


@pytest.mark.parametrize("options", [{}, {"fps": 5}])
def test_timed_files_pair_with_the_nearest_and_never_with_a_stale_one(folder, options):
    for number, seconds in enumerate((0.0, 0.1, 0.2, 0.3)):
        (folder / f"{number:06d}.png").rename(folder / f"{1305031102 + seconds:.6f}.png")
    for number, seconds in enumerate((0.01, 0.06, 0.11, 0.31)):
        save(folder / "rgb" / f"{1305031102 + seconds:.6f}.png", number)
    assert paired(folder, **options) == [0, 2, "the nearest colour image is 0.09 s away", 3]


def test_names_that_cannot_be_paired_are_refused(folder):
    for number in range(4):
        save(folder / "rgb" / f"{1305031102 + number / 30:.6f}.png", number)
    with pytest.raises(InputError, match=r"named by number, but those in .* by time"):
        paired(folder)


def test_several_series_are_not_guessed_between(folder):
    for number in range(4):
        save(folder / "rgb_left" / f"{number}.png", number)
        save(folder / "rgb_right" / f"{number}.png", number + 4)
    with pytest.raises(InputError, match=r"rgb_left.*rgb_right.*--colour"):
        paired(folder)
    assert paired(folder, "rgb_right") == paired(folder, "rgb_right/*.png") == [4, 5, 6, 7]
    assert images_of(folder, "none") is None
    with pytest.raises(InputError, match="names no series"):
        paired(folder, "rgb_middle")


def test_a_damaged_file_costs_its_own_frame_and_a_calibration_beside_it_is_read(folder):
    assert images_of(folder) is None
    for number in range(4):
        save(folder / "color" / f"{number}.png", number)
    (folder / "color" / "0.png").write_bytes(b"")
    write_calibration(folder / "color" / "camera_info.yaml", COLOUR_LENS, 64, 48)
    assert paired(folder) == ["the colour image is damaged", 1, 2, 3]
    assert images_of(folder)[1].intrinsics.fx == COLOUR_LENS.fx


def test_a_stack_of_depth_pairs_by_its_frames_order(tmp_path):
    np.save(tmp_path / "depth.npy", [numbered(number) for number in range(3)])
    write_calibration(tmp_path / "camera_info.yaml", LENS, LENS.width, LENS.height)
    for number in range(3):
        save(tmp_path / "rgb" / f"{number}.png", number)
    assert paired(tmp_path) == [0, 1, 2]


def colour_header(index):
    return make_header(START_NS + index * PERIOD_NS + 7_000_000, "color_optical_frame")


def raw(index, encoding="bgr8"):
    pixels = picture(index)[..., ::-1] if encoding == "bgr8" else picture(index)
    return make_image(colour_header(index), np.ascontiguousarray(pixels), encoding)


def compressed(index):
    jpeg = io.BytesIO()
    Image.fromarray(picture(index)).save(jpeg, "JPEG")
    data = np.frombuffer(jpeg.getvalue(), np.uint8)
    kind = message_type("sensor_msgs/CompressedImage")
    return kind(colour_header(index), "rgb8; jpeg compressed bgr8", data)


def bag_with(tmp_path, extra, kind="mcap", count=4):
    messages = sorted([*camera_messages(map(numbered, range(count))), *extra], key=lambda m: m[1])
    return write_bag(tmp_path, kind, messages)


@pytest.mark.parametrize("kind", BAG_KINDS)
def test_a_bags_colour_pairs_by_stamp_though_it_arrives_late(tmp_path, kind):
    extra = [(COLOUR, index + 2, raw(index)) for index in (0, 1, 2, 6)]
    extra += [("/camera/depth/colorized", index, raw(9)) for index in range(2)]
    extra += [("/webcam/image_raw", index, raw(9)) for index in range(2)]
    found = paired(bag_with(tmp_path, extra, kind, count=7))
    assert found == [0, 1, 2, 2, "the nearest colour image is 0.07 s away", 6, 6]


def test_compressed_colour_comes_with_its_lens_and_its_place(tmp_path):
    depth_from_colour = make_pose(rigid_transform(np.eye(3), (0.015, 0, 0)))
    static = [make_transform(header(0), "color_optical_frame", depth_from_colour)]
    extra = [(f"{COLOUR}/compressed", index, compressed(index)) for index in range(4)]
    extra += [("/camera/color/camera_info", 1, make_camera_info(colour_header(1), COLOUR_LENS))]
    extra += [("/tf_static", 2, message_type("tf2_msgs/TFMessage")(static))]
    bag = bag_with(tmp_path, extra)
    assert paired(bag) == [0, 1, 2, 3]
    first = images_of(bag)[0]
    assert first.intrinsics == COLOUR_LENS
    assert first.colour_from_depth[:3, 3] == pytest.approx([-0.015, 0, 0])


def test_two_colour_topics_of_one_camera_are_listed(tmp_path):
    topics = ("/camera/left/image_raw", "/camera/right/image_raw")
    bag = bag_with(tmp_path, [(t, index, raw(index, "rgb8")) for t in topics for index in range(4)])
    with pytest.raises(InputError, match=r"choose with --colour: /camera/left.*/camera/right"):
        paired(bag)
    assert paired(bag, "camera/right/image_raw") == [0, 1, 2, 3]
    with pytest.raises(InputError, match="no colour images on /camera/depth"):
        paired(bag, "/camera/depth/image_rect_raw")
