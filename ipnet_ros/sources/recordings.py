"""Many recordings that are read alike: their names, their cameras, and whether they changed."""

import hashlib
import os
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.placement import PlacementOptions
from ipnet_ros.sources.rig import Rig, open_cameras

TRANSFORMS_NAME = "transforms.yaml"


@dataclass(frozen=True)
class Recording:
    """A folder, stack or bag, and how to read it."""

    path: Path
    reading: ReadOptions = field(default_factory=ReadOptions)
    placing: PlacementOptions = field(default_factory=PlacementOptions)
    topics: tuple[str, ...] = ()
    frame_ids: tuple[str, ...] = ()

    def at(self, path: Path) -> "Recording":
        """Another recording that is read as this one is, with all its paths made absolute."""
        camera_info, transforms = self.reading.camera_info, self.placing.transforms
        return replace(
            self,
            path=absolute(path),
            reading=replace(self.reading, camera_info=camera_info and absolute(camera_info)),
            placing=replace(self.placing, transforms=transforms and str(absolute(transforms))),
        )

    def with_own_transforms(self) -> "Recording":
        """The same, placed by the transforms.yaml in its folder unless another file is named."""
        own = self.path / TRANSFORMS_NAME
        if self.placing.transforms or not own.is_file():
            return self
        return replace(self, placing=replace(self.placing, transforms=str(own)))

    def open(self, stack: ExitStack) -> Rig:
        """Its cameras, until `stack` closes. Subfolders that the transforms name are cameras."""
        if not self.path.exists():
            raise InputError(f"{self.path} does not exist")
        pinned = self.placing.read_transforms()
        subfolders = [self.path / each.child for each in pinned]
        paths = [folder for folder in subfolders if folder.is_dir()] or [self.path]
        cameras = open_cameras(
            list(map(str, paths)),
            self.reading,
            stack,
            topics=self.topics,
            frame_ids=self.frame_ids,
            known=pinned,
        )
        rig = Rig(cameras, self.placing, pinned)
        rig.check_poses()
        return rig

    @property
    def inputs(self) -> list[Path]:
        """Its own path, and the calibration files that it is read with."""
        named = (self.reading.camera_info, self.placing.transforms)
        return [self.path, *(Path(each) for each in named if each)]


def absolute(path: str | Path) -> Path:
    """The path for a worker, which may have another current folder. Links are kept."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def recording_names(paths: Sequence[Path]) -> list[str]:
    """A name for each: its last part or, where those repeat, its path from the common folder."""
    whole = list(map(absolute, paths))
    real = [path.resolve() for path in whole]
    if len(set(real)) < len(real):
        twice = next(path for path in real if real.count(path) > 1)
        raise OptionError(f"{twice} is named twice")
    names = [path.name if path.is_dir() else path.stem for path in whole]
    if len(set(names)) == len(names):
        return names
    common = os.path.commonpath([path.parent for path in whole])
    return [path.relative_to(common).as_posix() for path in whole]


def fingerprint(paths: Sequence[Path], leaving_out: Collection[Path] = ()) -> str:
    """A digest of the names, sizes and times of these files, and of all files in these folders."""
    digest = hashlib.sha256()
    for path in paths:
        for file in sorted([path, *path.rglob("*")]):
            is_left_out = any(map(file.is_relative_to, leaving_out))
            if not is_left_out and file.is_file():
                status = file.stat()
                digest.update(os.fsencode(f"{file} {status.st_size} {status.st_mtime_ns}\n"))
    return digest.hexdigest()
