"""Random household objects and furniture. Each stands upright, centred on the origin."""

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
    SHAPE,
    SLEEVE,
    ball,
    lowest_point,
    moved,
    rod,
    solid,
)

CATALOGUE_SIZE = 6000
_ORIGIN = (0.0, 0.0, 0.0)


def _can(rng: np.random.Generator) -> np.ndarray:
    radius = rng.uniform(0.018, 0.054)
    return solid(CYLINDER, _ORIGIN, (radius, radius, rng.uniform(0.015, 0.075)))


def _carton(rng: np.random.Generator) -> np.ndarray:
    return solid(
        BOX, _ORIGIN, tuple(rng.permutation(rng.uniform((0.006, 0.02, 0.025), (0.04, 0.075, 0.11))))
    )


def _fruit(rng: np.random.Generator) -> np.ndarray:
    return solid(
        ELLIPSOID, _ORIGIN, tuple(rng.uniform(0.014, 0.045) * rng.uniform(0.8, (1.2, 1.8, 1.2)))
    )


def _bottle(rng: np.random.Generator) -> np.ndarray:
    a, b, height, neck = rng.uniform(
        (0.025, 0.022, 0.04, 0.01), (0.05, 0.036, 0.09, 0.018)
    ).tolist()
    return np.vstack(
        [
            solid(CYLINDER, _ORIGIN, (a, b, height)),
            solid(ELLIPSOID, (0, 0, height), (a, b, rng.uniform(0.02, 0.05))),
            solid(CYLINDER, (0, 0, height + 0.03), (neck, neck, rng.uniform(0.02, 0.05))),
        ]
    )


def _mug(rng: np.random.Generator) -> np.ndarray:
    radius, height = rng.uniform(0.03, 0.05), rng.uniform(0.035, 0.065)
    cup = solid(CUP, _ORIGIN, (radius, radius, height), taper=rng.uniform(0, 0.2))
    corners = np.array(
        [[0, 0, 0.025], [0.028, 0, 0.02], [0.026, 0, -0.02], [0, 0, -0.025]]
    ) + np.array([radius, 0, 0])
    return np.vstack(
        [cup, *(rod(corners[i], corners[i + 1], 0.006, 0.006, FURNITURE) for i in range(3))]
    )


def _bowl(rng: np.random.Generator) -> np.ndarray:
    radius = rng.uniform(0.045, 0.085)
    return solid(
        CUP, _ORIGIN, (radius, radius, rng.uniform(0.01, 0.035)), taper=rng.uniform(0.15, 0.35)
    )


def _stick(rng: np.random.Generator) -> np.ndarray:
    radius, length, bend = rng.uniform((0.005, 0.05, 0), (0.02, 0.11, 0.04)).tolist()
    ends = np.array([[-length, bend, 0], [length, bend, 0]])
    return np.vstack([rod(np.zeros(3), end, radius, radius * 0.8, FURNITURE) for end in ends])


def _tool(rng: np.random.Generator) -> np.ndarray:
    grip, head = rng.uniform(0.013, 0.023), rng.uniform(0.012, 0.03)
    top = rng.uniform((-0.07, 0, 0.07), (-0.02, 0, 0.09))
    parts = [
        solid(CYLINDER, _ORIGIN, (grip, grip, 0.07)),
        rod(top, top + np.array([rng.uniform(0.08, 0.17), 0, 0]), head, head * 0.7, FURNITURE),
        solid(BOX, (0.01, 0, -0.08), (0.045, 0.028, 0.018)),
    ]
    return np.vstack(parts[: rng.integers(2, 4)])


def _toy(rng: np.random.Generator) -> np.ndarray:
    lumps = [
        moved(
            solid(int(rng.integers(3)), _ORIGIN, tuple(rng.uniform(0.007, 0.042, 3))),
            random_rotation(rng),
            rng.normal(0, 0.025, 3),
        )
        for _ in range(rng.integers(2, 7))
    ]
    return np.vstack(lumps)


_KINDS = (
    _can,
    _can,
    _can,
    _carton,
    _carton,
    _carton,
    _fruit,
    _bottle,
    _bottle,
    _mug,
    _bowl,
    _stick,
    _tool,
    _toy,
)


@lru_cache(maxsize=2 * CATALOGUE_SIZE)
def catalogue_object(number: int) -> np.ndarray:
    rng = np.random.default_rng([1, number])
    solids = _KINDS[number % len(_KINDS)](rng)
    return moved(solids, turn(0, np.pi / 2)) if rng.random() < 0.15 else solids


def random_object(rng: np.random.Generator, reserved: bool) -> np.ndarray:
    """The `reserved` half of the catalogue is never trained on."""
    return catalogue_object(int(rng.integers(CATALOGUE_SIZE)) + reserved * CATALOGUE_SIZE)


def scanned(name: str) -> np.ndarray:
    """A scanned object at its true size, in its own frame."""
    mesh = list(load_scans()).index(name)
    centre, half_size = load_meshes().boxes[mesh]
    return solid(FIRST_MESH + mesh, tuple(centre), tuple(half_size))


def placed(name: str, thing: np.ndarray) -> PlacedObject:
    """Where `thing` is, which is `scanned(name)` after a rigid move."""
    moved_map, own_map = (
        np.vstack([row[0, :12].reshape(3, 4), (0, 0, 0, 1)]) for row in (thing, scanned(name))
    )
    return PlacedObject(name, moved_map @ np.linalg.inv(own_map))


def has_a_top(thing: np.ndarray) -> bool:
    """Whether a scanned object is one of those that stand on their own z axis."""
    name = list(load_scans())[int(thing[0, SHAPE]) - FIRST_MESH]
    return name in OBJECT_NAMES and len(load_object(name).symmetries) > 1


def random_scan(rng: np.random.Generator) -> np.ndarray:
    """Stretched, so that no one shape is learnt; mostly as it stands on a table."""
    names = OBJECT_NAMES if rng.random() < 0.3 else list(load_scans())
    stretch = np.diag(np.exp(rng.normal(-0.03, 0.08) + rng.normal(0, 0.07, 3)))
    tipped = turn(int(rng.integers(2)), np.pi / 2 * (rng.random() < 0.12))
    return moved(scanned(names[rng.integers(len(names))]), tipped @ stretch)


def standing(solids: np.ndarray, x: float, y: float, floor: float, yaw: float) -> np.ndarray:
    return moved(solids, turn(2, yaw), (x, y, floor - lowest_point(solids)))


def chair(rng: np.random.Generator) -> np.ndarray:
    half, leg = rng.uniform(0.18, 0.3), rng.uniform(0.01, 0.025)
    parts = [
        solid(BOX, _ORIGIN, (half, half, 0.025)),
        solid(BOX, (-half, 0, 0.33), (0.02, half, 0.12)),
    ]
    parts += [
        solid(CYLINDER, (x, y, -0.22), (leg, leg, 0.22))
        for x in (-half, half)
        for y in (-half, half)
    ]
    parts += [
        solid(CYLINDER, (-half, y, 0.12), (leg, leg, 0.12))
        for y in np.linspace(-half, half, rng.integers(2, 7))
    ]
    return np.vstack(parts)


def gripper(rng: np.random.Generator) -> np.ndarray:
    """A robot's arm along -x with a two- or three-jaw gripper at the origin, the thing most like a hand."""
    radius, width, jaw, length = rng.uniform(
        (0.025, 0.03, 0.005, 0.02), (0.05, 0.1, 0.014, 0.05)
    ).tolist()
    wrist, elbow = np.array([-0.03, 0, 0]), np.array([-rng.uniform(0.12, 0.35), 0, 0])
    parts = [
        solid(
            int(rng.choice([BOX, CYLINDER])),
            (-0.02, 0, 0),
            (0.035, width, rng.uniform(0.015, 0.035)),
        ),
        rod(wrist, elbow, radius, radius * 1.2, FURNITURE),
        ball(elbow, radius * 1.5, FURNITURE),
        rod(
            elbow,
            elbow + 0.4 * unit(rng.normal((-0.5, 0, 0))),
            radius * 1.2,
            radius * 1.4,
            FURNITURE,
        ),
    ]
    jaws = np.linspace(-width, width, rng.integers(2, 4)) * rng.uniform(0.2, 0.9)
    return np.vstack(parts + [solid(BOX, (0.01 + length, y, 0), (length, jaw, 0.01)) for y in jaws])


def plant(rng: np.random.Generator) -> np.ndarray:
    """Stems from one point: a pot plant, a tripod, pens in a jar."""
    radius, length = rng.uniform(0.004, 0.016), rng.uniform(0.1, 0.35)
    tips = [length * unit(rng.normal((0, 0, 1.5))) for _ in range(rng.integers(3, 9))]
    stems = [rod(np.zeros(3), tip, radius, radius, FURNITURE) for tip in tips]
    return np.vstack([solid(CYLINDER, (0, 0, -0.04), (0.05, 0.05, 0.05), taper=0.15), *stems])


def camera_on_a_stand(rng: np.random.Generator) -> np.ndarray:
    """A tripod with a pole, a ball head and a camera."""
    leg, spread, pole = rng.uniform((0.005, 0.05, 0.03), (0.014, 0.2, 0.4)).tolist()
    hub, top = np.zeros(3), np.array([0, 0, pole])
    foot = np.array([spread, 0, -spread * rng.uniform(0.5, 2)])
    one_leg = rod(hub, foot, leg, 0.7 * leg, FURNITURE)
    camera = solid(BOX, _ORIGIN, tuple(rng.uniform((0.012, 0.02, 0.012), (0.05, 0.07, 0.04))))
    parts = [
        *(moved(one_leg, turn(2, 2 * np.pi * n / 3)) for n in range(3)),
        rod(hub, top, 1.5 * leg, 1.3 * leg, FURNITURE),
        ball(top, 2.2 * leg, FURNITURE),
        moved(camera, turn(1, rng.normal(0.3, 0.4)), (0, 0, pole + 0.035)),
    ]
    return np.vstack(parts)


def cloth(rng: np.random.Generator) -> np.ndarray:
    """A crumpled cloth or bag, as long folds that lie half sunk in the plane z = 0."""
    spread, fan = rng.uniform((0.02, 0.2), (0.09, 1.5)).tolist()
    folds = []
    for _ in range(rng.integers(3, 10)):
        half_size = tuple(rng.uniform((0.04, 0.01, 0.008), (0.14, 0.05, 0.04)))
        axes = turn(2, rng.normal(0, fan)) @ turn(1, rng.normal(0, 0.15))
        centre = rng.normal(0, (spread, spread, 0.005))
        folds.append(moved(solid(ELLIPSOID, _ORIGIN, half_size, SLEEVE), axes, centre))
    return np.vstack(folds)
