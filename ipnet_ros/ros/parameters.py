"""ROS parameters from a dataclass.

A field's metadata holds its "description" and, optionally, a "range", "choices" and "read_only".
"""

from collections.abc import Iterable, Mapping
from dataclasses import Field, fields, replace
from difflib import get_close_matches
from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, ParameterType
from rclpy.exceptions import ParameterException
from rclpy.node import Node

from ipnet_ros.errors import OptionError

Options = TypeVar("Options", bound=Any)

_TYPES = {
    bool: (ParameterType.PARAMETER_BOOL, "true or false"),
    int: (ParameterType.PARAMETER_INTEGER, "a whole number"),
    float: (ParameterType.PARAMETER_DOUBLE, "a number"),
    str: (ParameterType.PARAMETER_STRING, "text"),
    tuple: (ParameterType.PARAMETER_DOUBLE_ARRAY, "a list"),
}


def declare_options(node: Node, options_type: type[Options], read_only: bool = False) -> Options:
    """Declares a parameter for each field, and returns the options that the node was started with."""
    values = {}
    for field in fields(options_type):
        default = list(field.default) if isinstance(field.default, tuple) else field.default
        try:
            values[field.name] = node.declare_parameter(field.name, default, _describe(field, read_only)).value
        except ParameterException as error:
            raise OptionError(str(error)) from error
    return options_type(**_checked(options_type, values))


def with_changes(options: Options, changes: Mapping[str, Any]) -> Options:
    """Applies those of the changes that are the options' own."""
    return replace(options, **_checked(type(options), changes))


def warn_of_unknown_parameters(node: Node) -> None:
    """ROS ignores a misspelt parameter without a word. Call it once all are declared."""
    known = list(node.get_parameters_by_prefix(""))
    for name in node._parameter_overrides:
        if name not in known and not name.startswith("qos_overrides."):
            hint = "".join(f"; did you mean {match}?" for match in get_close_matches(name, known, n=1))
            node.get_logger().warning(f"Ignoring the unknown parameter {name}{hint}")


def _describe(field: Field, read_only: bool) -> ParameterDescriptor:
    kind = type(field.default)
    descriptor = ParameterDescriptor(
        type=_TYPES[kind][0],
        description=field.metadata["description"],
        read_only=read_only or field.metadata.get("read_only", False),
        # People write 1 for 1.0, and an empty list has no type.
        dynamic_typing=kind in (float, tuple),
    )
    if choices := field.metadata.get("choices"):
        descriptor.additional_constraints = f"One of {', '.join(choices)}"
    if limits := field.metadata.get("range"):
        if kind is int:
            descriptor.integer_range = [IntegerRange(from_value=limits[0], to_value=limits[1], step=1)]
        else:
            low, high = map(float, limits)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor


def _checked(options_type: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: _check(field, values[field.name]) for field in fields(options_type) if field.name in values}


def _check(field: Field, value: Any) -> Any:
    kind = type(field.default)
    if kind is float and type(value) is int:
        value = float(value)
    elif kind is tuple and not isinstance(value, str) and isinstance(value or (), Iterable):
        value = tuple(value or ())
    if type(value) is not kind:
        raise OptionError(f"{field.name} must be {_TYPES[kind][1]}, not {value!r}")
    if (choices := field.metadata.get("choices")) and value not in choices:
        raise OptionError(f"{field.name} must be one of {', '.join(choices)}, not {value!r}")
    if (limits := field.metadata.get("range")) and kind is not tuple and not limits[0] <= value <= limits[1]:
        raise OptionError(f"{field.name} must be {limits[0]:g} to {limits[1]:g}, not {value:g}")
    return value
