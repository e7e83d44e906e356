"""What NYU, ICVL and MSRA15 share: one camera, one table of joints, and one format of results.

A result file has a line for each frame, with each joint's u and v in pixels and its depth in mm.
"""

from pathlib import Path
from typing import ClassVar

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.dataset import Dataset, Labels, Poses
from ipnet_ros.datasets.public.files import parse_rows, read_lines
from ipnet_ros.errors import InputError
from ipnet_ros.hand.skeleton import Side

# A file beyond these limits must hold other units, such as metres or x, y and z.
_NEAREST_HAND_MM = 50
_MOST_NEGATIVE_SHARE = 0.1  # of the u coordinates


class SingleCamera(Dataset):
    side: ClassVar[Side] = "right"
    camera: ClassVar[Intrinsics]
    # The files' index of each of the skeleton's joints, if their order differs.
    order: ClassVar[tuple[int, ...] | None] = None
    joints: np.ndarray  # (frames, J, 3)

    def labels(self, index: int) -> Labels:
        return Labels(self.camera, self.joints[index, None], (self.side,))

    def from_uvd(self, rows: np.ndarray) -> np.ndarray:
        """Converts each frame's u, v and depth in mm to joints (frames, J, 3) in metres."""
        joint_count = rows[:1].size // 3
        uvd = rows.reshape(len(rows), joint_count, 3)
        return self.camera.unproject(uvd[..., :2], uvd[..., 2] / 1000)

    def read_results(self, path: Path) -> Poses:
        rows = parse_rows(path, read_lines(path), 3 * len(self.skeleton.scored))
        self.check_count(path, len(rows))
        u, depth_mm = rows[:, 0::3], rows[:, 2::3]
        if np.nanmedian(depth_mm) < _NEAREST_HAND_MM or (u < 0).mean() > _MOST_NEGATIVE_SHARE:
            raise InputError(
                f"{path} must hold u and v in pixels and depth in mm, but its median u is "
                f"{np.nanmedian(u):g} and depth {np.nanmedian(depth_mm):g}"
            )
        joints = self.from_uvd(rows)[:, None]
        return Poses(joints[:, :, self.order] if self.order else joints)

    def write_results(self, path: Path, poses: Poses) -> None:
        joints = poses.joints[:, 0, np.argsort(self.order)] if self.order else poses.joints[:, 0]
        uvd = np.concatenate([self.camera.project(joints), 1000 * joints[..., 2:]], axis=-1)
        np.savetxt(path, uvd.reshape(len(uvd), -1), fmt="%.3f")
