import pytest

from ipnet_ros.camera.topics import (
    COMPRESSED_IMAGE,
    IMAGE,
    camera_info_topic,
    is_from_driver,
    may_be_depth,
)


@pytest.mark.parametrize(
    "topic", ["/zed/depth/depth_registered", "/zed/depth/depth_registered/compressedDepth"]
)
def test_camera_info_is_the_raw_topics_sibling(topic):
    assert camera_info_topic(topic) == "/zed/depth/camera_info"


def test_a_preset_matches_whole_names_under_any_camera_name():
    assert is_from_driver("/robot/wrist_d405/depth/image_rect_raw", "realsense")
    assert not is_from_driver("/robot/wrist_d405/depth/image_rect_raw", "zed")
    assert not is_from_driver("/rgb_to_depth/image_raw")


def test_colour_topics_are_not_offered_as_depth():
    assert may_be_depth("/oak/stereo/image_raw", IMAGE)
    assert may_be_depth("/camera/depth/image_raw/compressedDepth", COMPRESSED_IMAGE)
    assert not may_be_depth("/camera/color/image_raw", IMAGE)
    assert not may_be_depth("/camera/color/image_raw/compressedDepth", COMPRESSED_IMAGE)
    assert not may_be_depth("/camera/depth/image_raw/compressed", COMPRESSED_IMAGE)
