"""Robots as users have them: a real arm, a tool, cables, and perhaps a thing in its grip.

Tools are real grippers, or made-up ones so that no list of shapes can be learnt by heart.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from ipnet_ros.geometry.rotations import random_rotation, turn
from ipnet_ros.simulation.scenes import objects
from ipnet_ros.simulation.scenes.meshes import first_link_mesh
from ipnet_ros.simulation.scenes.robot_hands import ROBOT_HANDS, robot_hand
from ipnet_ros.simulation.scenes.robot_models import load_robot_models
from ipnet_ros.simulation.scenes.solids import (
    BOX,
    CYLINDER,
    LABEL,
    ROBOT,
    ball,
    maps_of,
    moved,
    rod,
    solid,
)

# Only the evaluation suite shows these.
RESERVED_MODELS = ("xarm7", "kinova", "kinova_gripper", "talos_gripper")
_TWICE_AS_COMMON = ["ur5", "panda", "robotiq_2f85", "robotiq_2f85", "panda_hand"]
_X_TO_Z = turn(1, -math.pi / 2)


class Robot(NamedTuple):
    solids: np.ndarray
    decoys: np.ndarray  # (N, 3) the places on it that look most like a hand, the tool's first


class _Tool(NamedTuple):
    solids: np.ndarray  # from the origin along z
    length: float


def random_robot(
    rng: np.random.Generator, target: np.ndarray, table_height: float, reserved: bool
) -> Robot:
    """A robot whose tool ends at `target`, with its base at about the table's height."""
    name = _choose_model(rng, is_arm=True, reserved=reserved)
    tool = _random_tool(rng, reserved)
    size = rng.uniform(0.85, 1.15)
    flanges = load_robot_models()[name].tips
    tool_ends = size * flanges[:, :, 3] + tool.length * flanges[:, :, 2]
    height_errors = np.abs(table_height + tool_ends[:, 2] - target[2])
    pose = int(np.argmin(height_errors + rng.uniform(0, 0.1, len(flanges))))

    flange_axes = flanges[pose, :, :3] @ turn(2, rng.uniform(0, 2 * math.pi))
    flange = size * flanges[pose, :, 3]
    arm = moved(_posed_model(name, pose), size * np.eye(3))
    link_centres = maps_of(arm)[:, :, 3]
    parts = [arm, moved(tool.solids, flange_axes, flange)]
    if rng.random() < 0.5:
        parts.append(cable(rng, flange, link_centres[rng.integers(1, len(arm))]))
    tool_centre = flange + rng.uniform(0.5, 0.8) * tool.length * flange_axes[:, 2]
    decoys = np.array([tool_centre, tool_centre, tool_centre, flange, *link_centres[-4:-2]])

    # The person sits at -x, so the base is mostly across the table or to one side.
    base_bearing = rng.normal(0, 1.2)
    yaw = turn(2, base_bearing + math.pi - math.atan2(tool_ends[pose, 1], tool_ends[pose, 0]))
    base = target - yaw @ tool_ends[pose]
    solids = moved(np.vstack(parts), yaw, base)
    solids[:, LABEL] = ROBOT
    return Robot(solids, decoys @ yaw.T + base)


def cable(rng: np.random.Generator, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """A cable or hose that loops from one point to another."""
    radius = rng.uniform(0.003, 0.012)
    shares = np.linspace(0, 1, 7)[:, None]
    bulges = np.sin(np.pi * shares * (1, 2)) @ rng.normal(0, ((0.06,), (0.03,)), (2, 3))
    points = start + shares * (end - start) + bulges
    return np.vstack([rod(points[n], points[n + 1], radius, radius, ROBOT) for n in range(6)])


def _choose_model(rng: np.random.Generator, is_arm: bool, reserved: bool) -> str:
    models = load_robot_models()
    names = [
        name
        for name in [*models, *_TWICE_AS_COMMON]
        if models[name].is_arm == is_arm and (name in RESERVED_MODELS) == reserved
    ]
    return names[rng.integers(len(names))]


@cache
def _posed_model(name: str, pose: int) -> np.ndarray:
    """One solid for each link."""
    links = []
    base_from_links = load_robot_models()[name].poses[pose]
    for mesh, base_from_link in enumerate(base_from_links, first_link_mesh(name)):
        links.append(moved(objects.mesh_solid(mesh), base_from_link[:, :3], base_from_link[:, 3]))
    return np.vstack(links)


def _random_tool(rng: np.random.Generator, reserved: bool) -> _Tool:
    """A gripper, perhaps behind a force sensor, beside a camera, and with something in its jaws."""
    kind = rng.random()
    if reserved or kind < 0.68:
        gripper = _real_gripper(rng, reserved)
    elif kind < 0.9:
        gripper = _made_up_gripper(rng)
    else:
        hand = robot_hand(int(rng.integers(ROBOT_HANDS)), with_arm=False)
        gripper = _Tool(moved(hand, _X_TO_Z, (0, 0, 0.2)), 0.28)

    adapter = rng.uniform(0.01, 0.07) if rng.random() < 0.4 else 0.002
    radius = rng.uniform(0.025, 0.045)
    length = adapter + gripper.length
    parts = [
        solid(CYLINDER, (0, 0, adapter / 2), (radius, radius, adapter / 2)),
        moved(gripper.solids, np.eye(3), (0, 0, adapter)),
    ]
    if rng.random() < 0.25:  # A wrist camera.
        half_size = tuple(rng.uniform((0.012, 0.02, 0.012), (0.02, 0.05, 0.025)))
        parts.append(solid(BOX, (rng.uniform(0.05, 0.07), 0, rng.uniform(0.02, 0.07)), half_size))
    if rng.random() < 0.5:
        thing = (
            objects.random_scan(rng) if rng.random() < 0.5 else objects.random_object(rng, reserved)
        )
        across = turn(2, math.pi / 2 * rng.integers(4)) @ turn(0, math.pi / 2)
        axes = across if rng.random() < 0.7 else random_rotation(rng)
        parts.append(moved(thing, axes, rng.normal((0, 0, length), 0.012)))
    return _Tool(np.vstack(parts), length)


def _real_gripper(rng: np.random.Generator, reserved: bool) -> _Tool:
    name = _choose_model(rng, is_arm=False, reserved=reserved)
    tips = load_robot_models()[name].tips
    pose = int(rng.integers(len(tips)))
    stretch = np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.07, 3))
    stretch[0] *= rng.choice((-1, 1))
    return _Tool(moved(_posed_model(name, pose), np.diag(stretch)), stretch[2] * tips[pose, 2, 3])


def _made_up_gripper(rng: np.random.Generator) -> _Tool:
    """A housing with two to four jointed fingers about its axis."""
    wide, thick, long = rng.uniform((0.03, 0.015, 0.02), (0.065, 0.045, 0.05)).tolist()
    parts = [solid(int(rng.choice((BOX, CYLINDER))), (0, 0, long), (wide, thick, long))]
    radius, link = rng.uniform((0.005, 0.025), (0.013, 0.06)).tolist()
    base = np.array([rng.uniform(0.3, 0.9) * wide, 0, 2 * long - 0.01])
    splay, hook = rng.uniform((-0.1, -0.7), (0.9, 0.1)).tolist()
    knuckle = base + link * np.array([math.sin(splay), 0, math.cos(splay)])
    tip = knuckle + link * np.array([math.sin(hook), 0, math.cos(hook)])
    finger = np.vstack(
        [
            rod(base, knuckle, 1.2 * radius, radius, ROBOT),
            ball(knuckle, 1.2 * radius, ROBOT),
            rod(knuckle, tip, radius, 0.7 * radius, ROBOT),
        ]
    )
    count = int(rng.choice((2, 2, 2, 3, 3, 4)))
    parts += [moved(finger, turn(2, 2 * math.pi * n / count)) for n in range(count)]
    return _Tool(np.vstack(parts), tip[2])
