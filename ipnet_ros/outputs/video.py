"""H.264 video and GIF files, written a frame at a time."""

from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import GifImagePlugin, Image

from ipnet_ros.errors import OptionError

VIDEO_SUFFIXES = (".mp4", ".avi", ".gif")
_H264_OPTIONS = {"preset": "superfast", "crf": "23", "bf": "0"}  # AVI cannot hold B-frames.
_GIF_COLOURS = 128
_GIF_TICKS_PER_SECOND = 100
_SHORTEST_GIF_FRAME_TICKS = 2  # Browsers slow shorter frames down to 0.1 s.
_GIF_TRAILER = b";"


def check_video_path(path: Path) -> None:
    if path.suffix.lower() not in VIDEO_SUFFIXES:
        raise OptionError(f"the video {path} must end in one of {', '.join(VIDEO_SUFFIXES)}")


class VideoWriter:
    """Writes uint8 BGR images, scaled to the size of the first. A full disk raises an OSError."""

    def __init__(self, path: Path, fps: float) -> None:
        check_video_path(path)
        self._path = path
        self._fps = fps
        self._size = (0, 0)
        self._encoder: _H264Encoder | _GifEncoder | None = None

    def write(self, image: np.ndarray) -> None:
        height, width = image.shape[:2]
        if self._encoder is None:
            self._size = (width, height)
            self._encoder = self._open()
        if (width, height) != self._size:
            image = cv2.resize(image, self._size)
        self._encoder.write(image)

    def close(self) -> None:
        if self._encoder is not None:
            self._encoder.close()

    def __enter__(self) -> "VideoWriter":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> "_H264Encoder | _GifEncoder":
        self._path.parent.mkdir(parents=True, exist_ok=True)
        if self._path.suffix.lower() == ".gif":
            return _GifEncoder(self._path, self._fps)
        return _H264Encoder(self._path, self._fps, *self._size)


class _H264Encoder:
    def __init__(self, path: Path, fps: float, width: int, height: int) -> None:
        # Absolute, so that FFmpeg never reads the name as a protocol.
        self._container = av.open(str(path.absolute()), "w")
        rate = Fraction(fps).limit_denominator(1001)
        self._stream = self._container.add_stream("libx264", rate, options=_H264_OPTIONS)
        # Browsers play only this pixel format, which needs even sides.
        self._stream.pix_fmt = "yuv420p"
        self._stream.width = width + width % 2
        self._stream.height = height + height % 2

    def write(self, image: np.ndarray) -> None:
        height, width = image.shape[:2]
        even = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        planes = cv2.cvtColor(even, cv2.COLOR_BGR2YUV_I420)  # FFmpeg's own is much slower.
        frame = av.VideoFrame.from_ndarray(np.asarray(planes, np.uint8), format="yuv420p")
        self._container.mux(self._stream.encode(frame))

    def close(self) -> None:
        with self._container:
            buffered_packets = self._stream.encode(None)
            self._container.mux(buffered_packets)


class _GifEncoder:
    """Uses Pillow's block-wise functions, because its `save_all` holds every frame in memory."""

    def __init__(self, path: Path, fps: float) -> None:
        self._file = path.open("wb")
        self._fps = fps
        self._frame_count = 0
        self._written_ticks = 0

    def write(self, image: np.ndarray) -> None:
        self._frame_count += 1
        is_first = self._frame_count == 1
        end_ticks = round(self._frame_count * _GIF_TICKS_PER_SECOND / self._fps)
        ticks = end_ticks - self._written_ticks
        if ticks < _SHORTEST_GIF_FRAME_TICKS and not is_first:
            return
        ticks = max(ticks, _SHORTEST_GIF_FRAME_TICKS)

        picture = Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB))
        picture = picture.quantize(_GIF_COLOURS, Image.Quantize.FASTOCTREE)
        if is_first:
            header, _ = GifImagePlugin.getheader(picture, info={"loop": 0})
            self._file.writelines(header)
        milliseconds = ticks * 1000 // _GIF_TICKS_PER_SECOND
        blocks = GifImagePlugin.getdata(picture, duration=milliseconds, include_color_table=True)
        self._file.writelines(blocks)
        self._written_ticks += ticks

    def close(self) -> None:
        with self._file:
            self._file.write(_GIF_TRAILER)
