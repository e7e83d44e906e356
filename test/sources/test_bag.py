import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import yaml
from support.drivers import compressed
from support.recordings import (
    BAG_KINDS,
    DEPTH,
    INFO,
    LENS,
    PERIOD_NS,
    START_NS,
    camera_messages,
    cut_short,
    header,
    numbered,
    numbers,
    read,
    text,
    write_bag,
)

from ipnet_ros.cdr import message_type
from ipnet_ros.errors import InputError
from ipnet_ros.outputs.folder_writer import write_calibration
from ipnet_ros.outputs.messages.geometry import make_header
from ipnet_ros.outputs.messages.sensors import make_camera_info, make_image

FLAVOURS = [
    *((kind, None) for kind in BAG_KINDS),
    ("mcap", "STORAGE"),
    ("sqlite3", "MESSAGE"),
    ("ros1", "LZ4"),
]


def camera(count=2, **options):
    return list(camera_messages(map(numbered, range(count)), **options))


def compressed_depth(index):
    fields = compressed(numbered(index))
    image = message_type("sensor_msgs/CompressedImage")(
        header(index), fields["format"], np.array(fields["data"])
    )
    return f"{DEPTH}/compressedDepth", index, image


@pytest.mark.parametrize(("kind", "compression"), [*FLAVOURS, ("sqlite3", "FILE"), ("ros1", "BZ2")])
def test_every_kind_of_bag_gives_its_frames_and_their_headers(tmp_path, kind, compression):
    frames, faults = read(write_bag(tmp_path, kind, camera(3), compression))
    assert [frame.stamp_ns for frame in frames] == [
        START_NS + index * PERIOD_NS for index in range(3)
    ]
    assert all((frame.image.depth == numbered(index)).all() for index, frame in enumerate(frames))
    assert {(frame.image.intrinsics, frame.frame_id) for frame in frames} == {
        (LENS, "depth_optical_frame")
    }
    assert not faults.count


@pytest.mark.parametrize(("kind", "compression"), FLAVOURS)
def test_a_bag_that_was_cut_short_gives_the_frames_before_the_cut(tmp_path, kind, compression):
    path = write_bag(tmp_path, kind, camera(60), compression)
    cut_short(path, 0.7)
    frames, faults = read(path)
    # An MCAP chunk, here 27 frames, is lost as a whole.
    assert (27 if kind == "mcap" else 38) <= len(frames) <= 43
    assert all((frame.image.depth == numbered(index)).all() for index, frame in enumerate(frames))
    assert "cut short" in faults.first[0]


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
def test_a_bags_file_can_be_named_on_its_own(tmp_path, kind):
    (file,) = write_bag(tmp_path, kind, camera()).glob("input.*")
    assert numbers(read(file)[0]) == [0, 1]


@pytest.mark.parametrize("name", ["x.mcap", "x.db3", "x.bag"])
@pytest.mark.parametrize("content", [b"", b"\xff not a bag" * 99], ids=["empty", "other"])
def test_a_file_that_is_no_bag_is_refused(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="not a readable bag"):
        read(tmp_path / name)


def test_the_depth_topic_is_found_among_colour_infrared_and_its_compressed_twin(tmp_path):
    colour = make_image(header(0), np.zeros((120, 160, 3), np.uint8), "rgb8")
    others = [
        ("/camera/color/image_raw", 0, colour),
        ("/camera/depth/colourised", 0, colour),
        ("/camera/color/camera_info", 0, make_camera_info(header(0), replace(LENS, fx=200))),
        ("/camera/ir/image_raw", 0, make_image(header(0), numbered(9), "16UC1")),
        compressed_depth(0),
    ]
    frames, _ = read(write_bag(tmp_path, "mcap", others + camera()))
    assert numbers(frames) == [0, 1] and frames[0].image.intrinsics == LENS


def test_compressed_depth_is_read(tmp_path):
    messages = [camera()[1], compressed_depth(1), compressed_depth(2)]
    assert numbers(read(write_bag(tmp_path, "mcap", messages))[0]) == [1, 2]


def test_several_depth_topics_are_listed_for_a_choice(tmp_path):
    second = camera(1, depth_topic="/top/depth/image_raw", info_topic="/top/depth/camera_info")
    path = write_bag(tmp_path, "sqlite3", second + camera())
    with pytest.raises(InputError, match=f"--topic: {DEPTH}, /top/depth/image_raw"):
        read(path)
    with pytest.raises(InputError, match=f"no images on /typo; it has them on: {DEPTH}"):
        read(path, topic="/typo")
    assert numbers(read(path, topic="top/depth/image_raw")[0]) == [0]


def test_a_bag_without_depth_lists_its_images(tmp_path):
    messages = [
        ("/ir/image", 0, make_image(header(0), numbered(0), "mono16")),
        ("/notes", 0, text("hello")),
    ]
    with pytest.raises(InputError, match=r"no depth topic.*/ir/image \(mono16\)"):
        read(write_bag(tmp_path, "ros1", messages))


def test_another_streams_calibration_is_used_only_when_named(tmp_path):
    path = write_bag(tmp_path, "mcap", camera(info_topic="/camera/color/camera_info"))
    with pytest.raises(
        InputError, match=f"has no {INFO}.*--camera-info-topic: /camera/color/camera_info"
    ):
        read(path)
    assert read(path, camera_info_topic="/camera/color/camera_info")[0][0].image.intrinsics == LENS
    write_calibration(tmp_path / "lens.yaml", replace(LENS, fx=99), 160, 120)
    assert read(path, camera_info=tmp_path / "lens.yaml")[0][0].image.intrinsics.fx == 99


def test_a_calibration_elsewhere_in_the_depth_stream_is_found(tmp_path):
    stream = "/device_0/sensor_0/Depth_0"
    messages = camera(depth_topic=f"{stream}/image/data", info_topic=f"{stream}/info/camera_info")
    assert numbers(read(write_bag(tmp_path, "ros1", messages))[0]) == [0, 1]


def test_a_bag_whose_qos_was_edited_is_read(tmp_path):
    path = write_bag(tmp_path, "sqlite3", camera())
    metadata = yaml.safe_load((path / "metadata.yaml").read_text())
    for topic in metadata["rosbag2_bagfile_information"]["topics_with_message_count"]:
        topic["topic_metadata"]["offered_qos_profiles"] = "- history: keep_last"
    (path / "metadata.yaml").write_text(yaml.safe_dump(metadata))
    frames, faults = read(path)
    assert numbers(frames) == [0, 1] and not faults.count


@pytest.mark.parametrize("kind", ["mcap", "sqlite3"])
@pytest.mark.parametrize("compression", ["FILE", "MESSAGE"])
def test_a_compressed_bag_needs_no_metadata(tmp_path, kind, compression):
    path = write_bag(tmp_path, kind, camera(), compression)
    (path / "metadata.yaml").unlink()
    for named in (path, *path.iterdir()):
        frames, faults = read(named)
        assert numbers(frames) == [0, 1] and not faults.count


def test_fewer_messages_than_the_bag_counts_is_a_fault(tmp_path):
    path = write_bag(tmp_path, "sqlite3", camera(3))
    with closing(sqlite3.connect(path / "input.db3")) as database, database:
        database.execute("DELETE FROM messages WHERE id = 3")
    frames, faults = read(path)
    assert numbers(frames) == [0, 2]
    assert faults.first == [f"input counts 3 messages on {DEPTH}, but only 2 could be read"]


def test_images_without_stamps_take_their_receive_times(tmp_path):
    messages = camera(3)
    for _, _, message in messages:
        message.header = make_header(0, "camera")
    frames, _ = read(write_bag(tmp_path, "mcap", messages))
    assert np.diff([frame.stamp_ns for frame in frames]).tolist() == [PERIOD_NS] * 2


@pytest.mark.parametrize("topic", ["/camera/ir/image_raw", "/camera/depth/infrared"])
def test_infrared_alone_is_not_taken_for_depth(tmp_path, topic):
    messages = camera(depth_topic=topic)
    with pytest.raises(InputError, match="no depth topic"):
        read(write_bag(tmp_path, "mcap", messages))


SDK_SENSOR = "/device_0/sensor_0"


def sdk_camera():
    stream = f"{SDK_SENSOR}/Depth_0"
    return camera(depth_topic=f"{stream}/image/data", info_topic=f"{stream}/info/camera_info")


def test_a_realsense_bag_has_its_unit_after_each_image_and_its_own_lens_names(tmp_path):
    messages = sdk_camera()
    for _, _, info in messages[1::2]:
        info.distortion_model = "Inverse Brown Conrady"
        info.d[0] = 0.1
    path = write_bag(tmp_path, "ros1", messages, image_trailer=np.float32(0.0001).tobytes())
    (_, frame), faults = read(path)
    assert not faults.count
    np.testing.assert_allclose(frame.image.depth, numbered(1) / 10_000, atol=1e-6)
    assert frame.image.intrinsics == replace(LENS, distortion=(0.1, 0, 0, 0, 0))


@pytest.mark.parametrize(
    ("kind", "topic", "message"),
    [
        ("ros1", "option/Depth Units/value", message_type("std_msgs/Float32")(0.00025)),
        ("sqlite3", "option/Depth_Units/value", text("0.000250")),
        ("sqlite3", "Depth_0/image/metadata", text("Frame number=1;depth_units=0.000250;")),
    ],
)
def test_a_realsense_recording_states_its_unit_on_a_topic(tmp_path, kind, topic, message):
    path = write_bag(tmp_path, kind, [*sdk_camera(), (f"{SDK_SENSOR}/{topic}", 1, message)])
    np.testing.assert_allclose(read(path)[0][0].image.depth, numbered(0) / 4000, atol=1e-6)
    assert read(path, depth_scale=0.001)[0][1].image.depth[0, 0] == 1


def test_bad_frames_are_skipped_and_a_new_calibration_is_followed(tmp_path):
    half, small = replace(LENS, width=80, height=60), numbered(5)[:60, :80].copy()
    later = [
        (DEPTH, 2, b"\x00\x01\x00\x00 cut"),
        (DEPTH, 3, make_image(header(3), small, "16UC1")),
        (INFO, 4, make_camera_info(header(4), half)),
        (DEPTH, 5, make_image(header(5), small, "16UC1")),
    ]
    frames, faults = read(write_bag(tmp_path, "mcap", camera() + later))
    assert numbers(frames) == [0, 1, 5] and frames[-1].image.intrinsics == half
    assert "not a valid sensor_msgs/msg/Image" in faults.first[0] and "80 x 60" in faults.first[1]
