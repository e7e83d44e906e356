"""Options as dataclass fields, from which their checks, ROS parameters and docs are derived."""

import os
from collections.abc import Iterable
from dataclasses import Field, field
from numbers import Integral, Real
from typing import Any

from ipnet_ros.errors import OptionError

_KIND_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    tuple: "a list",
}
_CONVERTIBLE: dict[type, type] = {int: Integral, float: Real, str: os.PathLike}


def option(default: Any, description: str, **metadata: Any) -> Any:
    """A field whose type is its default's. `metadata` may hold `range`, `choices`, `read_only`."""
    return field(default=default, metadata={"description": description, **metadata})


def checked_value(definition: Field, value: Any) -> Any:
    """Returns the value as the option's own type. Raises `OptionError` if it is not allowed."""
    kind: type = type(definition.default)
    name = definition.name
    if isinstance(value, _CONVERTIBLE.get(kind, ())) and not isinstance(value, bool):
        value = kind(value)
    elif value is None and definition.default in ("", ()):
        value = definition.default
    elif kind is tuple and isinstance(value, Iterable) and not isinstance(value, str):
        value = tuple(value)
    if type(value) is not kind:
        raise OptionError(f"{name} must be {_KIND_NAMES[kind]}, not {value!r}")
    choices = definition.metadata.get("choices")
    if choices and value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    limits = definition.metadata.get("range")
    if limits and kind is not tuple:
        low, high = limits
        if not low <= value <= high:
            raise OptionError(f"{name} must be {low:g} to {high:g}, not {value:g}")
    return value
