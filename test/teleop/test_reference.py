"""The parameter file and the manual follow the definitions in the code."""

import json
import re
from dataclasses import fields
from pathlib import Path
from textwrap import dedent

import numpy as np
import yaml
from scipy.spatial.transform import Rotation

from ipnet_ros.teleop import TeleopOptions

CHECKOUT = Path(__file__).parents[2]
SHIPPED = (CHECKOUT / "config" / "teleop.yaml").read_text()
MANUAL = (CHECKOUT / "docs" / "teleoperation.md").read_text()


def parameters(text):
    return yaml.safe_load(text)["/**"]["ros__parameters"]


def test_the_manual_has_each_parameters_default_and_description():
    for field in fields(TeleopOptions):
        row = re.escape(f"| `{field.name}` | `{json.dumps(field.default)}` |")
        assert re.search(f"{row}.*{re.escape(field.metadata['description'])}", MANUAL), field.name


def test_the_parameter_file_holds_the_defaults_and_valid_examples():
    assert TeleopOptions(**parameters(SHIPPED)) == TeleopOptions()
    with_examples = parameters(re.sub(r"# (\w+: \[)", r"\1", SHIPPED))
    assert list(with_examples) == [field.name for field in fields(TeleopOptions)]
    assert TeleopOptions(**with_examples).box


def test_the_guides_pieces_make_one_valid_parameter_file():
    first, *additions = re.findall(r"```yaml\n(.*?) *```", MANUAL, re.DOTALL)
    options = TeleopOptions(**parameters(dedent(first) + "".join(additions)))
    assert options.gripper_joint and len(options.joint_home) == 16


def test_the_guides_rotations_point_the_camera_as_they_say_in_both_frames():
    rows = re.findall(r"\| `(\[.*?\])` \| `(\[.*?\])` \|", MANUAL)
    # Where the optical axis and the image's top point in base_link.
    directions = [((1, 0, 0), (0, 0, 1)), ((-1, 0, 0), (0, 0, 1)), ((0, 0, -1), (1, 0, 0))]
    for row, expected in zip(rows, np.array(directions), strict=True):
        in_base_link, in_base = (
            Rotation.from_quat(json.loads(cell)).apply([(0, 0, 1), (0, -1, 0)]) for cell in row
        )
        np.testing.assert_allclose(in_base_link, expected, atol=1e-6)
        np.testing.assert_allclose(in_base, expected * (-1, -1, 1), atol=1e-6)
