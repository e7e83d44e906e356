"""The parameter file and the manual follow the definitions in the code."""

import json
import re
from dataclasses import fields
from pathlib import Path

import yaml

from ipnet_ros.teleop.options import TeleopOptions

CHECKOUT = Path(__file__).parents[2]
SHIPPED = (CHECKOUT / "config" / "teleop.yaml").read_text()


def parameters(text):
    return yaml.safe_load(text)["/**"]["ros__parameters"]


def test_the_manual_has_each_parameters_default_and_description():
    manual = (CHECKOUT / "docs" / "teleoperation.md").read_text()
    for field in fields(TeleopOptions):
        row = re.escape(f"| `{field.name}` | `{json.dumps(field.default)}` |")
        assert re.search(f"{row}.*{re.escape(field.metadata['description'])}", manual), field.name


def test_the_parameter_file_holds_the_defaults_and_valid_examples():
    assert TeleopOptions(**parameters(SHIPPED)) == TeleopOptions()
    with_examples = parameters(re.sub(r"# (\w+: \[)", r"\1", SHIPPED))
    assert list(with_examples) == [field.name for field in fields(TeleopOptions)]
    assert TeleopOptions(**with_examples).box
