"""Random scenes of two hands that touch each other, or the same object.

Poses are drawn at random until one is within the arms' reach and free of collisions. The first
person stands at the world's origin and faces +x, z is up, and lengths are in metres.
"""

import math
from dataclasses import replace

import numpy as np

from ipnet_ros.errors import OptionError
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import MIDDLE_KNUCKLE, SIDES, Side, opposite
from ipnet_ros.objects.models import load_object
from ipnet_ros.simulation.hands import two_hand_poses
from ipnet_ros.simulation.hands.contact import CENTRE, clearance
from ipnet_ros.simulation.hands.grips import (
    GRIP_APPROACH,
    GRIP_CENTRE,
    GRIP_CLOSING,
    gripping,
    grips_of,
)
from ipnet_ros.simulation.hands.reach import AT_THE_ORIGIN, Person, any_turns, level_turns, place
from ipnet_ros.simulation.hands.touch import SOLID_CENTRE, arm_spheres, as_obstacle, eased, put
from ipnet_ros.simulation.hands.two_hand_poses import Pair
from ipnet_ros.simulation.scenes import objects
from ipnet_ros.simulation.scenes.arms import random_build
from ipnet_ros.simulation.scenes.furniture import height_under, room, table
from ipnet_ros.simulation.scenes.people import Arm, body, make_arm, tucked_arm
from ipnet_ros.simulation.scenes.random_scenes import BODIES
from ipnet_ros.simulation.scenes.scene import Scene
from ipnet_ros.simulation.scenes.solids import NO_SOLIDS, lowest_point, moved

# In these poses each arm is placed by itself first, and its hand keeps that rotation.
_FREELY_TURNED = {
    "touching": two_hand_poses.touching,
    "crossing": two_hand_poses.crossing,
    "wrapping": two_hand_poses.wrapping,
}
# These fix the rotation between the hands, so the two are placed as one.
_FACE_TO_FACE = {
    "palms": two_hand_poses.palms,
    "fingertips": two_hand_poses.fingertips,
    "interlaced": two_hand_poses.interlaced,
    "handshake": two_hand_poses.handshake,
}
EMPTY_HANDED = ("touching", "crossing", "wrapping", "palms", "fingertips", "interlaced")
WITH_AN_OBJECT = (
    "sharing",  # Both hands grip it.
    "passing",  # One grips it, and the other reaches for it or lets go.
    "holding",  # One grips it, and the other touches that hand.
)
KINDS = (*EMPTY_HANDED, *WITH_AN_OBJECT, "handshake")
_ONE_PERSON_ONLY = ("fingertips", "interlaced")
# What a random kind is drawn from. Those that are listed more than once come more often.
_OPPOSITE_SIDE_KINDS = (*EMPTY_HANDED, *_FREELY_TURNED)
_SAME_SIDE_KINDS = (*_FREELY_TURNED, "handshake", "handshake", "handshake")

_OBJECT_SHARE = 0.2
_TWO_PEOPLE_SHARE = 0.12
_TABLE_SHARE = 0.6
_UPRIGHT_SHARE = 0.9
_WIDEST_GAP_M = 0.08
_WRIST_SPREAD_M = 0.03

# A pose is refused beyond these limits.
_MOST_STRAIN = 0.2  # radians
_DEEPEST_IN_HAND_M = 0.006
_DEEPEST_WHEN_INTERLACED_M = 0.0095
_DEEPEST_IN_OBJECT_M = 0.01
_DEEPEST_BEFORE_EASING_M = 0.012
_CHEST_M = 0.12  # in front of the shoulders

_GRIPS_TRIED = 3
_NO_TURN = np.eye(3)[None]


def pair_scene(
    rng: np.random.Generator,
    clutter: bool,
    object_name: str | None = None,
    reserved: bool = False,
    kind: str | None = None,
    same_side_share: float = 0.0,
    near_share: float = 0.15,
) -> Scene:
    """Returns a random scene of a right and a left hand, in that order, in one of KINDS.

    `clutter` adds a room and often a table, with `reserved` things that training never sees.
    Without `object_name`, a kind that needs an object gets an unnamed one. In `same_side_share` of
    the scenes, the hands are of one side and of two people. In `near_share` of those whose kind
    allows it, they are up to 8 cm apart.
    """
    allowed_kinds = KINDS if object_name is None else WITH_AN_OBJECT
    if kind is not None and kind not in allowed_kinds:
        raise OptionError(f"kind {kind!r} is not one of {', '.join(allowed_kinds)}")
    named_object = objects.scanned(load_object(object_name).name) if object_name else None
    same_side = kind == "handshake" or (
        kind not in _ONE_PERSON_ONLY and rng.random() < same_side_share
    )
    if kind is None:
        kind = _random_kind(rng, same_side, needs_object=bool(object_name))
    two_people = same_side or (kind not in _ONE_PERSON_ONLY and rng.random() < _TWO_PEOPLE_SHARE)
    at_table = clutter and not two_people and rng.random() < _TABLE_SHARE

    pair = None
    while pair is None:
        first_side = SIDES[rng.integers(2)]
        second_side = first_side if same_side else opposite(first_side)
        highest_m = -0.15 if at_table else 0.1
        centre = rng.uniform((0.24, -0.12, -0.38), (0.42, 0.12, highest_m))
        second_person = _person_opposite(rng, centre) if two_people else AT_THE_ORIGIN
        people = (AT_THE_ORIGIN, second_person)
        arms = _unposed_arms(rng, first_side, second_side, second_person)
        thing = NO_SOLIDS
        if kind in WITH_AN_OBJECT:
            thing = objects.random_scan(rng) if named_object is None else named_object
        gap_m = _WIDEST_GAP_M * rng.random()
        if rng.random() >= near_share:
            gap_m = 0.0
        pair = try_two_hand_pose(rng, kind, arms, people, centre, thing, gap_m)

    held = objects.placed(object_name, pair[0].held_solids) if object_name else None
    solids, table_height = _surroundings(rng, pair, second_person, at_table, clutter, reserved)
    right_first = pair if pair[0].hand.side == "right" else pair[::-1]
    return Scene(right_first, solids, table_height, held)


def _random_kind(rng: np.random.Generator, same_side: bool, needs_object: bool) -> str:
    if needs_object or rng.random() < _OBJECT_SHARE:
        return str(rng.choice(WITH_AN_OBJECT))
    return str(rng.choice(_SAME_SIDE_KINDS if same_side else _OPPOSITE_SIDE_KINDS))


def _person_opposite(rng: np.random.Generator, centre: np.ndarray) -> Person:
    """Returns a second person, who faces the first across the hands at `centre`."""
    rotation = turn(2, math.pi + rng.normal(0, 0.5))
    to_hands = rotation @ rng.normal((0.48, 0, 0), (0.04, 0.08, 0.05))
    at_shoulder_height = centre * (1, 1, 0)
    return Person(rotation, at_shoulder_height - to_hands)


def _unposed_arms(
    rng: np.random.Generator, first_side: Side, second_side: Side, second_person: Person
) -> Pair:
    """Returns two flat hands at the origin. One person's arms are of the same build."""
    build = random_build(rng)
    first = make_arm(first_side, np.zeros(3), np.eye(3), (0, 0), *build)
    if second_person is AT_THE_ORIGIN:
        return first, make_arm(second_side, np.zeros(3), np.eye(3), (0, 0), *build)
    second = make_arm(second_side, np.zeros(3), np.eye(3), (0, 0), *random_build(rng))
    return first, replace(second, shoulder=second_person.shoulder(second_side))


def try_two_hand_pose(
    rng: np.random.Generator,
    kind: str,
    arms: Pair,
    people: tuple[Person, Person],
    centre: np.ndarray,
    thing: np.ndarray,
    gap_m: float,
) -> Pair | None:
    """Makes one try at posing the arms in this `kind`, with their wrists about `centre` (3,).

    The first hand holds `thing`, unless that is NO_SOLIDS. Where the kind allows it, the hands are
    `gap_m` apart. Returns None if the try strains a joint, or sinks one thing into another.
    """
    suppleness = rng.uniform(0.65, 1.0)
    first, second = arms
    first_person, second_person = people

    def placed_alone(arm: Arm, person: Person, turns: np.ndarray) -> Arm:
        towards_shoulder = unit(person.shoulder(arm.hand.side) - centre)
        wrists = rng.normal(centre + 0.08 * towards_shoulder, _WRIST_SPREAD_M, (len(turns), 3))
        return place((arm,), (person,), turns, wrists, suppleness).arms[0]

    if kind in _FACE_TO_FACE:
        first, second = _FACE_TO_FACE[kind](rng, first, second)
        turns = any_turns(rng)
        middle = centre
    else:
        is_upright = False
        if len(thing):
            grips = grips_of(thing)
            two_grips = grips[rng.integers(len(grips), size=2)]
            first = gripping(rng, first, thing, two_grips, standing=False)
            # People hold a thing about the right way up. Depth does not show a box's top, though.
            is_upright = objects.has_a_top(thing) and rng.random() < _UPRIGHT_SHARE
        turns = level_turns(rng, tilt=0.45) if is_upright else any_turns(rng)
        first = placed_alone(first, first_person, turns)

        if kind in ("sharing", "passing"):
            released = rng.random() * (kind == "passing")
            second = _second_grip(rng, first, second, second_person, released)
        else:
            contact = str(rng.choice(("touching", "wrapping"))) if kind == "holding" else kind
            second = placed_alone(second, second_person, any_turns(rng))
            first, second = _FREELY_TURNED[contact](rng, first, second)
            apart = unit(second.hand.joints[MIDDLE_KNUCKLE] - first.hand.joints[MIDDLE_KNUCKLE])
            second = put(second, second.hand.position + gap_m * apart)
        # The hands are turned well already, so only a few small shifts of the two are tried.
        turns = _NO_TURN.repeat(8, axis=0)
        middle = (first.hand.position + second.hand.position) / 2

    centres = rng.normal(middle, _WRIST_SPREAD_M, (len(turns), 3))
    strain, (first, second) = place((first, second), people, turns, centres, suppleness)
    if strain < _MOST_STRAIN and _is_collision_free(first, second, kind):
        return first, second
    return None


def _second_grip(
    rng: np.random.Generator, first: Arm, second: Arm, person: Person, released: float
) -> Arm:
    """Returns the second arm with its hand on the thing that the first holds.

    If none of the best few grips works, it returns the last, for the caller's checks to refuse.
    """
    thing = first.held_solids
    grips = grips_of(thing)
    first_arm_alone = as_obstacle(first)[:-1]  # The last solid is the thing.
    scores = _grip_scores(rng, grips, first, person, second.hand.side)
    for index in np.argsort(scores)[::-1][:_GRIPS_TRIED]:
        tried = gripping(rng, second, thing, grips[index, None], standing=False, released=released)
        tried = replace(tried, held=NO_SOLIDS)  # Only the first arm carries the thing.
        strain, (tried,) = place((tried,), (person,), _NO_TURN, tried.hand.position[None], 1.0)
        if strain >= _MOST_STRAIN:
            continue
        if clearance(arm_spheres(tried), first_arm_alone) > -_DEEPEST_BEFORE_EASING_M:
            return eased(rng, tried, as_obstacle(first))
    return tried


def _grip_scores(
    rng: np.random.Generator, grips: np.ndarray, first: Arm, person: Person, side: Side
) -> np.ndarray:
    """Scores each grip (N,) for a second hand: it should come from its elbow, near the first."""
    # A relaxed elbow hangs below the shoulder, a little outside it and in front of it.
    outside_shoulder = 1.5 * person.shoulder(side) - 0.5 * person.position
    elbow = outside_shoulder + person.rotation @ (0.05, 0, -0.25)
    forearm_direction = unit(first.held_solids[0, SOLID_CENTRE] - elbow)
    hand_directions = 0.7 * (grips[:, GRIP_CLOSING] + grips[:, GRIP_APPROACH])
    alignment = hand_directions @ forearm_direction

    palms = grips[:, GRIP_CENTRE] - 0.04 * grips[:, GRIP_APPROACH]
    on_first = arm_spheres(first)[::3, CENTRE]
    spacing_m = np.linalg.norm(palms[:, None] - on_first, axis=2).min(axis=1)
    spacing_error_m = np.abs(spacing_m - rng.uniform(0.05, 0.1))
    return 2 * alignment - 25 * spacing_error_m + rng.normal(0, 0.2, len(grips))


def _is_collision_free(first: Arm, second: Arm, kind: str) -> bool:
    """Whether the hands stay out of each other, of the held thing, and of the chest."""
    first_spheres = arm_spheres(first)
    second_spheres = arm_spheres(second)
    held = first.held_solids
    deepest_m = _DEEPEST_WHEN_INTERLACED_M if kind == "interlaced" else _DEEPEST_IN_HAND_M
    if clearance(second_spheres, as_obstacle(first)) <= -deepest_m:
        return False
    if clearance(first_spheres, held) <= -_DEEPEST_IN_OBJECT_M:
        return False
    # The last three spheres are near the elbow, which may be beside the chest.
    arms_least_x = min(first_spheres[:-3, 0].min(), second_spheres[:-3, 0].min())
    held_least_x = lowest_point(moved(held, turn(1, -math.pi / 2)))  # This turns x into z.
    return min(arms_least_x, held_least_x) > _CHEST_M


def _surroundings(
    rng: np.random.Generator,
    pair: Pair,
    second_person: Person,
    at_table: bool,
    clutter: bool,
    reserved: bool,
) -> tuple[np.ndarray, float | None]:
    """Returns the solids of the bodies, table and room, and the table's height if there is one."""
    parts = [body(int(rng.integers(BODIES)))]
    if second_person is not AT_THE_ORIGIN:
        first_idle_arm, second_idle_arm = (tucked_arm(opposite(arm.hand.side)) for arm in pair)
        second_body = np.vstack([body(int(rng.integers(BODIES))), second_idle_arm])
        parts.append(first_idle_arm)
        parts.append(moved(second_body, second_person.rotation, second_person.position))
    table_height = None
    if at_table:
        table_height = height_under(rng, list(pair))
        parts.append(table(rng, table_height, pair, reserved, varied=True, workshop=not reserved))
    if clutter:
        parts.append(room(rng, list(pair)))
    return np.vstack(parts), table_height
