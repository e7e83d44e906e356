"""`camera_info.yaml`: the format of ROS's camera_calibration_parsers, or a saved `topic echo` of a CameraInfo."""

import math
import reprlib
from difflib import get_close_matches
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import yaml

from ipnet_ros.camera.camera_info import decode_intrinsics
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError

CALIBRATION_NAME = "camera_info.yaml"
MAX_CALIBRATION_BYTES = 2**16

_FILE_KEYS = {
    "width": "image_width",
    "height": "image_height",
    "k": "camera_matrix",
    "d": "distortion_coefficients",
    "r": "rectification_matrix",
    "p": "projection_matrix",
}
_KEYS = (
    *_FILE_KEYS.values(),
    "distortion_model",
    "binning_x",
    "binning_y",
    "roi",
    "camera_name",
    "camera_model",
)
_ROI_KEYS = ("x_offset", "y_offset", "width", "height")


class _Loader(yaml.BaseLoader):
    """Leaves scalars as text, since YAML 1.1 reads 1e-05 as a string and 0640 as octal."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            keys = [key.value for key, _ in node.value]
            raise InputError(f"{max(mapping, key=keys.count)!r} is given twice")
        return mapping


def read_calibration(path: Path, rectified: bool = False) -> Intrinsics:
    if not path.is_file():
        raise InputError(f"there is no calibration file {path}; give one with --camera-info")
    try:
        with path.open("rb") as file:
            return parse_calibration(file.read(MAX_CALIBRATION_BYTES + 1), rectified)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def parse_calibration(data: bytes, rectified: bool = False) -> Intrinsics:
    entries = {
        _FILE_KEYS.get(key.lower(), key.lower()): value for key, value in _load(data).items()
    }
    for key in entries.keys() - _KEYS:
        # A misspelt distortion would otherwise pass for a lens without any.
        for meant in get_close_matches(key, set(_KEYS) - entries.keys(), n=1, cutoff=0.85):
            raise InputError(f"unknown key {key!r}; did you mean {meant}?")
    if not entries.keys() & {"camera_matrix", "projection_matrix"}:
        raise InputError(f"there is no camera_matrix among its keys, {reprlib.repr(list(entries))}")
    k = _numbers(entries, "camera_matrix", (9,))
    if any(k) and (any(k[6:8]) or k[3] or k[8] != 1):
        raise InputError(f"camera_matrix must be [fx, 0, cx, 0, fy, cy, 0, 0, 1], not {k}")
    roi, model = entries.get("roi") or {}, entries.get("distortion_model", "")
    if not isinstance(roi, dict) or not isinstance(model, str):
        raise InputError(
            f"distortion_model must be a name, and roi must hold {', '.join(_ROI_KEYS)}"
        )
    info = SimpleNamespace(
        k=k,
        d=_numbers(entries, "distortion_coefficients", (0, 4, 5, 8, 12, 14)),
        p=_numbers(entries, "projection_matrix", (12,)),
        distortion_model=model,
        width=_count(entries, "image_width"),
        height=_count(entries, "image_height"),
        binning_x=_count(entries, "binning_x"),
        binning_y=_count(entries, "binning_y"),
        roi=SimpleNamespace(**{key: _count(roi, key) for key in _ROI_KEYS}),
    )
    return decode_intrinsics(info, rectified)


def _load(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_CALIBRATION_BYTES:
        raise InputError(f"a calibration file has at most {MAX_CALIBRATION_BYTES} bytes")
    try:
        # OpenCV's first line is not YAML, and `topic echo` ends each message with ---.
        document = next(yaml.load_all(data.removeprefix(b"%YAML:1.0"), _Loader), None)
    except yaml.reader.ReaderError as error:
        raise InputError(
            f"it is not UTF-8 text at byte {error.position}; save it as UTF-8"
        ) from error
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; it has non-breaking spaces" if "\N{NO-BREAK SPACE}".encode() in data else ""
        raise InputError(f"it is not valid YAML{line}: {error.problem}{hint}") from error
    except (RecursionError, OverflowError, UnicodeError) as error:
        raise InputError(f"it is not valid YAML: {error}") from error
    if not isinstance(document, dict):
        raise InputError("it has no `key: value` lines, such as camera_matrix")
    return document


def _numbers(entries: dict[str, Any], key: str, counts: tuple[int, ...]) -> list[float]:
    if key not in entries:
        return [0.0] * counts[0]
    values, declared = entries[key], None
    if isinstance(values, dict):
        if stray := values.keys() - {"rows", "cols", "dt", "data"}:
            raise InputError(
                f"{key} holds {min(stray)!r}, not only rows, cols and data; check the indentation"
            )
        if "rows" in values and "cols" in values:
            declared = _count(values, "rows") * _count(values, "cols")
        values = values.get("data")
    if not isinstance(values, list):
        raise InputError(f"{key} needs a list of numbers under data, indented")
    numbers = [
        _number(key, value)
        for row in values
        for value in (row[:16] if isinstance(row, list) else [row])
    ]
    if len(numbers) not in counts:
        expected = " or ".join(map(str, counts))
        raise InputError(
            f"{key} has {len(numbers)} numbers, not {expected}; check its commas and decimal points"
        )
    if declared not in (None, len(numbers)):
        raise InputError(
            f"{key} has {len(numbers)} numbers, but rows x cols says {declared}; check its decimal points"
        )
    return numbers


def _number(key: str, text: Any) -> float:
    try:
        number = float(text)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{key} holds {reprlib.repr(text)}, which is not a number")
    return number


def _count(entries: dict[str, Any], key: str) -> int:
    number = _number(key, entries.get(key, 0))
    if not (0 <= number < 2**32 and number.is_integer()):
        raise InputError(f"{key} must be a whole number of pixels, not {number:g}")
    return int(number)


def write_calibration(path: Path, intrinsics: Intrinsics, width: int, height: int) -> None:
    fx, fy, cx, cy = intrinsics.fx, intrinsics.fy, intrinsics.cx, intrinsics.cy
    distortion = intrinsics.distortion or (0,) * 5

    def matrix(rows: int, *numbers: float) -> dict[str, Any]:
        return {
            "rows": rows,
            "cols": len(numbers) // rows,
            "data": [float(number) for number in numbers],
        }

    calibration = {
        "image_width": width,
        "image_height": height,
        "camera_name": "depth",
        "camera_matrix": matrix(3, fx, 0, cx, 0, fy, cy, 0, 0, 1),
        "distortion_model": intrinsics.distortion_model,
        "distortion_coefficients": matrix(1, *distortion),
        "rectification_matrix": matrix(3, 1, 0, 0, 0, 1, 0, 0, 0, 1),
        "projection_matrix": matrix(3, fx, 0, cx, 0, 0, fy, cy, 0, 0, 0, 1, 0),
    }
    path.write_text(
        yaml.safe_dump(calibration, sort_keys=False, default_flow_style=None, width=200), "utf-8"
    )
