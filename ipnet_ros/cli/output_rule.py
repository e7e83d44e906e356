"""The one rule for where a command may write. Commands apply it before they write anything."""

import os
from collections.abc import Iterable
from itertools import permutations
from pathlib import Path

from ipnet_ros.errors import OptionError
from ipnet_ros.outputs.provenance import has_provenance


def check_outputs(
    *,
    files: Iterable[Path | None] = (),
    folders: Iterable[Path | None] = (),
    inputs: Iterable[Path | None] = (),
    overwrite: bool,
) -> None:
    """Raise an OptionError unless every output can be written without losing data.

    `files` and `folders` are all that the command will write, side files included. `inputs` are
    the files and folders that it reads; `overwrite` never applies to those. None is skipped.
    """
    output_files = [path for path in files if path]
    output_folders = [path for path in folders if path]
    input_paths = [path.expanduser() for path in inputs if path]
    outputs = output_files + output_folders

    for output in outputs:
        for input_path in input_paths:
            if _would_replace(output, input_path):
                raise OptionError(
                    f"{output} would replace the input {input_path}, or a part of it; "
                    "choose another name"
                )
    for path in output_files:
        if path.is_dir():
            raise OptionError(f"{path} is a folder, but this output must name a file")
    for path in output_folders:
        if path.exists() and not path.is_dir():
            raise OptionError(f"{path} is a file, but this output must name a folder")
    for first, second in permutations(outputs, 2):
        if _is_same(first, second):
            raise OptionError(f"the output {first} is named twice")
        if first in output_files and _is_inside(second, first):
            raise OptionError(f"{first} is named as a file, and as the folder of {second}")
    for output in outputs:
        if _holds_data(output) and not overwrite:
            raise OptionError(f"{output} already exists; choose another name, or pass --overwrite")
        _check_is_writable(output)


def _would_replace(output: Path, input_path: Path) -> bool:
    if not output.exists():
        return False
    if _is_same(output, input_path) or _is_inside(input_path, output):
        return True
    # Whatever lies in an input folder may be data, such as labels, unless a command put it there.
    return _is_inside(output, input_path) and _holds_data(output) and not _is_result(output)


def _is_result(path: Path) -> bool:
    return path.resolve().suffix == ".safetensors" or has_provenance(path.resolve())


def _is_same(first: Path, second: Path) -> bool:
    """Whether two paths name one file, be it through a symbolic or a hard link."""
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _is_inside(path: Path, folder: Path) -> bool:
    # A data set's folder often holds links to files that are stored elsewhere.
    as_named = Path(os.path.abspath(path))
    return any(_is_same(parent, folder) for parent in (*as_named.parents, *path.resolve().parents))


def _holds_data(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists()


def _check_is_writable(output: Path) -> None:
    target = output.resolve()
    nearest = next(path for path in (target, *target.parents) if path.exists())
    if nearest != target and not nearest.is_dir():
        raise OptionError(f"{output} cannot be written, because {nearest} is not a folder")
    if not os.access(nearest, os.W_OK):
        raise OptionError(f"{output} cannot be written, because {nearest} is read-only")
