"""What NYU, ICVL and MSRA15 share: one camera, one table of joints, and results as text in pixels and millimetres."""

from pathlib import Path
from typing import ClassVar

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.dataset import Dataset, Labels, Poses
from ipnet_ros.datasets.public.files import parse_rows, read_lines
from ipnet_ros.errors import InputError
from ipnet_ros.hand.skeleton import Side

_NEAREST_HAND_MM = 50


class SingleCamera(Dataset):
    side: ClassVar[Side] = "right"
    camera: ClassVar[Intrinsics]
    order: ClassVar[tuple[int, ...] | None] = (
        None  # where its files keep each joint, if not in the skeleton's order
    )
    joints: np.ndarray  # (frames, J, 3)

    def labels(self, index: int) -> Labels:
        return Labels(self.camera, self.joints[index, None], (self.side,))

    def from_uvd(self, rows: np.ndarray) -> np.ndarray:
        uvd = rows.reshape(len(rows), rows[:1].size // 3, 3)
        return self.camera.unproject(uvd[..., :2], uvd[..., 2] / 1000)

    def read_results(self, path: Path) -> Poses:
        rows = parse_rows(path, read_lines(path), 3 * len(self.skeleton.scored))
        self.check_count(path, len(rows))
        u, depth = np.nanmedian(rows[:, 0::3]), np.nanmedian(rows[:, 2::3])
        if depth < _NEAREST_HAND_MM or (rows[:, 0::3] < 0).mean() > 0.1:
            raise InputError(
                f"{path} must hold u and v in pixels and depth in mm, but its median u is {u:g} and depth {depth:g}"
            )
        joints = self.from_uvd(rows)[:, None]
        return Poses(joints[:, :, self.order] if self.order else joints)

    def write_results(self, path: Path, poses: Poses) -> None:
        joints = poses.joints[:, 0, np.argsort(self.order)] if self.order else poses.joints[:, 0]
        uvd = np.concatenate([self.camera.project(joints), 1000 * joints[..., 2:]], axis=-1)
        np.savetxt(path, uvd.reshape(len(uvd), -1), fmt="%.3f")
