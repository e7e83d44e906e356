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
_LONGEST_ANGLE = 6  # A folder of rotated copies is named after its angle.


class Icvl(SingleCamera):
    title = "ICVL"
    layout = "Testing/test_seq_{1,2}.txt, Testing/Depth/test_seq_1/image_0000.png ..., Training/{labels.txt,Depth/}"
    skeleton = ICVL
    side = "left"  # As its images show it.
    setups = tuple(_TEST_LISTS)
    # Those of the scorer that published figures come from. Some loaders take 241.42, which flatters by a thousandth.
    camera = Intrinsics(240.99, 240.96, 160, 120)

    def _index(self) -> list[bytes]:
        lists = _TEST_LISTS[self.setup] if self.split == "test" else ("labels.txt",)
        folder = self.find(lists[0])
        self._images = folder / "Depth" if (folder / "Depth").is_dir() else folder
        names, rows = [], []
        for path in (folder / name for name in lists):
            if not path.is_file():
                raise self.wrong_folder(f"{path.name} (--setup seq1 does without it)")
            lines = read_lines(path) if self.split == "test" else self._originals(read_lines(path))
            names += [text.split()[0].encode() for _, text in lines]
            rows.append(parse_rows(path, lines, 3 * len(ICVL.names)))
        self.joints = self.from_uvd(np.concatenate(rows))
        return names

    def _originals(self, lines: list[Line]) -> list[Line]:
        """Training rotates images itself, and so needs none of the copies."""
        originals, missing = [], []
        for line in lines:
            name = line[1].split()[0]
            if len(name.partition("/")[0]) <= _LONGEST_ANGLE:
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
