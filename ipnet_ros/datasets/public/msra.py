"""MSRA15 (Sun et al., 2015). A setup is named after the person who is left out to test on."""

import numpy as np

from ipnet_ros.camera.depth import check_size
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.files import parse_rows, read_lines, reading
from ipnet_ros.datasets.public.single_camera import SingleCamera
from ipnet_ros.errors import InputError, OptionError

_PEOPLE = tuple(f"P{number}" for number in range(9))
_GESTURES = (*"123456789", "I", "IP", "L", "MP", "RP", "T", "TIP", "Y")
_TO_OPTICAL_METRES = np.array([1, -1, -1]) / 1000
# Frames that are known to be faulty. Training skips them; scoring does not, as published figures include them.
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
        people = [
            person for person in _PEOPLE if (self.setup in ("all", person.lower())) == is_test
        ]
        missing = [person for person in people if not (self._folder / person).is_dir()]
        names, tables = [], [np.empty((0, 63))]
        for part in (
            f"{person}/{gesture}"
            for person in people
            if person not in missing
            for gesture in _GESTURES
        ):
            path = self._folder / part / "joint.txt"
            if not path.parent.is_dir():
                missing.append(part)
                continue
            lines = read_lines(path)
            rows = parse_rows(path, lines[1:], 63)
            if not lines or lines[0][1] != str(len(rows)):
                raise InputError(
                    f"{path} has {len(rows)} frames, which is not the count on its first line"
                )
            frames = [
                frame for frame in range(len(rows)) if is_test or frame not in _FAULTY.get(part, ())
            ]
            names += [f"{part}/{frame:06}_depth.bin".encode() for frame in frames]
            tables.append(rows[frames])
        self.note_missing(missing)
        self.joints = np.concatenate(tables).reshape(-1, 21, 3)[:, self.order] * _TO_OPTICAL_METRES
        return names

    def depth(self, index: int) -> np.ndarray:
        path = self._folder / self.name(index)
        with reading(path):
            content = path.read_bytes()
            width, height, left, top, right, bottom = np.frombuffer(content, "<u4", 6).tolist()
            check_size(width, height)
            depth = np.zeros((height, width), np.float32)
            box = np.frombuffer(content, "<f4", offset=24).reshape(bottom - top, right - left)
            depth[top:bottom, left:right] = box / 1000
        return depth
