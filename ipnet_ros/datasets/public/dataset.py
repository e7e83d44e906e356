"""The interface that every public data set's reader has.

Lengths are metres in the camera's optical frame, and NaN stands for a missing label.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.skeletons import OURS, Skeleton
from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.hand.skeleton import Side

_DEEPEST_NESTING = 2  # folders that an archive may add above the data


class ObjectLabel(NamedTuple):
    name: str  # YCB's, as in 006_mustard_bottle
    pose: np.ndarray  # (4, 4) camera_from_object
    corners: np.ndarray  # (8, 3) of its box, in its own frame


class ManoLabel(NamedTuple):
    """Parameters for the MANO model of the hand's side."""

    turn: np.ndarray  # (3,) the wrist's rotation vector, in the camera frame
    fingers: np.ndarray  # (45,)
    # Whether `fingers` are rotation vectors, offsets from the mean pose, or principal components.
    basis: Literal["flat", "mean", "pca"]
    shape: np.ndarray  # (10,)


class Labels(NamedTuple):
    """One frame's labels, for H hands. A set has H = 1, or H = 2: the left, then the right."""

    intrinsics: Intrinsics
    joints: np.ndarray  # (H, J, 3)
    sides: tuple[Side, ...]
    present: tuple[bool, ...] = (True,)
    boxes: np.ndarray | None = None  # (H, 4) left, top, right and bottom, in pixels
    object: ObjectLabel | None = None
    present_is_sure: bool = True  # False if the publisher does not vouch for `present`


@dataclass
class Poses:
    """A method's predictions for a whole split."""

    joints: np.ndarray  # (frames, H, J, 3), of the scored joints alone
    is_absolute: bool = True  # False if they say nothing of where the hands are
    presence: np.ndarray | None = None  # (frames, H) whether each hand was taken to be there
    # By frame: the object's 4 x 4 pose, from the same origin as the joints.
    objects: dict[int, np.ndarray] = field(default_factory=dict)
    # By frame: MANO's vertices (778, 3), for a set with one hand.
    vertices: dict[int, np.ndarray] = field(default_factory=dict)


def zeros_as_missed(joints: np.ndarray) -> np.ndarray:
    """Sets to NaN each hand (..., J, 3) that is all zeros, which is how submissions mark a miss."""
    return np.where(joints.any(axis=(-2, -1), keepdims=True), joints, np.nan)


class Dataset(ABC):
    """One split of one data set. Opening it reads lists and tables, but no images."""

    title: ClassVar[str]
    layout: ClassVar[str]  # the files that it unpacks to, for error messages
    skeleton: ClassVar[Skeleton] = OURS
    hands: ClassVar[int] = 1
    side: ClassVar[Side | None] = None  # of every hand in the set, if they are all alike
    splits: ClassVar[tuple[str, ...]] = ("train", "test")
    setups: ClassVar[tuple[str, ...]] = ("",)  # ways to split the set; the first is the default
    cube_mm: ClassVar[float] = 250.0  # the side of IPNet's crop
    has_depth: ClassVar[bool] = True
    has_objects: ClassVar[bool] = False
    results_suffix: ClassVar[str] = ".txt"
    lacks_joints = False  # True if the publisher holds back all joints but the wrists

    def __init__(self, root: Path, split: str = "test", setup: str = "") -> None:
        self.root = root.expanduser()
        self.split = split
        self.setup = setup.lower() or self.setups[0]
        if split not in self.splits:
            raise OptionError(
                f"{self.title} has no split {split!r}; choose from {', '.join(self.splits)}"
            )
        if self.setup not in self.setups:
            advice = "it has one way to be split"
            if any(self.setups):
                advice = f"choose from {', '.join(self.setups)}"
            raise OptionError(f"{self.title} has no setup {setup!r}; {advice}")
        self.remarks: list[str] = []  # what a user should know before trusting a figure
        # This is an array, because each forked worker would copy a list's entries as it read them.
        self.names = np.array(self._index(), np.bytes_)
        if not len(self):
            raise self.wrong_folder(f"frames of the {split} split")

    def __len__(self) -> int:
        return len(self.names)

    @property
    def description(self) -> str:
        setup = f" (setup {self.setup})" if self.setup else ""
        return f"{self.title}'s {self.split} split{setup}"

    def name(self, index: int) -> str:
        """Returns the frame's name, which is a part of its files' paths."""
        return self.names[index].decode()

    @abstractmethod
    def _index(self) -> list[bytes]:
        """Finds the files, and returns the frames' names in the benchmark's order."""

    @abstractmethod
    def labels(self, index: int) -> Labels: ...

    def depth(self, index: int) -> np.ndarray:
        """Returns (H, W) uint16 millimetres or float metres, with 0 for no measurement."""
        raise OptionError(f"{self.title} has no depth images")

    def colour(self, index: int) -> np.ndarray:
        """Returns (H, W, 3) uint8 RGB."""
        raise OptionError(f"{self.title} is read for depth networks only")

    def object_mask(self, index: int) -> np.ndarray | None:
        """Returns the object's mask as it is stored, which may be smaller than the image."""
        return None

    def mano(self, index: int) -> ManoLabel | None:
        """Returns the first hand's MANO parameters, if the set has them."""
        return None

    def cube_scale(self, index: int) -> float:
        """Returns the factor by which the benchmark's protocol resizes this frame's crop."""
        return 1.0

    @abstractmethod
    def read_results(self, path: Path) -> Poses:
        """Reads predictions from a file in this benchmark's usual format."""

    @abstractmethod
    def write_results(self, path: Path, poses: Poses) -> None:
        """Writes predictions in that format."""

    def find(self, *patterns: str) -> Path:
        """Returns the one folder in which a glob pattern matches: the root, or one just below."""
        for nesting in range(_DEEPEST_NESTING + 1):
            folders = set()
            for pattern in patterns:
                for match in self.root.glob("*/" * nesting + pattern):
                    folders.add(match.parents[pattern.count("/")])
            if len(folders) > 1:
                first, second, *_ = sorted(folders)
                raise InputError(
                    f"both {first} and {second} look like {self.title}; give --root one of them"
                )
            if folders:
                return folders.pop()
        raise self.wrong_folder(patterns[0])

    def wrong_folder(self, missing: str) -> InputError:
        """Returns the error for a root that lacks something, which says what it should hold."""
        problem = f"holds no {missing}" if self.root.is_dir() else "is not a folder"
        return InputError(f"{self.root} {problem}; {self.title} unpacks to {self.layout}")

    def note_missing(self, parts: list[str]) -> None:
        """Adds a remark that these parts of the split are missing, if there are any."""
        if not parts:
            return
        listed = ", ".join(parts[:3])
        if len(parts) > 3:
            listed += f" and {len(parts) - 3} more"
        self.remarks.append(
            f"{self.root} lacks {listed}, so this is not the benchmark's whole {self.split} split"
        )

    def check_count(self, path: Path, count: int) -> None:
        """Raises an error unless the result file at `path` has as many frames as this split."""
        if count != len(self):
            advice = f"; --setup chooses from {', '.join(self.setups)}" if any(self.setups) else ""
            raise InputError(
                f"{path} has {count} frames, but {self.description} has {len(self)}{advice}"
            )
