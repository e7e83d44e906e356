"""HO-3D v2 and v3 (Hampali et al., 2020) and H2O-3D (Hampali et al., 2022), which share a layout."""

import json
import zipfile
from pathlib import Path
from typing import Any, ClassVar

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
from ipnet_ros.hand.skeleton import SIDES, WRIST, Side

METRES_PER_UNIT = 0.00012498664727900177
OUR_ORDER = [0, 13, 14, 15, 16, 1, 2, 3, 17, 4, 5, 6, 18, 10, 11, 12, 19, 7, 8, 9, 20]
OPENGL = np.array([1.0, -1.0, -1.0])  # To that frame from ours, and back.
_THEIR_ORDER = np.argsort(OUR_ORDER)
_RESULTS, _TRUTH = "pred.json", "evaluation_xyz.json"


class Ho3d(Dataset):
    title = "HO-3D"
    layout = "{train,evaluation}.txt and {train,evaluation}/SEQUENCE/{meta/0000.pkl,depth/0000.png,rgb/} ..."
    side: ClassVar[Side | None] = "right"
    cube_mm = 280.0
    has_objects = True
    results_suffix = ".zip"
    _prefixes: ClassVar[dict[Side, str]] = {"right": "hand"}

    def _index(self) -> list[bytes]:
        part = "train" if self.split == "train" else "evaluation"
        folder = self.find(f"{part}.txt")
        self._folder, names = (
            folder / part,
            [line.encode() for _, line in read_lines(folder / f"{part}.txt")],
        )
        if not self._folder.is_dir():
            raise self.wrong_folder(f"{part}/")
        self._truth = None
        if self.split == "test" and self.hands == 1 and (folder / _TRUTH).is_file():
            with reading(folder / _TRUTH):
                self._truth = np.array(read_json(folder / _TRUTH), np.float64).reshape(-1, 21, 3)
            if len(self._truth) != len(names):
                raise InputError(
                    f"{folder / _TRUTH} has {len(self._truth)} frames, but evaluation.txt lists {len(names)}; "
                    "v2 and v3 each have their own"
                )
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
        joints, boxes = np.full((self.hands, 21, 3), np.nan), np.full((self.hands, 4), np.nan)
        with reading(path):
            meta = _Meta(path)
            for hand, (side, prefix) in enumerate(self._prefixes.items()):
                if f"{prefix}Joints3D" not in meta.records:
                    raise InputError(
                        f"{path} has no {prefix}Joints3D, so it is not of {self.title}"
                    )
                points = meta[f"{prefix}Joints3D"] if self._truth is None else self._truth[index]
                if points is not None and np.size(points) == 3:
                    joints[hand, WRIST] = OPENGL * np.ravel(points)
                elif points is not None:
                    joints[hand] = OPENGL * points[OUR_ORDER]
                    if (valid := meta[f"jointValid{side.title()}"]) is not None:
                        joints[hand, np.ravel(valid)[OUR_ORDER] == 0] = np.nan
                if (box := meta[f"{prefix}BoundingBox"]) is not None:
                    boxes[hand] = box
            # An unlabelled frame may lack even its camera.
            (fx, _, cx), (_, fy, cy), _ = (
                np.diag([615, 615, 1]) if meta["camMat"] is None else meta["camMat"]
            )
            present = (True, True) if self.hands == 2 else (bool(np.isfinite(joints).any()),)
            return Labels(
                Intrinsics(fx, fy, cx, cy),
                joints,
                (*self._prefixes,),
                present,
                boxes,
                meta.object(),
            )

    def depth(self, index: int) -> np.ndarray:
        return read_two_channels(
            self._path(index, "depth", ".png"), high="g", low="r"
        ) * np.float32(METRES_PER_UNIT)

    def colour(self, index: int) -> np.ndarray:
        jpeg = self._path(index, "rgb", ".jpg")
        return read_rgb(jpeg if jpeg.is_file() else jpeg.with_suffix(".png"))

    def object_mask(self, index: int) -> np.ndarray | None:
        paths = (
            self._path(index, *place)
            for place in (("segr", ".png"), ("seg", ".png"), ("seg", ".jpg"))
        )
        return next((read_rgb(path)[..., 1] > 200 for path in paths if path.is_file()), None)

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
        with reading(path):
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(path) as archive:
                    lists = json.loads(archive.read(_RESULTS))
            else:
                lists = read_json(path)
            joints = np.array(lists[0], np.float64)
        if joints.shape[1:] != (21, 3 * self.hands):
            raise InputError(
                f"{path} must start with a list of 21 x {3 * self.hands} joints, not {joints.shape[1:]}"
            )
        self.check_count(path, len(joints))
        by_hand = joints[:, OUR_ORDER].reshape(-1, 21, self.hands, 3).swapaxes(1, 2)
        return Poses(zeros_as_missed(by_hand[:, ::-1] * OPENGL), is_absolute=self.hands == 1)

    def write_results(self, path: Path, poses: Poses) -> None:
        """Zeros stand for a hand that was not found, and for a mesh when there is none."""
        joints = (
            poses.joints - np.nan_to_num(poses.joints[:, 1:, :1])
            if self.hands == 2
            else poses.joints
        )
        rows = (
            np.nan_to_num(joints * OPENGL)[:, ::-1, _THEIR_ORDER]
            .swapaxes(1, 2)
            .reshape(len(self), 21, -1)
        )
        with (
            zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
            archive.open(_RESULTS, "w") as file,
        ):
            file.write(b"[" + _as_json(rows))
            if self.hands == 1:
                nothing = _as_json(np.zeros((VERTICES, 3), int))
                for index in range(len(self)):
                    mesh = (
                        _as_json(poses.vertices[index] * OPENGL)
                        if index in poses.vertices
                        else nothing
                    )
                    file.write((b"," if index else b",[") + mesh)
                file.write(b"]")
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

    def object(self) -> ObjectLabel | None:
        if self["objRot"] is None or self["objTrans"] is None:
            return None
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = (
            _from_opengl(self["objRot"]),
            OPENGL * np.ravel(self["objTrans"]),
        )
        return ObjectLabel(self["objName"], pose, self["objCorners3DRest"])


def _from_opengl(rotation_vector: np.ndarray) -> np.ndarray:
    return OPENGL[:, None] * Rotation.from_rotvec(np.ravel(rotation_vector)).as_matrix()


def _as_json(array: np.ndarray) -> bytes:
    return json.dumps(array.round(6).tolist(), separators=(",", ":")).encode()
