"""Builds the MuJoCo model of a robot at a table. The table's top is the plane z = 0."""

import math
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import mujoco

from ipnet_ros.errors import OptionError

_SHAPES = {
    "box": mujoco.mjtGeom.mjGEOM_BOX,
    "cylinder": mujoco.mjtGeom.mjGEOM_CYLINDER,
    "sphere": mujoco.mjtGeom.mjGEOM_SPHERE,
}
TABLE = "table"
GOAL_RADIUS_M = 0.03
_TABLE_CENTRE, _TABLE_HALF_SIZE = (0.35, 0.0, -0.02), (0.6, 0.6, 0.02)
_SKY_COLOUR = (0.16, 0.18, 0.22)
# Contacts as stiff as a 2 ms step allows, so that a firm grip does not sink into its object.
_TIME_STEP_S = 0.002
_CONTACT_TIME_CONSTANT_S = 0.005


@dataclass(frozen=True)
class TableObject:
    """Something to pick up, which starts upright on the table. Lengths are in metres."""

    name: str
    shape: str  # box, cylinder or sphere
    size: tuple[float, float, float]  # whole extents along x, y and z; round shapes take x as width
    place: tuple[float, float]  # x and y in the robot's base frame
    yaw: float = 0.0  # radians about z
    mass: float = 0.1  # kilograms
    colour: tuple[float, float, float] = (0.85, 0.25, 0.2)

    def __post_init__(self) -> None:
        if self.shape not in _SHAPES:
            raise OptionError(f"a shape is one of {', '.join(_SHAPES)}, not {self.shape!r}")
        if len(self.size) != 3 or not all(
            0 < value < math.inf for value in (*self.size, self.mass)
        ):
            raise OptionError(f"{self.name} needs three sizes and a mass, all above 0")

    @property
    def height(self) -> float:
        return self.size[0] if self.shape == "sphere" else self.size[2]


DEFAULT_OBJECTS = (
    TableObject("block", "box", (0.05, 0.05, 0.07), (0.5, -0.12)),
    TableObject("can", "cylinder", (0.06, 0.06, 0.1), (0.5, 0.14), colour=(0.2, 0.45, 0.8)),
)


def load_robot(mjcf: Path) -> mujoco.MjSpec:
    """Reads a robot alone, and gives it the gravity compensation of a real arm's controller."""
    if not mjcf.is_file():
        raise OptionError(f"the robot's model {mjcf} does not exist")
    if zipfile.is_zipfile(mjcf):
        with mjcf.open("rb") as file:
            spec = mujoco.MjSpec.from_zip(file)
    else:
        spec = mujoco.MjSpec.from_file(str(mjcf))
    for root in spec.worldbody.bodies:
        if not any(joint.type == mujoco.mjtJoint.mjJNT_FREE for joint in root.joints):
            for body in (root, *root.find_all("body")):
                body.gravcomp = 1.0
    spec.option.timestep = min(spec.option.timestep, _TIME_STEP_S)
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # With MuJoCo's default friction, held objects creep out of a grip.
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio = 10.0
    return spec


def add_table(
    spec: mujoco.MjSpec, objects: Sequence[TableObject], goal: Sequence[float] | None
) -> None:
    """Adds the table, its objects, and a disc that marks the goal's x and y if there is one."""
    _add_light_and_sky(spec)
    table = spec.worldbody.add_body(name=TABLE)
    table.add_geom(
        type=_SHAPES["box"], pos=_TABLE_CENTRE, size=_TABLE_HALF_SIZE, rgba=(0.72, 0.62, 0.5, 1)
    )
    if goal is not None:
        table.add_geom(
            type=_SHAPES["cylinder"],
            pos=(goal[0], goal[1], 0),
            size=(GOAL_RADIUS_M, 0.001, 0),
            rgba=(0.2, 0.7, 0.3, 1),
            contype=0,
            conaffinity=0,
        )
    for item in objects:
        body = spec.worldbody.add_body(
            name=item.name,
            pos=(*item.place, item.height / 2),
            quat=(math.cos(item.yaw / 2), 0, 0, math.sin(item.yaw / 2)),
        )
        body.add_freejoint()
        extents = item.size if item.shape == "box" else (item.size[0], item.height, 0)
        body.add_geom(
            type=_SHAPES[item.shape],
            size=[extent / 2 for extent in extents],
            mass=item.mass,
            rgba=(*item.colour, 1),
            condim=4,  # A pad also resists twisting.
            solref=(_CONTACT_TIME_CONSTANT_S, 1),
            priority=1,
        )


def _add_light_and_sky(spec: mujoco.MjSpec) -> None:
    spec.visual.headlight.ambient = (0.3, 0.3, 0.3)
    spec.worldbody.add_light(pos=(0.7, 0.2, 1.6), dir=(-0.2, -0.1, -1), diffuse=(0.4, 0.4, 0.4))
    spec.add_texture(
        name="ipnet_ros_sky",
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_FLAT,
        rgb1=_SKY_COLOUR,
        rgb2=_SKY_COLOUR,
        width=8,
        height=48,
    )
