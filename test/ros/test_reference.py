"""The parameter file and the manual follow the definitions in the code."""

import json
from dataclasses import fields
from pathlib import Path

import yaml

from ipnet_ros.cdr import typestore
from ipnet_ros.ros.settings import NodeSettings
from ipnet_ros.tracking.options import TrackerOptions

CHECKOUT = Path(__file__).parents[2]
PARAMETERS = [field for options in (NodeSettings, TrackerOptions) for field in fields(options)]


def reference_row(field):
    allowed = ", ".join(field.metadata.get("choices", ())) or " to ".join(
        map(str, field.metadata.get("range", ()))
    )
    cells = (
        f"`{field.name}`",
        f"`{json.dumps(field.default)}`",
        allowed,
        field.metadata["description"],
    )
    return f"| {' | '.join(cells)} | {'no' if field.metadata.get('read_only') else 'yes'} |"


def test_the_manual_has_each_parameters_row():
    manual = (CHECKOUT / "docs" / "node.md").read_text()
    assert [row for row in map(reference_row, PARAMETERS) if row not in manual] == []


def test_the_parameter_file_holds_the_defaults():
    shipped = yaml.safe_load((CHECKOUT / "config" / "hand_pose.yaml").read_text())["/**"][
        "ros__parameters"
    ]
    # ROS cannot read an empty list.
    assert shipped == {field.name: field.default for field in PARAMETERS if field.default != ()}


def test_the_hands_type_has_not_changed_under_stored_bags():
    expected = "RIHS01_f2366aa4b7f2c60fd1245d04a4cf729a322c7d4129a1a6ae2be853b9f4935bcd"
    assert typestore().hash_rihs01("ipnet_ros/msg/HandArray") == expected
