"""InterHand2.6M (Moon et al., 2020), at 5 or 30 frames a second."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.dataset import Dataset, Labels, Poses
from ipnet_ros.datasets.public.files import read_json, read_rgb, reading
from ipnet_ros.errors import InputError
from ipnet_ros.hand.skeleton import JOINT_COUNT, SIDES, WRIST

# The set lists the right hand's joints, then the left's. OUR_ORDER (2, 21) picks out ours.
_JOINTS = 2 * JOINT_COUNT
_RIGHT = np.array([20, 3, 2, 1, 0, 7, 6, 5, 4, 11, 10, 9, 8, 15, 14, 13, 12, 19, 18, 17, 16])
OUR_ORDER = np.stack([_RIGHT + JOINT_COUNT, _RIGHT])
_THEIR_ORDER = np.argsort(OUR_ORDER.ravel())
_PRESENT = {"left": (True, False), "right": (False, True), "interacting": (True, True)}

_Key = tuple[str, str]  # a capture, and one of its cameras or frames


class _Camera(NamedTuple):
    intrinsics: Intrinsics
    camera_from_world: np.ndarray  # (3, 3)
    position: np.ndarray  # (3,) metres in the world


class InterHand(Dataset):
    """Many cameras see each pose, so a frame refers to one row of cameras and one of poses."""

    title = "InterHand2.6M"
    layout = (
        "annotations/SPLIT/InterHand2.6M_SPLIT_{data,camera,joint_3d}.json and "
        "images/SPLIT/Capture0/ ..."
    )
    hands = 2
    splits = ("train", "val", "test")
    has_depth = False
    results_suffix = ".npy"

    def _index(self) -> list[bytes]:
        # Older releases keep every split's files in `all`.
        stems = [f"annotations/{each}/InterHand2.6M_{self.split}_" for each in (self.split, "all")]
        self._folder = self.find(*(f"{stem}data.json" for stem in stems))
        stem = next(stem for stem in stems if (self._folder / f"{stem}data.json").is_file())

        cameras = _read_cameras(self._folder / f"{stem}camera.json")
        self._cameras = list(cameras.values())
        pose_keys, self._world_joints = _read_poses(self._folder / f"{stem}joint_3d.json")
        path = self._folder / f"{stem}data.json"
        with reading(path):
            return self._read_frames(read_json(path, _with_arrays), list(cameras), pose_keys)

    def _read_frames(
        self, data: Any, camera_keys: list[_Key], pose_keys: list[_Key]
    ) -> list[bytes]:
        """Keeps the annotations as arrays with a row for each frame, and returns their names."""
        annotations = data["annotations"]
        images_by_id = {image["id"]: image for image in data["images"]}
        images = [images_by_id[each["image_id"]] for each in annotations]

        def rows_in(keys: list[_Key], field: str) -> np.ndarray:
            row_of = {key: row for row, key in enumerate(keys)}
            return np.array([row_of[str(each["capture"]), str(each[field])] for each in images])

        self._camera_rows = rows_in(camera_keys, "camera")
        self._pose_rows = rows_in(pose_keys, "frame_idx")
        is_valid = np.array([each["joint_valid"] for each in annotations], bool)
        self._is_valid = is_valid.reshape(-1, _JOINTS)[:, OUR_ORDER]
        self._present = np.array([_PRESENT[each["hand_type"]] for each in annotations])
        self._present_is_sure = np.array(
            [each.get("hand_type_valid", True) for each in annotations], bool
        )
        self._boxes = np.array([each["bbox"] for each in annotations], np.float64).reshape(-1, 4)
        self._boxes[:, 2:] += self._boxes[:, :2]  # from width and height to right and bottom
        return [image["file_name"].encode() for image in images]

    def labels(self, index: int) -> Labels:
        camera = self._cameras[self._camera_rows[index]]
        world_joints = self._world_joints[self._pose_rows[index]]
        joints = (world_joints - camera.position) @ camera.camera_from_world.T
        # The benchmark drops a whole hand if its wrist is not labelled.
        is_valid = self._is_valid[index]
        joints[~(is_valid & is_valid[:, WRIST, None])] = np.nan
        return Labels(
            camera.intrinsics,
            joints,
            SIDES,
            present=tuple(self._present[index].tolist()),
            boxes=self._boxes[[index, index]],  # One box holds both hands.
            present_is_sure=bool(self._present_is_sure[index]),
        )

    def colour(self, index: int) -> np.ndarray:
        return read_rgb(self._folder / "images" / self.split / self.name(index))

    def read_results(self, path: Path) -> Poses:
        """Reads (frames, 42, 3) millimetres in the set's order. It has no format of its own."""
        with reading(path):
            joints = np.load(path).astype(np.float32)
        if joints.shape[1:] != (_JOINTS, 3):
            raise InputError(
                f"{path} must hold an array of size (frames, 42, 3), not {joints.shape}"
            )
        self.check_count(path, len(joints))
        return Poses(joints[:, OUR_ORDER] / 1000, is_absolute=False)

    def write_results(self, path: Path, poses: Poses) -> None:
        millimetres = 1000 * poses.joints.reshape(-1, _JOINTS, 3)[:, _THEIR_ORDER]
        with path.open("wb") as file:
            np.save(file, millimetres)


def _with_arrays(record: dict[str, Any]) -> dict[str, Any]:
    """Packs a JSON object's long lists as it is parsed. As lists, they would take gigabytes."""
    for name, kind in (("joint_valid", bool), ("world_coord", np.float32)):
        if name in record:
            record[name] = np.array(record[name], kind)
    return record


def _read_cameras(path: Path) -> dict[_Key, _Camera]:
    cameras = {}
    with reading(path):
        for capture, fields in read_json(path).items():
            for camera, position_mm in fields["campos"].items():
                cameras[capture, camera] = _Camera(
                    Intrinsics(*fields["focal"][camera], *fields["princpt"][camera]),
                    camera_from_world=np.array(fields["camrot"][camera]),
                    position=np.array(position_mm) / 1000,
                )
    return cameras


def _read_poses(path: Path) -> tuple[list[_Key], np.ndarray]:
    """Returns the poses' keys, and their joints (poses, 2, 21, 3) in metres in the world."""
    keys, joints_mm = [], []
    with reading(path):
        for capture, frames in read_json(path, _with_arrays).items():
            for frame, pose in frames.items():
                keys.append((capture, frame))
                joints_mm.append(pose["world_coord"])
        return keys, np.array(joints_mm, np.float32).reshape(-1, _JOINTS, 3)[:, OUR_ORDER] / 1000
