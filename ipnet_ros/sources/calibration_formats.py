"""Loads a calibration file of any known format as nested dictionaries, without reading its keys."""

import io
import json
import re
from typing import Any
from xml.etree import ElementTree

import numpy as np
import yaml

from ipnet_ros.errors import InputError

MAX_BYTES = 2**26  # BOP's JSON repeats the camera for every frame.
_MAX_YAML_BYTES = 2**16
_NUMPY_MAGICS = (b"\x93NUMPY", b"PK\x03\x04")
_COMMENT = re.compile(r"#.*")
_JSON_START = re.compile(r'//|[\[\s]*\{\s*["/]')
# What is not YAML in OpenCV's first line, and in the output of `ros2 topic echo`.
_NOT_YAML = re.compile(r"\A%YAML:1\.0|A message was lost!!!|\ttotal count[ a-z]*: ?\d+(---)?")


def load_document(data: bytes) -> dict[str, Any]:
    """The keys and values of YAML, JSON, XML, NPZ or `key = value` lines.

    A bare matrix, as text or NPY, comes back under "intrinsics".
    """
    if len(data) > MAX_BYTES:
        raise InputError(f"a calibration file has at most {MAX_BYTES} bytes")
    if data.startswith(_NUMPY_MAGICS):
        return _load_numpy(data)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeError as error:
        raise InputError("it is not UTF-8 text; save it as UTF-8") from error

    content = _COMMENT.sub("", text).strip()
    if not content:
        raise InputError("it is empty")
    if content.startswith("<"):
        return _load_xml(text)
    if _JSON_START.match(content):
        return _load_json(text)
    if ":" in content:
        return _load_yaml(text)
    if "=" in content:
        pairs = [line.partition("=") for line in content.splitlines() if "=" in line]
        return _unique_keys([(key.strip(), value.strip()) for key, _, value in pairs])
    return {"intrinsics": content}


def _unique_keys(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping: dict[Any, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"{key!r} is given twice")
        mapping[key] = value
    return mapping


def _load_numpy(data: bytes) -> dict[str, Any]:
    try:
        loaded = np.load(io.BytesIO(data))
        arrays = {"intrinsics": loaded} if isinstance(loaded, np.ndarray) else loaded
        return {name: array.tolist() for name, array in arrays.items()}
    except Exception as error:  # NumPy and zipfile have no single type for bad data.
        raise InputError(f"it is not a readable NumPy file: {error}") from error


def _load_json(text: str) -> dict[str, Any]:
    try:
        document = json.loads(text, object_pairs_hook=_unique_keys)
    except json.JSONDecodeError as error:
        cause = "JSON allows no comments" if text.startswith("/", error.pos) else error.msg
        raise InputError(f"it is not valid JSON on line {error.lineno}: {cause}") from error
    return document if isinstance(document, dict) else {"cameras": document}


def _load_xml(text: str) -> dict[str, Any]:
    """Reads OpenCV's FileStorage, whose elements nest as its YAML does."""

    def children(element: ElementTree.Element) -> dict[str, Any]:
        return {each.tag: children(each) if len(each) else each.text or "" for each in element}

    try:
        return children(ElementTree.fromstring(text.strip()))
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"it is not valid XML: {error}") from error


class _TextLoader(yaml.BaseLoader):
    """Leaves scalars as text, since YAML 1.1 reads 1e-05 as a string and 0640 as octal."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return _unique_keys([(str(key), value) for key, value in self.construct_pairs(node, deep)])


def _load_yaml(text: str) -> dict[str, Any]:
    if len(text) > _MAX_YAML_BYTES:
        raise InputError(f"a YAML calibration has at most {_MAX_YAML_BYTES} bytes")
    try:
        # `topic echo` ends each message with ---, and its last one may be cut short.
        documents = yaml.load_all(_NOT_YAML.sub("", text), _TextLoader)
        document = next(filter(None, documents), None)
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; it has non-breaking spaces" if "\N{NO-BREAK SPACE}" in text else ""
        raise InputError(f"it is not valid YAML{line}: {error.problem}{hint}") from error
    except InputError:
        raise
    except (yaml.YAMLError, RecursionError, OverflowError, ValueError) as error:
        raise InputError(f"it is not valid YAML: {error}") from error
    if not isinstance(document, dict):
        raise InputError("it has no `key: value` lines, such as camera_matrix")
    return document
