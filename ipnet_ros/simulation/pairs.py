"""Scenes of two hands that touch each other, or the same object."""

import math
from dataclasses import replace

import numpy as np

from ipnet_ros.errors import OptionError
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import SIDES, Side, opposite
from ipnet_ros.objects.models import load_object
from ipnet_ros.simulation.hands import two_hand_poses
from ipnet_ros.simulation.hands.contact import clearance
from ipnet_ros.simulation.hands.grips import gripping, grips_of
from ipnet_ros.simulation.hands.reach import AT_THE_ORIGIN, Person, any_turns, level_turns, place
from ipnet_ros.simulation.hands.touch import arm_spheres, as_obstacle, eased, put
from ipnet_ros.simulation.hands.two_hand_poses import Pair
from ipnet_ros.simulation.scenes import objects
from ipnet_ros.simulation.scenes.people import Arm, body, make_arm, tucked_arm
from ipnet_ros.simulation.scenes.random_scenes import (
    BODIES,
    height_under,
    random_build,
    room,
    table,
)
from ipnet_ros.simulation.scenes.scene import Scene
from ipnet_ros.simulation.scenes.solids import NO_SOLIDS, lowest_point, moved

_TURNED_AS_THEY_WERE = {
    "touching": two_hand_poses.touching,
    "crossing": two_hand_poses.crossing,
    "wrapping": two_hand_poses.wrapping,
}
_FACE_TO_FACE = {
    "palms": two_hand_poses.palms,
    "fingertips": two_hand_poses.fingertips,
    "interlaced": two_hand_poses.interlaced,
    "handshake": two_hand_poses.handshake,
}
EMPTY_HANDED = ("touching", "crossing", "wrapping", "palms", "fingertips", "interlaced")
# Both hands grip it; one grips and the other reaches or lets go; one grips and the other meets that hand.
WITH_AN_OBJECT = ("sharing", "passing", "holding")
KINDS = (*EMPTY_HANDED, *WITH_AN_OBJECT, "handshake")
_ONE_PERSON_ONLY = ("fingertips", "interlaced")
_DEEPEST_M = {"interlaced": 0.0095}
_USUAL_DEEPEST_M, _MOST_STRAIN, _CHEST_M = 0.006, 0.2, 0.12
_STILL = np.eye(3)[None]


def pair_scene(
    rng: np.random.Generator,
    clutter: bool,
    object_name: str | None = None,
    reserved: bool = False,
    kind: str | None = None,
    same_side_share: float = 0.0,
    near_share: float = 0.15,
) -> Scene:
    """The right hand comes first. In `same_side_share` of the scenes, two people's hands of one side meet instead.

    Without `object_name`, a kind that needs an object gets an unnamed one. In `near_share` of the scenes where the
    kind allows it, the hands are up to 8 cm apart.
    """
    kinds: tuple[str, ...] = KINDS if object_name is None else WITH_AN_OBJECT
    if kind is not None and kind not in kinds:
        raise OptionError(f"kind {kind!r} is not one of {', '.join(kinds)}")
    named = objects.scanned(load_object(object_name).name) if object_name else None
    same_side = kind == "handshake" or (
        kind not in _ONE_PERSON_ONLY and rng.random() < same_side_share
    )
    if kind is None:
        kinds = (
            (*_TURNED_AS_THEY_WERE, *["handshake"] * 3)
            if same_side
            else (*EMPTY_HANDED, *_TURNED_AS_THEY_WERE)
        )
        kind = str(rng.choice(WITH_AN_OBJECT if object_name or rng.random() < 0.2 else kinds))
    two_people = same_side or (kind not in _ONE_PERSON_ONLY and rng.random() < 0.12)
    at_table = clutter and not two_people and rng.random() < 0.6
    pair = None
    while pair is None:
        side = SIDES[rng.integers(2)]
        centre = rng.uniform((0.24, -0.12, -0.38), (0.42, 0.12, -0.15 if at_table else 0.1))
        people = (AT_THE_ORIGIN, _visitor(rng, centre) if two_people else AT_THE_ORIGIN)
        arms = _flat_arms(rng, (side, side if same_side else opposite(side)), people[1])
        thing = (
            NO_SOLIDS
            if kind not in WITH_AN_OBJECT
            else objects.random_scan(rng)
            if named is None
            else named
        )
        pair = try_meeting(
            rng,
            kind,
            arms,
            people,
            centre,
            thing,
            0.08 * rng.random() * (rng.random() < near_share),
        )
    held = objects.placed(object_name, pair[0].held_solids) if object_name else None
    solids, table_height = _surroundings(rng, pair, people, at_table, clutter, reserved)
    return Scene(pair if pair[0].hand.side == "right" else pair[::-1], solids, table_height, held)


def _visitor(rng: np.random.Generator, centre: np.ndarray) -> Person:
    facing = turn(2, math.pi + rng.normal(0, 0.5))
    return Person(
        facing, centre * (1, 1, 0) - facing @ rng.normal((0.48, 0, 0), (0.04, 0.08, 0.05))
    )


def _flat_arms(rng: np.random.Generator, sides: tuple[Side, Side], second: Person) -> Pair:
    build = random_build(rng)
    first = make_arm(sides[0], np.zeros(3), _STILL[0], (0, 0), *build)
    if second is AT_THE_ORIGIN:
        return first, make_arm(sides[1], np.zeros(3), _STILL[0], (0, 0), *build)
    other = make_arm(sides[1], np.zeros(3), _STILL[0], (0, 0), *random_build(rng))
    return first, replace(other, shoulder=second.shoulder(sides[1]))


def try_meeting(
    rng: np.random.Generator,
    kind: str,
    arms: Pair,
    people: tuple[Person, Person],
    centre: np.ndarray,
    thing: np.ndarray,
    apart: float,
) -> Pair | None:
    """None if this try strains a joint, or sinks one thing into another."""
    suppleness = rng.uniform(0.65, 1.0)

    def alone(number: int, arm: Arm, turns: np.ndarray) -> Arm:
        shoulder = people[number].shoulder(arm.hand.side)
        wrists = rng.normal(centre + 0.08 * unit(shoulder - centre), 0.03, (len(turns), 3))
        return place((arm,), people[number : number + 1], turns, wrists, suppleness).arms[0]

    first, second = arms
    if kind in _FACE_TO_FACE:
        pair, turns = _FACE_TO_FACE[kind](rng, first, second), any_turns(rng)
        centres = rng.normal(centre, 0.03, (len(turns), 3))
    else:
        if len(thing):
            grips = grips_of(thing)
            first = gripping(
                rng, first, thing, grips[rng.integers(len(grips), size=2)], standing=False
            )
        # People hold a thing the right way up, more or less; a box's depth image does not say which end that is.
        upright = len(thing) and objects.has_a_top(thing) and rng.random() < 0.9
        first = alone(0, first, level_turns(rng, tilt=0.45) if upright else any_turns(rng))
        if kind in ("sharing", "passing"):
            second = _second_grip(rng, first, second, people[1], rng.random() * (kind == "passing"))
        else:
            meeting = _TURNED_AS_THEY_WERE[
                str(rng.choice(("touching", "wrapping"))) if kind == "holding" else kind
            ]
            first, second = meeting(rng, first, alone(1, second, any_turns(rng)))
            second = put(
                second,
                second.hand.position + apart * unit(second.hand.joints[9] - first.hand.joints[9]),
            )
        pair, turns = (first, second), _STILL.repeat(8, axis=0)
        centres = rng.normal(
            (first.hand.position + second.hand.position) / 2, 0.03, (len(turns), 3)
        )
    strain, (first, second) = place(pair, people, turns, centres, suppleness)
    return (first, second) if strain < _MOST_STRAIN and _has_room(first, second, kind) else None


def _second_grip(
    rng: np.random.Generator, first: Arm, second: Arm, person: Person, released: float
) -> Arm:
    """On what the first hand holds, from the second's own side, and beside the first hand or opposite it."""
    thing, taken = first.held_solids, arm_spheres(first)[:, :3]
    grips, obstacle = grips_of(thing), as_obstacle(first)[:-1]
    elbow = (
        1.5 * person.shoulder(second.hand.side)
        - 0.5 * person.position
        + person.rotation @ (0.05, 0, -0.25)
    )
    pointing = 0.7 * (grips[:, 3:6] + grips[:, 6:9])
    room_for_it = np.linalg.norm(
        (grips[:, :3] - 0.04 * grips[:, 6:9])[:, None] - taken[::3], axis=2
    ).min(axis=1)
    odds = 2 * pointing @ unit(thing[0, 3:12:4] - elbow) - 25 * np.abs(
        room_for_it - rng.uniform(0.05, 0.1)
    )
    for grip in np.argsort(odds + rng.normal(0, 0.2, len(odds)))[:-4:-1]:
        tried = replace(
            gripping(rng, second, thing, grips[grip, None], False, released), held=NO_SOLIDS
        )
        strain, (tried,) = place((tried,), (person,), _STILL, tried.hand.position[None], 1.0)
        if strain < _MOST_STRAIN and clearance(arm_spheres(tried), obstacle) > -0.012:
            return eased(rng, tried, as_obstacle(first))
    return tried


def _has_room(first: Arm, second: Arm, kind: str) -> bool:
    own, other, held = arm_spheres(first), arm_spheres(second), first.held_solids
    return (
        clearance(other, as_obstacle(first)) > -_DEEPEST_M.get(kind, _USUAL_DEEPEST_M)
        and clearance(own, held) > -0.01
        and min(
            own[:-3, 0].min(), other[:-3, 0].min(), lowest_point(moved(held, turn(1, -math.pi / 2)))
        )
        > _CHEST_M
    )


def _surroundings(
    rng: np.random.Generator,
    pair: Pair,
    people: tuple[Person, Person],
    at_table: bool,
    clutter: bool,
    reserved: bool,
) -> tuple[np.ndarray, float | None]:
    parts, table_height = [body(int(rng.integers(BODIES)))], None
    if people[1] is not AT_THE_ORIGIN:
        idle = [tucked_arm(opposite(arm.hand.side)) for arm in pair]
        parts += [idle[0], moved(np.vstack([body(int(rng.integers(BODIES))), idle[1]]), *people[1])]
    if at_table:
        table_height = height_under(rng, list(pair))
        parts.append(table(rng, table_height, list(pair), reserved, varied=True))
    if clutter:
        parts.append(room(rng, list(pair)))
    return np.vstack(parts), table_height
