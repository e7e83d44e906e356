"""Writes and joins LeRobot data sets, through the lerobot library. It needs an extra."""

import base64
import gc
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from ipnet_ros.errors import Error
from ipnet_ros.extras import needs_extra
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.pictures import Pictures

STATE, ACTION = "observation.state", "action"
IMAGES = "observation.images."
DEPTH = IMAGES + "depth"
# LeRobot gives a policy every image of a data set as an input, and no robot has this one. So it is
# stored as text, a PNG in base64, which is lossless too.
MASK = "person_mask"
_REPOSITORY = "local/demonstrations"  # LeRobot wants a name on the Hub, where it is never used.


class DatasetWriter:
    """A data set in a new folder. Its features are those of the first step that is added."""

    def __init__(self, root: Path, names: Sequence[str], options: DemonstrationOptions) -> None:
        self._root = root
        self._names = list(names)
        self._options = options
        self._dataset: Any = None

    def add_step(self, state: np.ndarray, action: np.ndarray, pictures: Pictures) -> None:
        step: dict[str, Any] = {STATE: state.astype(np.float32), ACTION: action.astype(np.float32)}
        step[MASK] = encode_mask(pictures.mask)
        step[IMAGES + pictures.kind] = pictures.image
        if pictures.depth is not None:
            step[DEPTH] = pictures.depth[..., None]
        if self._dataset is None:
            self._dataset = self._create(step)
        self._dataset.add_frame({**step, "task": self._options.task})

    def keep_episode(self) -> None:
        self._dataset.save_episode()

    def discard_episode(self) -> None:
        if self._dataset is not None:
            self._dataset.clear_episode_buffer()

    def close(self) -> None:
        """Finishes the files. Raises if a video lacks frames, which LeRobot would only log."""
        if self._dataset is None:
            return
        self._dataset.finalize()
        for folder in self._root.glob("videos/*"):
            if sum(map(_frame_count, folder.rglob("*.mp4"))) != self._dataset.meta.total_frames:
                raise Error(f"LeRobot's encoder lost frames of {folder.name}")

    def _create(self, step: dict[str, Any]) -> Any:
        with _importing_lerobot():
            from lerobot.configs import DepthEncoderConfig, RGBEncoderConfig
            from lerobot.datasets.lerobot_dataset import LeRobotDataset

        vector = {"dtype": "float32", "shape": (len(self._names),), "names": self._names}
        features: dict[str, Any] = {STATE: vector, ACTION: dict(vector)}
        features[MASK] = {"dtype": "string", "shape": (1,), "names": None}
        for key in step:
            if key.startswith(IMAGES):
                features[key] = {
                    "dtype": "video",
                    "shape": step[key].shape,
                    "names": ["height", "width", "channels"],
                    "info": {"is_depth_map": key == DEPTH},
                }
        lossless = {"x265-params": "lossless=1:log-level=error"}
        return LeRobotDataset.create(
            _REPOSITORY,
            self._options.rate,
            features,
            root=self._root,
            robot_type=Path(self._options.robot).stem or None,
            video_backend="pyav",
            rgb_encoder=RGBEncoderConfig(vcodec="h264", preset="veryfast", crf=23),
            depth_encoder=DepthEncoderConfig(preset="ultrafast", extra_options=lossless),
            streaming_encoding=True,
            encoder_queue_maxsize=0,  # A queue with a limit drops frames when it is full.
            encoder_threads=1,
        )


def join_datasets(parts: Sequence[Path], root: Path) -> None:
    """Writes one data set with the episodes of all, in order. No video is encoded again."""
    with _importing_lerobot():
        from lerobot.datasets.aggregate import aggregate_datasets
    aggregate_datasets([_REPOSITORY] * len(parts), _REPOSITORY, list(parts), root)


def check_lerobot() -> None:
    """Raises if the extra is missing."""
    with _importing_lerobot():
        import lerobot  # noqa: F401


def encode_mask(mask: np.ndarray) -> str:
    png = io.BytesIO()
    Image.fromarray(mask).save(png, "PNG")
    return base64.b64encode(png.getvalue()).decode()


@contextmanager
def _importing_lerobot() -> Iterator[None]:
    # LeRobot turns to the Hub for whatever it does not find on disk. These are read on import.
    os.environ["HF_HUB_OFFLINE"] = os.environ["HF_DATASETS_OFFLINE"] = "1"
    # Its progress bars and FFmpeg's remarks would be written across our own bar.
    os.environ["TQDM_DISABLE"] = "1"
    av.logging.set_libav_level(av.logging.ERROR)
    gc.disable()  # Collections take a third of the import's time, and free nothing.
    try:
        with needs_extra("demonstrations", "writing a data set"):
            yield
    finally:
        gc.enable()


def _frame_count(video: Path) -> int:
    with av.open(str(video)) as container:
        return container.streams.video[0].frames
