"""What each tool calls the parts of a calibration, and how to read their values."""

import math
import re
import reprlib
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from ipnet_ros.errors import InputError

COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")
# Each field, under ROS's name where it has one, and its other spellings. Case and punctuation
# do not matter.
_SPELLINGS = {
    "camera_matrix": "K cam_K mtx intrinsic intrinsics camera_intrinsics depth_intrinsics",
    "intrinsic_matrix": "intrinsics_matrix m_calibrationDepthIntrinsic",  # Maybe column by column.
    "projection_matrix": "P",
    "fx": "",
    "fy": "",
    "cx": "ppx",
    "cy": "ppy",
    "image_width": "width w m_depthWidth",
    "image_height": "height h m_depthHeight",
    "resolution": "image_size",
    "distortion_coefficients": "D dist distortion coeffs dist_coeff dist_coeffs dist_coefs "
    "distortion_coeffs distortion_parameters",
    **dict.fromkeys(COEFFICIENTS, ""),
    "distortion_model": "model",
    "camera_model": "",
    "fisheye_model": "",
    "binning_x": "",
    "binning_y": "",
    "roi": "",
    "depth_scale": "depth_units depth_shift m_depthShift DepthMapFactor",
    "rostopic": "",
}
_LOOKS_LIKE_DISTORTION = re.compile(r"dist(?!ance)|coef|radial|tangential|^([kpd]\d|kc|xi)$")
_SHORTEST_NAME_TO_SUGGEST = 11  # Short names are all close to each other.
_SEPARATORS = re.compile(r"[\s,;\[\]()]+")
_MATRIX_KEYS = {"rows", "cols", "data", "dt", "type_id"}  # The last two are OpenCV's.


def _plain(key: str) -> str:
    return re.sub(r"[^a-z0-9]", "", key.lower())


_FIELDS = {
    _plain(spelling): field
    for field, others in _SPELLINGS.items()
    for spelling in (field, *others.split())
}
_CAMERA_FIELDS = {"camera_matrix", "intrinsic_matrix", "projection_matrix", "fx"}


def find_cameras(document: dict[str, Any], name: str = "") -> dict[str, dict[str, Any]]:
    """The keys and values of each camera in a document, by the dotted name of its section.

    A section also gets the keys that stand beside it, such as an image size.
    """
    entries = _with_sections(document)
    inner, shared = {}, {}
    for key, value in entries.items():
        is_section = isinstance(value, dict) and "data" not in value
        found = find_cameras(value, f"{name}.{key}".lstrip(".")) if is_section else {}
        inner.update(found)
        if not found:
            shared[key] = value
    if any(_FIELDS.get(_plain(key)) in _CAMERA_FIELDS for key in shared):
        return {name: shared, **inner}
    return {section: shared | own for section, own in inner.items()}


def _with_sections(document: dict[str, Any]) -> dict[str, Any]:
    """Turn keys like "Camera.fx", and lists of mappings, into nested mappings."""
    entries: dict[str, Any] = {}
    sections: dict[str, Any] = {}
    for key, value in document.items():
        section, _, inner_key = key.rpartition(".")
        if isinstance(value, list) and value and isinstance(value[0], dict):
            entries[key] = {str(index): item for index, item in enumerate(value)}
        elif section and not isinstance(value, dict):
            sections.setdefault(section, {})[inner_key] = value
        else:
            entries[key] = value
    return sections | entries


class Fields:
    """One camera's values, by the field names of the table above."""

    def __init__(self, entries: dict[str, Any]) -> None:
        self._values: dict[str, Any] = {}
        self._keys: dict[str, str] = {}  # As the file spells them, for messages.
        self._unknown: dict[str, Any] = {}
        self._add(entries)

    def __contains__(self, field: str) -> bool:
        return field in self._values

    def text(self, field: str) -> str:
        value = self._values.get(field, "")
        if isinstance(value, dict | list):
            raise InputError(f"{self._keys[field]} must be a name")
        return str(value)

    def numbers(self, field: str, *counts: int) -> list[float]:
        """The field's numbers, which must be one of `counts` many. Empty if it is absent."""
        if field not in self:
            return []
        key, value = self._keys[field], self._values[field]
        declared = None
        if isinstance(value, dict):
            if stray := value.keys() - _MATRIX_KEYS:
                raise InputError(
                    f"{key} holds {min(stray)!r}, not only rows, cols and data; "
                    "check the indentation"
                )
            if "rows" in value and "cols" in value:
                declared = _number(key, value["rows"]) * _number(key, value["cols"])
            value = value.get("data")
        numbers = [_number(key, item) for item in _items(value)]
        if len(numbers) not in counts:
            raise InputError(
                f"{key} has {len(numbers)} numbers, not {' or '.join(map(str, counts))}; "
                "check its commas and decimal points"
            )
        if declared not in (None, len(numbers)):
            raise InputError(
                f"{key} has {len(numbers)} numbers, but rows x cols says {declared:g}; "
                "check its decimal points"
            )
        return numbers

    def number(self, field: str) -> float:
        """The field's one number, or 0 if it is absent."""
        return self.numbers(field, 1)[0] if field in self else 0.0

    def roi(self, key: str) -> float:
        """One number of the region of interest, or 0 if it is absent."""
        region = self._values.get("roi") or {}
        if not isinstance(region, dict):
            raise InputError("roi must hold x_offset, y_offset, width and height")
        return _number(f"roi's {key}", region.get(key, 0))

    def check_unknown_keys(self) -> None:
        """Refuse a key that seems to matter, such as a lens's distortion under another name."""
        absent = [
            field
            for field in _SPELLINGS
            if field not in self and len(field) >= _SHORTEST_NAME_TO_SUGGEST
        ]
        for key, value in _nested_entries(self._unknown):
            if meant := get_close_matches(key.lower(), absent, n=1, cutoff=0.88):
                raise InputError(f"unknown key {key!r}; did you mean {meant[0]}?")
            is_coefficients = _FIELDS.get(_plain(key)) == "distortion_coefficients"
            if (is_coefficients or _LOOKS_LIKE_DISTORTION.search(_plain(key))) and _is_set(value):
                raise InputError(
                    f"{key!r} looks like distortion, but is not understood; give the numbers as "
                    f"distortion_coefficients, in the order {', '.join(COEFFICIENTS[:5])}"
                )

    def _add(self, entries: dict[str, Any]) -> None:
        for key, value in entries.items():
            field = _FIELDS.get(_plain(key))
            is_group = isinstance(value, dict) and not value.keys() & _MATRIX_KEYS
            if value is None and field not in _CAMERA_FIELDS:
                continue  # JSON's null.
            if field is None:
                self._unknown[key] = value
            elif field == "distortion_coefficients" and is_group:
                self._add(value)
            elif field in self and self._values[field] != value:
                raise InputError(f"{self._keys[field]} and {key} both give the {field}, and differ")
            else:
                self._values[field], self._keys[field] = value, key


def _items(value: Any, depth: int = 3) -> Iterator[Any]:
    """The scalars in nested lists, or in text that lists them."""
    if isinstance(value, list) and depth:
        for item in value[:17]:  # One more than any field has.
            yield from _items(item, depth - 1)
    elif isinstance(value, str):
        yield from filter(None, _SEPARATORS.split(value))
    else:
        yield value


def _nested_entries(entries: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in entries.items():
        yield key, value
        if isinstance(value, dict):
            yield from _nested_entries(value)


def _is_set(value: Any) -> bool:
    """Whether a value holds a number other than zero."""
    if isinstance(value, dict):
        return _is_set(value["data"]) if "data" in value else any(map(_is_set, value.values()))
    return any(re.match(r"[-+]?[0.]*[1-9]", str(item)) for item in _items(value))


def _number(key: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{key} holds {reprlib.repr(value)}, which is not a number")
    return number
