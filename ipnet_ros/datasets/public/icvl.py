"""ICVL (Tang et al., 2014)."""

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.files import Line, parse_rows, read_16_bits, read_lines
from ipnet_ros.datasets.public.single_camera import SingleCamera
from ipnet_ros.datasets.public.skeletons import ICVL

_TEST_LISTS = {
    "both": ("test_seq_1.txt", "test_seq_2.txt"),
    "seq1": ("test_seq_1.txt",),
    "seq2": ("test_seq_2.txt",),
}
_NO_DEPTH = 32001
# A folder of rotated copies is named after its angle, and so has a name no longer than this.
_LONGEST_ANGLE_NAME = 6


class Icvl(SingleCamera):
    title = "ICVL"
    layout = (
        "Testing/test_seq_{1,2}.txt, Testing/Depth/test_seq_1/image_0000.png ..., "
        "Training/{labels.txt,Depth/}"
    )
    skeleton = ICVL
    side = "left"  # As its images show it.
    setups = tuple(_TEST_LISTS)
    # These are the focal lengths of the scorer that published figures come from. Some loaders take
    # 241.42, which makes errors smaller by a thousandth.
    camera = Intrinsics(240.99, 240.96, 160, 120)

    def _index(self) -> list[bytes]:
        lists = _TEST_LISTS[self.setup] if self.split == "test" else ("labels.txt",)
        folder = self.find(lists[0])
        self._images = folder / "Depth" if (folder / "Depth").is_dir() else folder
        names, rows = [], []
        for path in (folder / name for name in lists):
            if not path.is_file():
                raise self.wrong_folder(f"{path.name} (--setup seq1 does without it)")
            lines = read_lines(path)
            if self.split != "test":
                lines = self._without_rotated_copies(lines)
            names += [_image_name(line).encode() for line in lines]
            rows.append(parse_rows(path, lines, 3 * len(ICVL.names)))
        self.joints = self.from_uvd(np.concatenate(rows))
        return names

    def _without_rotated_copies(self, lines: list[Line]) -> list[Line]:
        """Returns the lines of the original images that are there. Training rotates them itself."""
        originals, missing = [], []
        for line in lines:
            name = _image_name(line)
            folder, _, _ = name.partition("/")
            if len(folder) <= _LONGEST_ANGLE_NAME:
                continue
            if (self._images / name).is_file():
                originals.append(line)
            else:
                missing.append(name)
        self.note_missing(missing)
        return originals

    def depth(self, index: int) -> np.ndarray:
        depth = read_16_bits(self._images / self.name(index))
        depth[depth >= _NO_DEPTH] = 0
        return depth


def _image_name(line: Line) -> str:
    return line.text.split()[0]
