"""A tree of named frames whose transforms change over time, as in tf2.

It differs from tf2 in two ways, both so that a pose is never older than it seems: a stamp of zero
is a time like any other, and nothing is interpolated across a long gap.
"""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ipnet_ros.errors import InputError
from ipnet_ros.geometry.rotations import quaternion_matrix, slerp
from ipnet_ros.geometry.transforms import inverted, rigid_transform

LONGEST_GAP_S = 0.5
_SAME_STAMP_S = 1e-6  # Seconds since 1970 are only exact to a fifth of this.
_UNIT_TOLERANCE = 0.01
_LISTED_FRAMES = 12


class TransformError(InputError):
    """A transform that is not known, or not for the time that was asked for."""


class Transform(NamedTuple):
    """The child frame's pose in the parent frame."""

    parent: str
    child: str
    translation: Sequence[float]  # metres
    rotation: Sequence[float]  # a unit quaternion: x, y, z, w
    stamp: float | None = None  # seconds; None holds for all time

    @property
    def matrix(self) -> np.ndarray:
        """parent_from_child, 4 x 4."""
        return rigid_transform(quaternion_matrix(self.rotation), np.array(self.translation))

    def check(self) -> None:
        name = f"the transform from {self.parent!r} to {self.child!r}"
        if not self.parent or not self.child or self.parent == self.child:
            raise TransformError(f"{name} must join two different frames")
        if not all(map(math.isfinite, (*self.translation, self.stamp or 0))):
            raise TransformError(f"{name} holds numbers that are not finite")
        if not abs(math.hypot(*self.rotation) - 1) < _UNIT_TOLERANCE:
            raise TransformError(f"the rotation of {name} is not a unit quaternion")


@dataclass
class _Link:
    """One frame's transforms to its parent: a single static one, or a history."""

    transforms: list[Transform]
    stamps: list[float] = field(default_factory=list)
    is_pinned: bool = False

    @property
    def parent(self) -> str:
        return self.transforms[0].parent

    def at(self, stamp: float | None) -> np.ndarray:
        if not self.stamps:
            return self.transforms[0].matrix
        name = f"the transform from {self.parent} to {self.transforms[0].child}"
        if stamp is None:
            raise TransformError(f"{name} is not static")
        index = bisect_left(self.stamps, stamp - _SAME_STAMP_S)
        if index == len(self.stamps):
            raise TransformError(f"{name} ends {stamp - self.stamps[-1]:.3f} s before the stamp")
        after, end = self.transforms[index], self.stamps[index]
        if end <= stamp + _SAME_STAMP_S:
            return after.matrix
        if index == 0:
            raise TransformError(f"{name} begins {end - stamp:.3f} s after the stamp")
        before, start = self.transforms[index - 1], self.stamps[index - 1]
        if end - start > LONGEST_GAP_S:
            raise TransformError(f"{name} has a gap of {end - start:.2f} s around the stamp")

        share = (stamp - start) / (end - start)
        travel = np.subtract(after.translation, before.translation)
        translation = np.add(before.translation, share * travel)
        rotation = slerp(before.rotation, after.rotation, share)
        return rigid_transform(quaternion_matrix(rotation), translation)

    def insert(self, transform: Transform, stamp: float, history_s: float) -> None:
        index = bisect_left(self.stamps, stamp)
        is_repeated = self.stamps[index : index + 1] == [stamp]
        place = slice(index, index + is_repeated)
        self.stamps[place] = [stamp]
        self.transforms[place] = [transform]
        expired = bisect_left(self.stamps, self.stamps[-1] - history_s)
        del self.stamps[:expired], self.transforms[:expired]


class TransformBuffer:
    """Holds static transforms, and the last `history_s` seconds of the others.

    `pinned` are the user's own, as from a file. They are kept whole, and whatever is added later
    for the same child frames is ignored.
    """

    def __init__(self, pinned: Iterable[Transform] = (), history_s: float = 10.0) -> None:
        self._links: dict[str, _Link] = {}  # by child frame
        self._history_s = math.inf
        for transform in pinned:
            self.add(transform)
        for link in self._links.values():
            link.is_pinned = True
        self._history_s = history_s

    @property
    def frames(self) -> set[str]:
        return self._links.keys() | {link.parent for link in self._links.values()}

    def add(self, transform: Transform) -> None:
        """Takes in a transform, or raises `TransformError` if it is not a valid one."""
        transform.check()
        link, stamp = self._links.get(transform.child), transform.stamp
        if link and link.is_pinned:
            return
        if stamp is None:
            self._links[transform.child] = _Link([transform])
        elif link and _continues(link, transform.parent, stamp):
            link.insert(transform, stamp, self._history_s)
        else:
            self._links[transform.child] = _Link([transform], [stamp])

    def add_message(self, message: Any, is_static: bool) -> None:
        """Takes in a `TFMessage`. Like tf2, it passes over the transforms that are not valid."""
        for stamped in message.transforms:
            shift, turn = stamped.transform.translation, stamped.transform.rotation
            stamp = stamped.header.stamp
            transform = Transform(
                parent=stamped.header.frame_id.lstrip("/"),
                child=stamped.child_frame_id.lstrip("/"),
                translation=(shift.x, shift.y, shift.z),
                rotation=(turn.x, turn.y, turn.z, turn.w),
                stamp=None if is_static else stamp.sec + stamp.nanosec * 1e-9,
            )
            try:
                self.add(transform)
            except TransformError:
                continue

    def lookup(self, target: str, source: str, stamp: float | None = None) -> np.ndarray:
        """Returns target_from_source (4 x 4) at `stamp` seconds, or raises `TransformError`.

        Without a stamp, every transform between the two frames must be static.
        """
        up_from_target, up_from_source = self.ancestry(target), self.ancestry(source)
        common = next((frame for frame in up_from_source if frame in up_from_target), None)
        if common is None:
            raise TransformError(self._why_apart(up_from_target[0], up_from_source[0]))
        common_from_target = self._chain(up_from_target[: up_from_target.index(common)], stamp)
        common_from_source = self._chain(up_from_source[: up_from_source.index(common)], stamp)
        return inverted(common_from_target) @ common_from_source

    def ancestry(self, frame: str) -> list[str]:
        """The frame, its parent, and so on up to the root."""
        frames = [frame.lstrip("/")]
        while link := self._links.get(frames[-1]):
            if link.parent in frames:
                raise TransformError(f"the frames {', '.join(frames)} form a loop")
            frames.append(link.parent)
        return frames

    def _chain(self, upwards: list[str], stamp: float | None) -> np.ndarray:
        """The transform from the first of these frames to the parent of the last."""
        product = np.eye(4)
        for frame in upwards:
            product = self._links[frame].at(stamp) @ product
        return product

    def _why_apart(self, target: str, source: str) -> str:
        known = sorted(self.frames)
        missing = next((frame for frame in (target, source) if frame not in known), None)
        if missing is None:
            return f"no chain of transforms joins {target} and {source}"
        listed = ", ".join(known[:_LISTED_FRAMES]) + (", ..." if known[_LISTED_FRAMES:] else "")
        return f"no transform names the frame {missing!r} (known frames: {listed or 'none'})"


def _continues(link: _Link, parent: str, stamp: float) -> bool:
    """A new parent starts a new history. So does time that goes back, as when a bag loops."""
    return bool(link.stamps) and link.parent == parent and stamp > link.stamps[-1] - LONGEST_GAP_S
