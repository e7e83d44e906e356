"""HO-3D v2 and v3 (Hampali et al., 2020) and H2O-3D (2022), which share a layout."""

import json
import zipfile
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.array_pickle import load_records, realised
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.dataset import (
    Dataset,
    Labels,
    ManoLabel,
    ObjectLabel,
    Poses,
    zeros_as_missed,
)
from ipnet_ros.datasets.public.files import (
    read_json,
    read_lines,
    read_rgb,
    read_two_channels,
    reading,
)
from ipnet_ros.errors import InputError
from ipnet_ros.hand.mano_file import VERTICES
from ipnet_ros.hand.skeleton import JOINT_COUNT, SIDES, WRIST, Side

METRES_PER_UNIT = 0.00012498664727900177  # of the depth images
# The set's index of each of our joints.
OUR_ORDER = [0, 13, 14, 15, 16, 1, 2, 3, 17, 4, 5, 6, 18, 10, 11, 12, 19, 7, 8, 9, 20]
_THEIR_ORDER = np.argsort(OUR_ORDER)
OPENGL = np.array([1.0, -1.0, -1.0])  # converts between the set's camera axes and ours
_RESULTS = "pred.json"
_TRUTH = "evaluation_xyz.json"
_MASK_FILES = (("segr", ".png"), ("seg", ".png"), ("seg", ".jpg"))
_LEAST_GREEN = 200  # of an object's pixel in a mask
_STAND_IN_CAMERA = np.diag([615, 615, 1])  # for an unlabelled frame, which may lack even that


class Ho3d(Dataset):
    """A frame is named SEQUENCE/NUMBER."""

    title = "HO-3D"
    layout = (
        "{train,evaluation}.txt and "
        "{train,evaluation}/SEQUENCE/{meta/0000.pkl,depth/0000.png,rgb/} ..."
    )
    side: ClassVar[Side | None] = "right"
    cube_mm = 280.0
    has_objects = True
    results_suffix = ".zip"
    _prefixes: ClassVar[dict[Side, str]] = {"right": "hand"}  # of each hand's fields in a pickle

    def _index(self) -> list[bytes]:
        part = "train" if self.split == "train" else "evaluation"
        folder = self.find(f"{part}.txt")
        names = [line.text.encode() for line in read_lines(folder / f"{part}.txt")]
        self._folder = folder / part
        if not self._folder.is_dir():
            raise self.wrong_folder(f"{part}/")

        # The test frames' joints are published apart from the archive, and for HO-3D only.
        self._test_joints = None
        if self.split == "test" and self.hands == 1 and (folder / _TRUTH).is_file():
            self._test_joints = _read_test_joints(folder / _TRUTH, len(names))
        elif self.split == "test":
            remedy = f"; put the published {_TRUTH} in {folder}" if self.hands == 1 else ""
            self.lacks_joints = True
            self.remarks.append(f"the evaluation split's archive labels only the wrists{remedy}")
        return names

    def _path(self, index: int, kind: str, suffix: str) -> Path:
        sequence, _, frame = self.name(index).partition("/")
        return self._folder / sequence / kind / (frame + suffix)

    def labels(self, index: int) -> Labels:
        path = self._path(index, "meta", ".pkl")
        joints = np.full((self.hands, JOINT_COUNT, 3), np.nan)
        boxes = np.full((self.hands, 4), np.nan)
        with reading(path):
            meta = _Meta(path)
            for hand, (side, prefix) in enumerate(self._prefixes.items()):
                field = f"{prefix}Joints3D"
                if field not in meta.records:
                    raise InputError(f"{path} has no {field}, so it is not of {self.title}")
                points = meta[field] if self._test_joints is None else self._test_joints[index]
                joints[hand] = _our_joints(points, meta[f"jointValid{side.title()}"])
                if (box := meta[f"{prefix}BoundingBox"]) is not None:
                    boxes[hand] = box
            sides = tuple(self._prefixes)
            present = (True, True) if self.hands == 2 else (bool(np.isfinite(joints).any()),)
            return Labels(meta.intrinsics(), joints, sides, present, boxes, meta.object())

    def depth(self, index: int) -> np.ndarray:
        units = read_two_channels(self._path(index, "depth", ".png"), high="g", low="r")
        return units * np.float32(METRES_PER_UNIT)

    def colour(self, index: int) -> np.ndarray:
        jpeg = self._path(index, "rgb", ".jpg")
        return read_rgb(jpeg if jpeg.is_file() else jpeg.with_suffix(".png"))

    def object_mask(self, index: int) -> np.ndarray | None:
        for folder, suffix in _MASK_FILES:
            path = self._path(index, folder, suffix)
            if path.is_file():
                return read_rgb(path)[..., 1] > _LEAST_GREEN
        return None

    def mano(self, index: int) -> ManoLabel | None:
        path = self._path(index, "meta", ".pkl")
        with reading(path):
            meta = _Meta(path)
            if meta["handPose"] is None:
                return None
            pose = np.ravel(meta["handPose"])
            turn = Rotation.from_matrix(_from_opengl(pose[:3])).as_rotvec()
            return ManoLabel(turn, pose[3:], "flat", np.ravel(meta["handBeta"]))

    def read_results(self, path: Path) -> Poses:
        """The file is a JSON list, or a zip of one, that starts with joints (frames, 21, 3 H)."""
        with reading(path):
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    lists = json.loads(archive.read(_RESULTS))
            else:
                lists = read_json(path)
            rows = np.array(lists[0], np.float64)
        if rows.shape[1:] != (JOINT_COUNT, 3 * self.hands):
            raise InputError(
                f"{path} must start with a list of 21 x {3 * self.hands} joints, "
                f"not {rows.shape[1:]}"
            )
        self.check_count(path, len(rows))
        right_first = rows[:, OUR_ORDER].reshape(-1, JOINT_COUNT, self.hands, 3).swapaxes(1, 2)
        joints = right_first[:, ::-1] * OPENGL
        return Poses(zeros_as_missed(joints), is_absolute=self.hands == 1)

    def write_results(self, path: Path, poses: Poses) -> None:
        """Writes a submission. Zeros stand for a missed hand, and for a mesh if there is none."""
        joints = poses.joints
        if self.hands == 2:
            right_wrists = joints[:, SIDES.index("right"), WRIST]
            joints = joints - np.nan_to_num(right_wrists)[:, None, None]
        right_first = np.nan_to_num(joints * OPENGL)[:, ::-1, _THEIR_ORDER]
        rows = right_first.swapaxes(1, 2).reshape(len(self), JOINT_COUNT, -1)
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
            archive.open(_RESULTS, "w") as file,
        ):
            file.write(b"[" + _as_json(rows))
            if self.hands == 1:
                file.write(b",")
                self._write_meshes(file, poses)
            file.write(b"]")

    def _write_meshes(self, file: IO[bytes], poses: Poses) -> None:
        """Writes a JSON list of every frame's vertices, a frame at a time to save memory."""
        no_mesh = _as_json(np.zeros((VERTICES, 3), int))
        file.write(b"[")
        for index in range(len(self)):
            if index:
                file.write(b",")
            vertices = poses.vertices.get(index)
            file.write(no_mesh if vertices is None else _as_json(vertices * OPENGL))
        file.write(b"]")


class H2o3d(Ho3d):
    title = "H2O-3D"
    hands = 2
    side = None
    _prefixes: ClassVar[dict[Side, str]] = {side: f"{side}Hand" for side in SIDES}


class _Meta:
    """One frame's pickle. Fields that it lacks are None, as are those of an unlabelled frame."""

    def __init__(self, path: Path) -> None:
        self.records = load_records(path.read_bytes())

    def __getitem__(self, field: str) -> Any:
        return realised(self.records.get(field))

    def intrinsics(self) -> Intrinsics:
        matrix = _STAND_IN_CAMERA if self["camMat"] is None else self["camMat"]
        (fx, _, cx), (_, fy, cy), _ = matrix
        return Intrinsics(fx, fy, cx, cy)

    def object(self) -> ObjectLabel | None:
        if self["objRot"] is None or self["objTrans"] is None:
            return None
        pose = np.eye(4)
        pose[:3, :3] = _from_opengl(self["objRot"])
        pose[:3, 3] = OPENGL * np.ravel(self["objTrans"])
        return ObjectLabel(self["objName"], pose, self["objCorners3DRest"])


def _read_test_joints(path: Path, frames: int) -> np.ndarray:
    with reading(path):
        joints = np.array(read_json(path), np.float64).reshape(-1, JOINT_COUNT, 3)
    if len(joints) != frames:
        raise InputError(
            f"{path} has {len(joints)} frames, but evaluation.txt lists {frames}; "
            "v2 and v3 each have their own"
        )
    return joints


def _our_joints(points: np.ndarray | None, is_valid: np.ndarray | None) -> np.ndarray:
    """Converts the set's 21 joints, or its wrist alone, to (21, 3) in our order and axes."""
    joints = np.full((JOINT_COUNT, 3), np.nan)
    if points is None:
        return joints
    if np.size(points) == 3:
        joints[WRIST] = OPENGL * np.ravel(points)
        return joints
    joints[:] = OPENGL * points[OUR_ORDER]
    if is_valid is not None:
        joints[np.ravel(is_valid)[OUR_ORDER] == 0] = np.nan
    return joints


def _from_opengl(rotation_vector: np.ndarray) -> np.ndarray:
    """Returns the matrix, in our camera axes, of a rotation in the set's."""
    return OPENGL[:, None] * Rotation.from_rotvec(np.ravel(rotation_vector)).as_matrix()


def _as_json(array: np.ndarray) -> bytes:
    return json.dumps(array.round(6).tolist(), separators=(",", ":")).encode()
