"""Video and GIF files, written a frame at a time."""

from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import GifImagePlugin, Image

from ipnet_ros.errors import OptionError

_CODECS = {".mp4": "mp4v", ".avi": "MJPG"}
VIDEO_SUFFIXES = (*_CODECS, ".gif")
_GIF_TICKS_PER_SECOND = 100
_SHORTEST_GIF_FRAME_TICKS = 2  # Browsers slow shorter frames down to 0.1 s.


class VideoWriter:
    """Takes BGR images. The first one sets the size, and others are scaled to it."""

    def __init__(self, path: Path, fps: float) -> None:
        check_video_path(path)
        self._path, self._fps = path, fps
        self._size = (0, 0)
        self._encoder: cv2.VideoWriter | _GifEncoder | None = None

    def write(self, image: np.ndarray) -> None:
        size = (image.shape[1], image.shape[0])
        if self._encoder is None:
            self._size = size
            self._encoder = self._open()
        self._encoder.write(image if size == self._size else cv2.resize(image, self._size))

    def close(self) -> None:
        if self._encoder is not None:
            self._encoder.release()

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> "cv2.VideoWriter | _GifEncoder":
        self._path.parent.mkdir(parents=True, exist_ok=True)
        suffix = self._path.suffix.lower()
        if suffix == ".gif":
            return _GifEncoder(self._path.open("wb"), self._fps)
        codec = cv2.VideoWriter.fourcc(*_CODECS[suffix])
        # Absolute, so that FFmpeg never reads the name as a protocol.
        encoder = cv2.VideoWriter(str(self._path.absolute()), codec, self._fps, self._size)
        if not encoder.isOpened():
            raise OptionError(
                f"OpenCV cannot write {self._path} at {self._fps:g} fps; check the folder, or use .gif"
            )
        return encoder


def check_video_path(path: Path) -> None:
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise OptionError(f"the video {path} must end in one of {', '.join(VIDEO_SUFFIXES)}")


class _GifEncoder:
    """Pillow's `save_all` holds every frame in memory, and its block-wise functions do not."""

    def __init__(self, file: BinaryIO, fps: float) -> None:
        self._file, self._fps = file, fps
        self._frames = self._ticks = 0

    def write(self, image: np.ndarray) -> None:
        self._frames += 1
        ticks = round(self._frames * _GIF_TICKS_PER_SECOND / self._fps) - self._ticks
        if self._ticks and ticks < _SHORTEST_GIF_FRAME_TICKS:
            return
        ticks = max(ticks, _SHORTEST_GIF_FRAME_TICKS)
        frame = Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).quantize(
            128, Image.Quantize.FASTOCTREE
        )
        if not self._ticks:
            self._file.writelines(GifImagePlugin.getheader(frame, info={"loop": 0})[0])
        milliseconds = ticks * 1000 // _GIF_TICKS_PER_SECOND
        self._file.writelines(
            GifImagePlugin.getdata(frame, duration=milliseconds, include_color_table=True)
        )
        self._ticks += ticks

    def release(self) -> None:
        with self._file:
            self._file.write(b";")
