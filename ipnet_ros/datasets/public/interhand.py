"""InterHand2.6M (Moon et al., 2020), at 5 or 30 frames a second."""

from pathlib import Path
from typing import Any

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.dataset import Dataset, Labels, Poses
from ipnet_ros.datasets.public.files import read_json, read_rgb, reading
from ipnet_ros.errors import InputError
from ipnet_ros.hand.skeleton import SIDES

_RIGHT = np.array([20, 3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12, 19, 18, 17, 16])
OUR_ORDER = np.stack([_RIGHT + 21, _RIGHT])
_PRESENT = {"left": (True, False), "right": (False, True), "interacting": (True, True)}


class InterHand(Dataset):
    title = "InterHand2.6M"
    layout = "annotations/SPLIT/InterHand2.6M_SPLIT_{data,camera,joint_3d}.json and images/SPLIT/Capture0/ ..."
    hands = 2
    splits = ("train", "val", "test")
    has_depth = False
    results_suffix = ".npy"

    def _index(self) -> list[bytes]:
        stem = f"InterHand2.6M_{self.split}_"
        places = (
            f"annotations/{self.split}/",
            "annotations/all/",
        )  # Older releases use the second.
        self._folder = self.find(*(f"{place}{stem}data.json" for place in places))
        start = next(
            place + stem for place in places if (self._folder / f"{place}{stem}data.json").is_file()
        )
        data, cameras, poses = (
            self._folder / f"{start}{ending}.json" for ending in ("data", "camera", "joint_3d")
        )
        with reading(cameras):
            self._cameras = _read_cameras(read_json(cameras))
        with reading(poses):
            captures = read_json(poses, _packed).items()
            world = {
                (name, frame): pose["world_coord"]
                for name, frames in captures
                for frame, pose in frames.items()
            }
            self._world = (
                np.array(list(world.values()), np.float32).reshape(-1, 42, 3)[:, OUR_ORDER] / 1000
            )
        with reading(data):
            return self._read_frames(
                read_json(data, _packed), {key: row for row, key in enumerate(world)}
            )

    def _read_frames(self, data: Any, pose_rows: dict[tuple[str, str], int]) -> list[bytes]:
        by_id, notes = {image["id"]: image for image in data["images"]}, data["annotations"]
        images = [by_id[note["image_id"]] for note in notes]
        self._camera_keys = list(self._cameras)
        camera_rows = {key: row for row, key in enumerate(self._camera_keys)}
        self._camera_rows = np.array(
            [camera_rows[str(each["capture"]), str(each["camera"])] for each in images]
        )
        self._pose_rows = np.array(
            [pose_rows[str(each["capture"]), str(each["frame_idx"])] for each in images]
        )
        self._valid = np.array([note["joint_valid"] for note in notes], bool).reshape(-1, 42)[
            :, OUR_ORDER
        ]
        self._present = np.array([_PRESENT[note["hand_type"]] for note in notes])
        self._present_is_sure = np.array(
            [note.get("hand_type_valid", True) for note in notes], bool
        )
        self._boxes = np.array([note["bbox"] for note in notes], np.float64).reshape(-1, 4)
        self._boxes[:, 2:] += self._boxes[:, :2]
        return [image["file_name"].encode() for image in images]

    def labels(self, index: int) -> Labels:
        intrinsics, rotation, position = self._cameras[self._camera_keys[self._camera_rows[index]]]
        joints = (self._world[self._pose_rows[index]] - position) @ rotation.T
        valid = self._valid[index]
        joints[~(valid & valid[:, :1])] = (
            np.nan
        )  # The benchmark drops a hand whose wrist is not labelled.
        present, is_sure = tuple(self._present[index].tolist()), bool(self._present_is_sure[index])
        return Labels(
            intrinsics, joints, SIDES, present, self._boxes[[index, index]], present_is_sure=is_sure
        )

    def colour(self, index: int) -> np.ndarray:
        return read_rgb(self._folder / "images" / self.split / self.name(index))

    def read_results(self, path: Path) -> Poses:
        """The set has no result file of its own; ours holds (frames, 42, 3) millimetres in its order."""
        with reading(path):
            joints = np.load(path).astype(np.float32)
        if joints.shape[1:] != (42, 3):
            raise InputError(
                f"{path} must hold an array of size (frames, 42, 3), not {joints.shape}"
            )
        self.check_count(path, len(joints))
        return Poses(joints[:, OUR_ORDER] / 1000, is_absolute=False)

    def write_results(self, path: Path, poses: Poses) -> None:
        with path.open("wb") as file:
            np.save(file, 1000 * poses.joints.reshape(-1, 42, 3)[:, np.argsort(OUR_ORDER.ravel())])


def _packed(record: dict[str, Any]) -> dict[str, Any]:
    """As nested lists, a million frames' labels would take many gigabytes."""
    for name, kind in (("joint_valid", bool), ("world_coord", np.float32)):
        if name in record:
            record[name] = np.array(record[name], kind)
    return record


def _read_cameras(
    captures: Any,
) -> dict[tuple[str, str], tuple[Intrinsics, np.ndarray, np.ndarray]]:
    return {
        (capture, camera): (
            Intrinsics(*fields["focal"][camera], *fields["princpt"][camera]),
            np.array(fields["camrot"][camera]),
            np.array(position) / 1000,
        )
        for capture, fields in captures.items()
        for camera, position in fields["campos"].items()
    }
