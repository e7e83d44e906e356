"""The files that place cameras: the static transforms of `ipnet calibrate`, and a trajectory."""

import os
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from ipnet_ros.atomic import write_atomically
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.transform_buffer import Transform, TransformBuffer
from ipnet_ros.sources.calibration_formats import load_document
from ipnet_ros.sources.number_table import read_number_table

VERSION = 1
_KEYS = ("parent", "child", "translation", "rotation")
_HEADING = "# Each child frame's pose in its parent: metres, and a quaternion as x, y, z, w.\n"


def load_transforms(path: str | os.PathLike) -> TransformBuffer:
    """Reads a file of `ipnet calibrate`. `lookup(target, source)` then gives a camera's pose."""
    return TransformBuffer(read_transforms(Path(path)))


def read_transforms(path: Path) -> list[Transform]:
    """The file's transforms, which are static and form no loop."""
    path = path.expanduser()
    if not path.is_file():
        raise InputError(f"there is no transforms file {path}")
    try:
        transforms = [_as_transform(entry) for entry in _entries(load_document(path.read_bytes()))]
        children = [transform.child for transform in transforms]
        tree = TransformBuffer(transforms)
        for child in children:
            if children.count(child) > 1:
                raise InputError(f"{child} is a child twice, but a frame has only one parent")
            tree.ancestry(child)  # Raises for a loop.
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return transforms


def write_transforms(
    path: Path, transforms: Iterable[Transform], quality: Mapping[str, Any] | None = None
) -> None:
    """`quality` is kept for the reader, and is not read back."""
    entries = [
        {
            "parent": transform.parent,
            "child": transform.child,
            "translation": np.round(transform.translation, 6).tolist(),
            "rotation": np.round(transform.rotation, 8).tolist(),
        }
        for transform in transforms
    ]
    document = {"version": VERSION, "transforms": entries}
    if quality:
        document["quality"] = quality
    text = yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)
    write_atomically(path, (_HEADING + text).encode())


def static_transform(parent: str, child: str, parent_from_child: np.ndarray) -> Transform:
    rotation = Rotation.from_matrix(parent_from_child[:3, :3]).as_quat()
    return Transform(parent, child, parent_from_child[:3, 3].tolist(), rotation.tolist())


def read_trajectory(path: Path, parent: str, child: str) -> list[Transform]:
    """A moving camera's poses, from rows of stamp x y z qx qy qz qw, as in TUM's data sets."""
    rows = read_number_table(path, "stamp x y z qx qy qz qw").tolist()
    for (earlier, *_), (later, *_) in pairwise(rows):
        if later < earlier:
            raise InputError(f"{path}: the stamps go back from {earlier} to {later}")
    transforms = [Transform(parent, child, row[1:4], row[4:], row[0]) for row in rows]
    for transform in transforms:
        try:
            transform.check()
        except InputError as error:
            raise InputError(f"{path}, at the stamp {transform.stamp}: {error}") from error
    return transforms


def _entries(document: dict[str, Any]) -> list[Any]:
    if "version" not in document or "transforms" not in document:
        raise InputError("it needs the keys version and transforms, as `ipnet calibrate` writes")
    if str(document["version"]) != str(VERSION):
        raise InputError(
            f"its version is {document['version']}, but this release reads version {VERSION}"
        )
    entries = document["transforms"]
    if not isinstance(entries, list) or not entries:
        raise InputError("transforms must be a list with at least one entry")
    return entries


def _as_transform(entry: Any) -> Transform:
    if not isinstance(entry, dict) or set(entry) != set(_KEYS):
        raise InputError(f"each transform has exactly the keys {', '.join(_KEYS)}; not {entry}")
    parent, child = (str(entry[key]).lstrip("/") for key in ("parent", "child"))
    return Transform(
        parent, child, _numbers(entry, "translation", "xyz"), _numbers(entry, "rotation", "xyzw")
    )


def _numbers(entry: dict[str, Any], key: str, axes: str) -> list[float]:
    values = entry[key]
    mistake = f"the {key} of {entry['child']} must be [{', '.join(axes)}], not {values}"
    if not isinstance(values, list) or len(values) != len(axes):
        raise InputError(mistake)
    try:
        return [float(value) for value in values]
    except (TypeError, ValueError) as error:
        raise InputError(mistake) from error
