"""NYU Hand Pose (Tompson et al., 2014), from the frontal camera."""

import numpy as np
from scipy.io import loadmat

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.files import read_two_channels, reading
from ipnet_ros.datasets.public.single_camera import SingleCamera
from ipnet_ros.datasets.public.skeletons import NYU, NYU_POINTS

_LABELS = "joint_data.mat"
_FRONTAL_CAMERA = 0
# From this test frame on, the hand is a smaller one, and the protocol shrinks the crop.
_SECOND_PERSON = 2440


class Nyu(SingleCamera):
    title = "NYU"
    layout = "{train,test}/joint_data.mat and {train,test}/depth_1_0000001.png ..."
    skeleton = NYU
    camera = Intrinsics(588.03, 587.07, 320, 240)

    def _index(self) -> list[bytes]:
        # The root may be the split's own folder, under any name but that of the other split.
        other_splits = set(self.splits) - {self.split}
        if (self.root / _LABELS).is_file() and self.root.resolve().name not in other_splits:
            self._folder = self.root
        else:
            self._folder = self.find(f"{self.split}/{_LABELS}") / self.split
        path = self._folder / _LABELS
        with reading(path), path.open("rb") as file:
            uvd = loadmat(file, variable_names=["joint_uvd"])["joint_uvd"]
            self.joints = self.from_uvd(uvd[_FRONTAL_CAMERA][:, NYU_POINTS])
        return [b"depth_1_%07d.png" % (index + 1) for index in range(len(self.joints))]

    def depth(self, index: int) -> np.ndarray:
        return read_two_channels(self._folder / self.name(index), high="g", low="b")

    def cube_scale(self, index: int) -> float:
        return 5 / 6 if self.split == "test" and index >= _SECOND_PERSON else 1.0
