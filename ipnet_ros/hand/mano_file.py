"""Reads the arrays out of MANO_RIGHT.pkl without running any code from it.

The file is a Python 2 pickle of NumPy, SciPy and chumpy objects. Inert records stand in for those.
"""

import zipfile
from pathlib import Path

import numpy as np
from scipy.sparse import csc_matrix

from ipnet_ros.array_pickle import Record, load_records, realised
from ipnet_ros.errors import OptionError

FILE_NAME = "MANO_RIGHT.pkl"
MAX_BYTES = 32 * 2**20  # The official file has under 4 MB.
VERTICES = 778
ARRAY_SIZES = {
    "v_template": (VERTICES, 3),
    "f": (1538, 3),
    "shapedirs": (VERTICES, 3, 10),
    "posedirs": (VERTICES, 3, 135),
    "weights": (VERTICES, 16),
    "J_regressor": (16, VERTICES),
    "kintree_table": (2, 16),
    "hands_components": (45, 45),
    "hands_mean": (45,),
}
PARENTS = (0, 1, 2, 0, 4, 5, 0, 7, 8, 0, 10, 11, 0, 13, 14)  # Of every joint but the wrist.


class ManoError(OptionError):
    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(
            f"cannot use MANO from {path}: {reason}; register at https://mano.is.tue.mpg.de, "
            "download 'Models & Code', and set mano_path to that zip, its folder or its "
            + FILE_NAME
        )


class _Sparse(Record): ...


class _Chumpy(Record): ...


class _ChumpySelection(Record): ...


_STAND_INS = {
    ("scipy", "csc_matrix"): _Sparse,
    ("chumpy", "Ch"): _Chumpy,
    ("chumpy", "Select"): _ChumpySelection,
    ("copy_reg", "_reconstructor"): lambda kind, _base, _state: kind(),
    ("__builtin__", "object"): Record,
    ("__builtin__", "set"): Record,
}


def read_mano_arrays(path: Path) -> dict[str, np.ndarray]:
    """The checked arrays of `ARRAY_SIZES`, from the file or a folder or zip that holds it."""
    try:
        content = _read_bytes(path)
    except (OSError, zipfile.BadZipFile) as error:
        raise ManoError(path, str(error)) from error
    if len(content) > MAX_BYTES:
        raise ManoError(path, f"it is larger than {MAX_BYTES // 2**20} MB")
    try:
        records = load_records(content, _STAND_INS)
        arrays = {name: _to_array(records[name]) for name in ARRAY_SIZES}
    except Exception as error:  # A foreign pickle can fail in any way at all.
        reason = " ".join(repr(error).split())[:120]
        raise ManoError(path, f"it is not a MANO model ({reason})") from error

    for name, size in ARRAY_SIZES.items():
        if arrays[name].shape != size:
            raise ManoError(path, f"its {name} has size {arrays[name].shape}, not {size}")
        if not np.isfinite(arrays[name]).all():
            raise ManoError(path, f"its {name} is not finite")
    has_manos_tree = tuple(arrays["kintree_table"][0, 1:]) == PARENTS
    has_valid_faces = 0 <= arrays["f"].min() <= arrays["f"].max() < VERTICES
    if not (has_manos_tree and has_valid_faces):
        raise ManoError(path, "its joints or triangles are not connected as MANO's are")
    return arrays


def _read_bytes(path: Path) -> bytes:
    if path.is_dir():
        # Only as deep as the download nests it, so that a home folder is not searched whole.
        found = [file for depth in range(3) for file in sorted(path.glob("*/" * depth + FILE_NAME))]
        if not found:
            raise ManoError(path, f"the folder holds no {FILE_NAME}")
        path = found[0]
    if path.suffix.lower() != ".zip":
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if Path(name).name == FILE_NAME]
        if not members:
            raise ManoError(path, f"the zip holds no {FILE_NAME}")
        with archive.open(members[0]) as member:
            return member.read(MAX_BYTES + 1)


def _to_array(record: Record) -> np.ndarray:
    state = record.state
    if isinstance(record, _Chumpy):
        return _to_array(state["x"])
    if isinstance(record, _ChumpySelection):
        selected = _to_array(state["a"]).ravel()[_to_array(state["idxs"])]
        return selected.reshape(state["preferred_shape"])
    if isinstance(record, _Sparse):
        parts = tuple(_to_array(state[part]) for part in ("data", "indices", "indptr"))
        matrix = csc_matrix(parts, shape=ARRAY_SIZES["J_regressor"])
        matrix.check_format(full_check=True)
        return matrix.toarray()
    return np.asarray(realised(record))
