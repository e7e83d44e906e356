import cv2
import numpy as np
import pytest
from PIL import Image, ImageSequence

from ipnet_ros.errors import OptionError
from ipnet_ros.outputs.video import VideoWriter


def write(path, fps, count):
    with VideoWriter(path, fps) as video:
        for index in range(count):
            video.write(
                np.full((48, 64, 3) if index < 5 else (96, 100, 3), (4 * index, 0, 200), np.uint8)
            )
    return path


@pytest.mark.parametrize("suffix", [".mp4", ".avi"])
def test_a_video_keeps_every_frame_and_colour_when_the_size_changes(tmp_path, suffix):
    capture = cv2.VideoCapture(str(write(tmp_path / f"video{suffix}", 25, 10)))
    assert (capture.get(cv2.CAP_PROP_FRAME_COUNT), capture.get(cv2.CAP_PROP_FPS)) == (10, 25)
    np.testing.assert_allclose(
        [capture.read()[1][20, 20] for _ in range(10)][-1], (36, 0, 200), atol=8
    )


@pytest.mark.parametrize("fps", [15, 30, 60])
def test_a_gif_plays_at_the_true_speed(tmp_path, fps):
    with Image.open(write(tmp_path / "video.gif", fps, fps)) as gif:
        assert gif.convert("RGB").getpixel((0, 0)) == (200, 0, 0)
        durations = [frame.info["duration"] for frame in ImageSequence.Iterator(gif)]
    assert sum(durations) == pytest.approx(1000, abs=10) and min(durations) >= 20


def test_an_unknown_suffix_lists_the_known_ones(tmp_path):
    with pytest.raises(OptionError, match=r"\.mp4, \.avi, \.gif"):
        VideoWriter(tmp_path / "video.mov", 30)
