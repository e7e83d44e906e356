"""What every reader gives. Lengths are metres in the camera's optical frame, and NaN stands for no label."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.skeletons import OURS, Skeleton
from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.hand.skeleton import Side

_DEEPEST_NESTING = 2


class ObjectLabel(NamedTuple):
    name: str  # YCB's, as in 006_mustard_bottle
    pose: np.ndarray  # (4, 4) camera_from_object
    corners: np.ndarray  # (8, 3) of its box, in its own frame


class ManoLabel(NamedTuple):
    """For the MANO model of the hand's side."""

    turn: np.ndarray  # (3,) rotation vector, in the camera frame
    fingers: np.ndarray  # (45,)
    basis: Literal[
        "flat", "mean", "pca"
    ]  # `fingers` are rotation vectors, offsets from the mean pose, or components
    shape: np.ndarray  # (10,)


class Labels(NamedTuple):
    """A set has H = 1 hand in each frame, or H = 2: the left, then the right."""

    intrinsics: Intrinsics
    joints: np.ndarray  # (H, J, 3)
    sides: tuple[Side, ...]
    present: tuple[bool, ...] = (True,)
    boxes: np.ndarray | None = None  # (H, 4) left, top, right and bottom, in pixels
    object: ObjectLabel | None = None
    present_is_sure: bool = True


@dataclass
class Poses:
    """The answers for a whole split."""

    joints: np.ndarray  # (frames, H, J, 3), of the scored joints alone
    is_absolute: bool = True  # or else they say nothing of where the hands are
    presence: np.ndarray | None = None  # (frames, H) whether each hand was taken to be there
    objects: dict[int, np.ndarray] = field(
        default_factory=dict
    )  # by frame: 4 x 4 poses, with the joints' origin
    vertices: dict[int, np.ndarray] = field(
        default_factory=dict
    )  # by frame: MANO's 778, for one hand


def zeros_as_missed(joints: np.ndarray) -> np.ndarray:
    """Submission files have no NaN, so a hand without an answer is all zeros there."""
    return np.where(joints.any(axis=(-2, -1), keepdims=True), joints, np.nan)


class Dataset(ABC):
    """One split of one data set. Opening it reads lists and tables; images are read when they are asked for."""

    title: ClassVar[str]
    layout: ClassVar[str]
    skeleton: ClassVar[Skeleton] = OURS
    hands: ClassVar[int] = 1
    side: ClassVar[Side | None] = None  # of every hand in the set, if they are all alike
    splits: ClassVar[tuple[str, ...]] = ("train", "test")
    setups: ClassVar[tuple[str, ...]] = ("",)  # ways to split the set; the first is the default
    cube_mm: ClassVar[float] = 250.0  # the side of IPNet's crop
    has_depth: ClassVar[bool] = True
    has_objects: ClassVar[bool] = False
    results_suffix: ClassVar[str] = ".txt"
    lacks_joints = False  # the publisher holds them back, all but the wrists

    def __init__(self, root: Path, split: str = "test", setup: str = "") -> None:
        self.root, self.split, self.setup = (
            root.expanduser(),
            split,
            setup.lower() or self.setups[0],
        )
        if split not in self.splits:
            raise OptionError(
                f"{self.title} has no split {split!r}; choose from {', '.join(self.splits)}"
            )
        if self.setup not in self.setups:
            choices = (
                f"choose from {', '.join(self.setups)}"
                if any(self.setups)
                else "it has one way to be split"
            )
            raise OptionError(f"{self.title} has no setup {setup!r}; {choices}")
        self.remarks: list[str] = []  # what a user should know before trusting a figure
        # An array, as a list's entries would be copied into each forked worker as it touches them.
        self.names = np.array(self._index(), np.bytes_)
        if not len(self):
            raise self.wrong_folder(f"frames of the {split} split")

    def __len__(self) -> int:
        return len(self.names)

    @property
    def description(self) -> str:
        return f"{self.title}'s {self.split} split" + (
            f" (setup {self.setup})" if self.setup else ""
        )

    def name(self, index: int) -> str:
        return self.names[index].decode()

    @abstractmethod
    def _index(self) -> list[bytes]:
        """Finds the files, and names the frames in the benchmark's order."""

    @abstractmethod
    def labels(self, index: int) -> Labels: ...

    def depth(self, index: int) -> np.ndarray:
        """uint16 millimetres or floating-point metres, with 0 for no measurement."""
        raise OptionError(f"{self.title} has no depth images")

    def colour(self, index: int) -> np.ndarray:
        """uint8 RGB."""
        raise OptionError(f"{self.title} is read for depth networks only")

    def object_mask(self, index: int) -> np.ndarray | None:
        """At the size that the set stores it, which may not be the image's."""
        return None

    def mano(self, index: int) -> ManoLabel | None:
        """The first hand's."""
        return None

    def cube_scale(self, index: int) -> float:
        """By how much the benchmark's protocol changes the crop's size for this frame."""
        return 1.0

    @abstractmethod
    def read_results(self, path: Path) -> Poses:
        """From a file in the form in which this benchmark's results are passed around."""

    @abstractmethod
    def write_results(self, path: Path, poses: Poses) -> None: ...

    def find(self, *patterns: str) -> Path:
        """The folder that holds a match: the root, or one near it below, as an archive adds a folder or two."""
        for nesting in range(_DEEPEST_NESTING + 1):
            matches = (
                (path, pattern)
                for pattern in patterns
                for path in self.root.glob("*/" * nesting + pattern)
            )
            folders = sorted({path.parents[pattern.count("/")] for path, pattern in matches})
            if len(folders) > 1:
                raise InputError(
                    f"both {folders[0]} and {folders[1]} look like {self.title}; give --root one of them"
                )
            if folders:
                return folders[0]
        raise self.wrong_folder(patterns[0])

    def wrong_folder(self, missing: str) -> InputError:
        found = (
            f"{self.root} holds no {missing}"
            if self.root.is_dir()
            else f"{self.root} is not a folder"
        )
        return InputError(f"{found}; {self.title} unpacks to {self.layout}")

    def note_missing(self, parts: list[str]) -> None:
        if parts:
            listed = ", ".join(parts[:3]) + (f" and {len(parts) - 3} more" if parts[3:] else "")
            self.remarks.append(
                f"{self.root} lacks {listed}, so this is not the benchmark's whole {self.split} split"
            )

    def check_count(self, path: Path, count: int) -> None:
        if count != len(self):
            other = f"; --setup chooses from {', '.join(self.setups)}" if any(self.setups) else ""
            raise InputError(
                f"{path} has {count} frames, but {self.description} has {len(self)}{other}"
            )
