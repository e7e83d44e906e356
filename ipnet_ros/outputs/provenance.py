"""Where an output records how it was made: in a side file, or in a bag's metadata."""

import json
from pathlib import Path
from typing import Any

from ipnet_ros.atomic import write_atomically

BAG_KEY = "ipnet"  # Under custom_data, in a bag's metadata.yaml.
_SIDE_FILE_SUFFIX = ".meta.json"


def side_file(output: Path) -> Path:
    """The path of the record beside an output file."""
    return Path(f"{output}{_SIDE_FILE_SUFFIX}")


def write_side_file(output: Path, provenance: dict[str, Any]) -> None:
    text = json.dumps(provenance, indent=2, default=str) + "\n"
    write_atomically(side_file(output), text.encode())


def has_provenance(path: Path) -> bool:
    """Whether a file or bag folder is an output of `ipnet track`, or the side file of one."""
    if path.is_dir():
        metadata = path / "metadata.yaml"
        return metadata.is_file() and f" {BAG_KEY}:".encode() in metadata.read_bytes()
    return path.name.endswith(_SIDE_FILE_SUFFIX) or side_file(path).is_file()
