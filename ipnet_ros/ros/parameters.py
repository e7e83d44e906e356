"""ROS parameters from a dataclass of `option` fields."""

from collections.abc import Mapping
from dataclasses import Field, fields, replace
from difflib import get_close_matches
from typing import Any, TypeVar

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, ParameterType
from rclpy.exceptions import ParameterException
from rclpy.node import Node

from ipnet_ros.errors import OptionError
from ipnet_ros.options import checked_value

Options = TypeVar("Options", bound=Any)

_TYPES = {
    bool: ParameterType.PARAMETER_BOOL,
    int: ParameterType.PARAMETER_INTEGER,
    float: ParameterType.PARAMETER_DOUBLE,
    str: ParameterType.PARAMETER_STRING,
    tuple: ParameterType.PARAMETER_DOUBLE_ARRAY,
}


def declare_options(node: Node, options_type: type[Options], read_only: bool = False) -> Options:
    """Declares a parameter for each field, and returns the options that the node started with."""
    values = {}
    for field in fields(options_type):
        default = list(field.default) if isinstance(field.default, tuple) else field.default
        try:
            values[field.name] = node.declare_parameter(
                field.name, default, _describe(field, read_only)
            ).value
        except ParameterException as error:
            raise OptionError(str(error)) from error
    return options_type(**_checked(options_type, values))


def with_changes(options: Options, changes: Mapping[str, Any]) -> Options:
    """A copy of `options` with the changes that name its fields. Other names are ignored."""
    return replace(options, **_checked(type(options), changes))


def warn_of_unknown_parameters(node: Node) -> None:
    """Logs each misspelt parameter, which ROS would ignore. Call it once all are declared."""
    known = list(node.get_parameters_by_prefix(""))
    for name in node._parameter_overrides:
        if name not in known and not name.startswith("qos_overrides."):
            matches = get_close_matches(name, known, n=1)
            hint = f"; did you mean {matches[0]}?" if matches else ""
            node.get_logger().warning(f"Ignoring the unknown parameter {name}{hint}")


def _describe(field: Field, read_only: bool) -> ParameterDescriptor:
    kind = type(field.default)
    descriptor = ParameterDescriptor(
        type=_TYPES[kind],
        description=field.metadata["description"],
        read_only=read_only or field.metadata.get("read_only", False),
        # People write 1 for 1.0, and an empty list has no type.
        dynamic_typing=kind in (float, tuple),
    )
    if choices := field.metadata.get("choices"):
        descriptor.additional_constraints = f"One of {', '.join(choices)}"
    if limits := field.metadata.get("range"):
        if kind is int:
            descriptor.integer_range = [
                IntegerRange(from_value=limits[0], to_value=limits[1], step=1)
            ]
        else:
            low, high = map(float, limits)
            descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor


def _checked(options_type: Any, values: Mapping[str, Any]) -> dict[str, Any]:
    given = (field for field in fields(options_type) if field.name in values)
    return {field.name: checked_value(field, values[field.name]) for field in given}
