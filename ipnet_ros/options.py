"""An option is defined once, as a dataclass field; its check, ROS parameter and reference row come from that."""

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
    """The default gives the type. `metadata` may hold a `range`, `choices` and `read_only`."""
    return field(default=default, metadata={"description": description, **metadata})


def checked_value(definition: Field, value: Any) -> Any:
    """The value as the option's own type."""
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
    if (choices := definition.metadata.get("choices")) and value not in choices:
        raise OptionError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
    if (
        (limits := definition.metadata.get("range"))
        and kind is not tuple
        and not limits[0] <= value <= limits[1]
    ):
        raise OptionError(f"{name} must be {limits[0]:g} to {limits[1]:g}, not {value:g}")
    return value
