"""Household objects and furniture as solids, made up or scanned. Lengths are in metres.

Unless its docstring says otherwise, a thing stands upright about the origin.
"""

from functools import lru_cache

import numpy as np

from ipnet_ros.geometry.rotations import random_rotation, turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.objects.models import OBJECT_NAMES, load_object, load_scans
from ipnet_ros.simulation.scenes.meshes import load_meshes
from ipnet_ros.simulation.scenes.scene import PlacedObject
from ipnet_ros.simulation.scenes.solids import (
    BOX,
    CUP,
    CYLINDER,
    ELLIPSOID,
    FIRST_MESH,
    FURNITURE,
    ORIGIN,
    SHAPE,
    SLEEVE,
    ball,
    lowest_point,
    maps_of,
    moved,
    rod,
    solid,
)

CATALOGUE_SIZE = 6000
_MUG_HANDLE = np.array([[0, 0, 0.025], [0.028, 0, 0.02], [0.026, 0, -0.02], [0, 0, -0.025]])


def _can(rng: np.random.Generator) -> np.ndarray:
    radius = rng.uniform(0.018, 0.054)
    return solid(CYLINDER, ORIGIN, (radius, radius, rng.uniform(0.015, 0.075)))


def _carton(rng: np.random.Generator) -> np.ndarray:
    half_size = rng.uniform((0.006, 0.02, 0.025), (0.04, 0.075, 0.11))
    return solid(BOX, ORIGIN, rng.permutation(half_size))


def _fruit(rng: np.random.Generator) -> np.ndarray:
    radius = rng.uniform(0.014, 0.045)
    return solid(ELLIPSOID, ORIGIN, radius * rng.uniform(0.8, (1.2, 1.8, 1.2)))


def _bottle(rng: np.random.Generator) -> np.ndarray:
    half_width = rng.uniform(0.025, 0.05)
    half_depth = rng.uniform(0.022, 0.036)
    top = rng.uniform(0.04, 0.09)
    neck_radius = rng.uniform(0.01, 0.018)
    body = solid(CYLINDER, ORIGIN, (half_width, half_depth, top))
    shoulder = solid(ELLIPSOID, (0, 0, top), (half_width, half_depth, rng.uniform(0.02, 0.05)))
    neck = solid(CYLINDER, (0, 0, top + 0.03), (neck_radius, neck_radius, rng.uniform(0.02, 0.05)))
    return np.vstack([body, shoulder, neck])


def _mug(rng: np.random.Generator) -> np.ndarray:
    radius = rng.uniform(0.03, 0.05)
    half_height = rng.uniform(0.035, 0.065)
    cup = solid(CUP, ORIGIN, (radius, radius, half_height), taper=rng.uniform(0, 0.2))
    corners = _MUG_HANDLE + np.array([radius, 0, 0])
    handle = [rod(corners[n], corners[n + 1], 0.006, 0.006, FURNITURE) for n in range(3)]
    return np.vstack([cup, *handle])


def _bowl(rng: np.random.Generator) -> np.ndarray:
    radius = rng.uniform(0.045, 0.085)
    half_height = rng.uniform(0.01, 0.035)
    return solid(CUP, ORIGIN, (radius, radius, half_height), taper=rng.uniform(0.15, 0.35))


def _stick(rng: np.random.Generator) -> np.ndarray:
    radius = rng.uniform(0.005, 0.02)
    half_length = rng.uniform(0.05, 0.11)
    bend = rng.uniform(0, 0.04)
    ends = np.array([[-half_length, bend, 0], [half_length, bend, 0]])
    return np.vstack([rod(np.zeros(3), end, radius, radius * 0.8, FURNITURE) for end in ends])


def _tool(rng: np.random.Generator) -> np.ndarray:
    """A hammer or, with a battery under its handle, a drill."""
    handle_radius = rng.uniform(0.013, 0.023)
    head_radius = rng.uniform(0.012, 0.03)
    back = rng.uniform((-0.07, 0, 0.07), (-0.02, 0, 0.09))
    front = back + np.array([rng.uniform(0.08, 0.17), 0, 0])
    handle = solid(CYLINDER, ORIGIN, (handle_radius, handle_radius, 0.07))
    head = rod(back, front, head_radius, head_radius * 0.7, FURNITURE)
    battery = solid(BOX, (0.01, 0, -0.08), (0.045, 0.028, 0.018))
    return np.vstack([handle, head, battery][: rng.integers(2, 4)])


def _toy(rng: np.random.Generator) -> np.ndarray:
    lumps = []
    for _ in range(rng.integers(2, 7)):
        shape = (ELLIPSOID, BOX, CYLINDER)[rng.integers(3)]
        lump = solid(shape, ORIGIN, rng.uniform(0.007, 0.042, 3))
        lumps.append(moved(lump, random_rotation(rng), rng.normal(0, 0.025, 3)))
    return np.vstack(lumps)


# The catalogue goes through these in turn.
_MAKERS = [*[_can] * 3, *[_carton] * 3, _fruit, *[_bottle] * 2, _mug, _bowl, _stick, _tool, _toy]


@lru_cache(maxsize=2 * CATALOGUE_SIZE)
def catalogue_object(number: int) -> np.ndarray:
    """The made-up object with this number. Some lie on their side."""
    rng = np.random.default_rng([1, number])
    solids = _MAKERS[number % len(_MAKERS)](rng)
    return moved(solids, turn(0, np.pi / 2)) if rng.random() < 0.15 else solids


def random_object(rng: np.random.Generator, reserved: bool) -> np.ndarray:
    """A made-up object. The `reserved` half of the catalogue is never trained on."""
    return catalogue_object(int(rng.integers(CATALOGUE_SIZE)) + reserved * CATALOGUE_SIZE)


def mesh_solid(mesh: int) -> np.ndarray:
    """The solid that shows one of `load_meshes` at its true size, in its own frame."""
    centre, half_size = load_meshes().boxes[mesh]
    return solid(FIRST_MESH + mesh, centre, half_size)


def scanned(name: str) -> np.ndarray:
    """A scanned object at its true size, in its own frame."""
    return mesh_solid(list(load_scans()).index(name))


def placed(name: str, thing: np.ndarray) -> PlacedObject:
    """The pose of `thing`, which is `scanned(name)` after a rigid move."""
    world_from_unit = np.vstack([maps_of(thing)[0], (0, 0, 0, 1)])
    object_from_unit = np.vstack([maps_of(scanned(name))[0], (0, 0, 0, 1)])
    return PlacedObject(name, world_from_unit @ np.linalg.inv(object_from_unit))


def has_a_top(thing: np.ndarray) -> bool:
    """Whether a scanned object is one of those that stand on their own z axis."""
    name = list(load_scans())[int(thing[0, SHAPE]) - FIRST_MESH]
    return name in OBJECT_NAMES and len(load_object(name).symmetries) > 1


def random_scan(rng: np.random.Generator) -> np.ndarray:
    """A scanned object, mostly upright. It is stretched, so that no one shape is learnt."""
    names = OBJECT_NAMES if rng.random() < 0.3 else list(load_scans())
    stretch = np.diag(np.exp(rng.normal(-0.03, 0.08) + rng.normal(0, 0.07, 3)))
    axis = int(rng.integers(2))
    tilt = np.pi / 2 if rng.random() < 0.12 else 0.0
    name = names[rng.integers(len(names))]
    return moved(scanned(name), turn(axis, tilt) @ stretch)


def standing(solids: np.ndarray, x: float, y: float, floor: float, yaw: float) -> np.ndarray:
    """The thing turned by `yaw`, and put down at (x, y) on a surface at the height `floor`."""
    return moved(solids, turn(2, yaw), (x, y, floor - lowest_point(solids)))


def chair(rng: np.random.Generator) -> np.ndarray:
    """A chair with its seat at the origin, facing +x."""
    half_side = rng.uniform(0.18, 0.3)
    radius = rng.uniform(0.01, 0.025)
    edges = (-half_side, half_side)
    seat = solid(BOX, ORIGIN, (half_side, half_side, 0.025))
    backrest = solid(BOX, (-half_side, 0, 0.33), (0.02, half_side, 0.12))
    legs = [solid(CYLINDER, (x, y, -0.22), (radius, radius, 0.22)) for x in edges for y in edges]
    spindles = [
        solid(CYLINDER, (-half_side, y, 0.12), (radius, radius, 0.12))
        for y in np.linspace(*edges, rng.integers(2, 7))
    ]
    return np.vstack([seat, backrest, *legs, *spindles])


def gripper(rng: np.random.Generator) -> np.ndarray:
    """A gripper with two or three jaws at the origin, on a robot's arm along -x."""
    radius = rng.uniform(0.025, 0.05)
    half_width = rng.uniform(0.03, 0.1)
    jaw_half_width = rng.uniform(0.005, 0.014)
    jaw_half_length = rng.uniform(0.02, 0.05)
    wrist = np.array([-0.03, 0, 0])
    elbow = np.array([-rng.uniform(0.12, 0.35), 0, 0])
    shape = int(rng.choice([BOX, CYLINDER]))
    housing = solid(shape, (-0.02, 0, 0), (0.035, half_width, rng.uniform(0.015, 0.035)))
    shoulder = elbow + 0.4 * unit(rng.normal((-0.5, 0, 0)))
    arm = [
        rod(wrist, elbow, radius, radius * 1.2, FURNITURE),
        ball(elbow, radius * 1.5, FURNITURE),
        rod(elbow, shoulder, radius * 1.2, radius * 1.4, FURNITURE),
    ]
    places = np.linspace(-half_width, half_width, rng.integers(2, 4)) * rng.uniform(0.2, 0.9)
    jaw_half_size = (jaw_half_length, jaw_half_width, 0.01)
    jaws = [solid(BOX, (0.01 + jaw_half_length, y, 0), jaw_half_size) for y in places]
    return np.vstack([housing, *arm, *jaws])


def plant(rng: np.random.Generator) -> np.ndarray:
    """Stems that spread from a pot, like a plant or pens in a jar."""
    radius = rng.uniform(0.004, 0.016)
    length = rng.uniform(0.1, 0.35)
    tips = [length * unit(rng.normal((0, 0, 1.5))) for _ in range(rng.integers(3, 9))]
    stems = [rod(np.zeros(3), tip, radius, radius, FURNITURE) for tip in tips]
    pot = solid(CYLINDER, (0, 0, -0.04), (0.05, 0.05, 0.05), taper=0.15)
    return np.vstack([pot, *stems])


def camera_on_a_stand(rng: np.random.Generator) -> np.ndarray:
    """A tripod with a pole, a ball head and a camera."""
    radius = rng.uniform(0.005, 0.014)
    spread = rng.uniform(0.05, 0.2)
    height = rng.uniform(0.03, 0.4)
    hub = np.zeros(3)
    top = np.array([0, 0, height])
    foot = np.array([spread, 0, -spread * rng.uniform(0.5, 2)])
    leg = rod(hub, foot, radius, 0.7 * radius, FURNITURE)
    camera = solid(BOX, ORIGIN, rng.uniform((0.012, 0.02, 0.012), (0.05, 0.07, 0.04)))
    parts = [
        *(moved(leg, turn(2, 2 * np.pi * n / 3)) for n in range(3)),
        rod(hub, top, 1.5 * radius, 1.3 * radius, FURNITURE),
        ball(top, 2.2 * radius, FURNITURE),
        moved(camera, turn(1, rng.normal(0.3, 0.4)), (0, 0, height + 0.035)),
    ]
    return np.vstack(parts)


def cloth(rng: np.random.Generator) -> np.ndarray:
    """A crumpled cloth or bag, as long folds that lie half sunk in the plane z = 0."""
    spread = rng.uniform(0.02, 0.09)
    fan = rng.uniform(0.2, 1.5)
    folds = []
    for _ in range(rng.integers(3, 10)):
        half_size = rng.uniform((0.04, 0.01, 0.008), (0.14, 0.05, 0.04))
        axes = turn(2, rng.normal(0, fan)) @ turn(1, rng.normal(0, 0.15))
        centre = rng.normal(0, (spread, spread, 0.005))
        folds.append(moved(solid(ELLIPSOID, ORIGIN, half_size, SLEEVE), axes, centre))
    return np.vstack(folds)
