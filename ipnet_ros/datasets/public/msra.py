"""MSRA15 (Sun et al., 2015). A setup is named after the person who is left out to test on."""

from pathlib import Path

import numpy as np

from ipnet_ros.camera.depth import check_size
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.files import parse_rows, read_lines, reading
from ipnet_ros.datasets.public.single_camera import SingleCamera
from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.hand.skeleton import JOINT_COUNT

_PEOPLE = tuple(f"P{number}" for number in range(9))
_GESTURES = (*"123456789", "I", "IP", "L", "MP", "RP", "T", "TIP", "Y")
_TO_OPTICAL_METRES = np.array([1, -1, -1]) / 1000
_HEADER_BYTES = 24  # of a depth file: the image's size and the hand's box, as six 32-bit integers
# Training skips these faulty frames. Scoring keeps them, because published figures include them.
_FAULTY = {
    "P2/TIP": range(172, 175),
    "P2/MP": (*range(173, 176), *range(345, 355), 356, 359, 360),
    "P3/T": (120, 489),
    "P8/4": (168,),
}


class Msra(SingleCamera):
    title = "MSRA15"
    layout = "P{0..8}/{1..9,I,IP,L,MP,RP,T,TIP,Y}/joint.txt, each beside 000000_depth.bin ..."
    setups = ("all", *map(str.lower, _PEOPLE))
    order = (0, 17, 18, 19, 20, *range(1, 17))
    camera = Intrinsics(241.42, 241.42, 160, 120)

    def _index(self) -> list[bytes]:
        is_test = self.split == "test"
        if self.setup == "all" and not is_test:
            raise OptionError(
                "MSRA15 is trained on eight people and tested on the ninth: pass --setup p0 to p8"
            )
        self._folder = self.find("P[0-8]/*/joint.txt")
        tested = [person for person in _PEOPLE if self.setup in ("all", person.lower())]
        people = tested if is_test else [person for person in _PEOPLE if person not in tested]
        missing = [person for person in people if not (self._folder / person).is_dir()]
        present = [person for person in people if person not in missing]

        names = []
        tables = [np.empty((0, JOINT_COUNT, 3))]
        for part in (f"{person}/{gesture}" for person in present for gesture in _GESTURES):
            if not (self._folder / part).is_dir():
                missing.append(part)
                continue
            joints = _read_joints(self._folder / part / "joint.txt")
            skipped = () if is_test else _FAULTY.get(part, ())
            frames = [frame for frame in range(len(joints)) if frame not in skipped]
            names += [f"{part}/{frame:06}_depth.bin".encode() for frame in frames]
            tables.append(joints[frames])
        self.note_missing(missing)
        self.joints = np.concatenate(tables)[:, self.order] * _TO_OPTICAL_METRES
        return names

    def depth(self, index: int) -> np.ndarray:
        path = self._folder / self.name(index)
        with reading(path):
            content = path.read_bytes()
            width, height, left, top, right, bottom = np.frombuffer(content, "<u4", 6).tolist()
            check_size(width, height)
            depth = np.zeros((height, width), np.float32)
            box_mm = np.frombuffer(content, "<f4", offset=_HEADER_BYTES)
            depth[top:bottom, left:right] = box_mm.reshape(bottom - top, right - left) / 1000
        return depth


def _read_joints(path: Path) -> np.ndarray:
    """Returns (frames, 21, 3) as the file has them. Its first line is the number of frames."""
    lines = read_lines(path)
    rows = parse_rows(path, lines[1:], 3 * JOINT_COUNT)
    if not lines or lines[0].text != str(len(rows)):
        raise InputError(f"{path} has {len(rows)} frames, which is not the count on its first line")
    return rows.reshape(-1, JOINT_COUNT, 3)
