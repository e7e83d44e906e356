"""A hand picks up a block from a table and puts it down elsewhere, as in a demonstration.

It is planned for a right arm in the person's frame, in metres and seconds, and mirrored for a left.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from ipnet_ros.geometry.rotations import frame_along, turn
from ipnet_ros.geometry.transforms import inverted, rigid_transform, transform_points
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.measures import grasp_pose
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.hand.state import MIRROR, HandState
from ipnet_ros.simulation.hands.contact import PER_FINGER, RADIUS, clearance, spheres_of
from ipnet_ros.simulation.hands.poses import (
    ACROSS,
    KNUCKLES,
    MIDDLES,
    THUMB,
    finger_pose,
    pinched,
)
from ipnet_ros.simulation.scenes import objects
from ipnet_ros.simulation.scenes.furniture import FLOOR_HEIGHT
from ipnet_ros.simulation.scenes.people import RIGHT_SHOULDER, Arm, Clothes, forearm_frame
from ipnet_ros.simulation.scenes.scene import UP, Viewpoint
from ipnet_ros.simulation.scenes.solids import (
    BOX,
    HELD,
    NO_SOLIDS,
    ORIGIN,
    moved,
    solid,
)

ROUND_S = 5.0  # Every second round carries the block back.
TABLE_HEIGHT = -0.33
# A robot that takes the person's place stands on the table's plane, and faces as they do.
WORLD_FROM_BASE = rigid_transform(np.eye(3), np.array([-0.1, 0.0, TABLE_HEIGHT]))

_PLACES = ((0.34, -0.32), (0.48, -0.08))  # the least and greatest x and y of the block
_SHORTEST_CARRY_M = 0.15
_HOME = np.array([0.3, -0.22, TABLE_HEIGHT + 0.13])  # of the point between thumb and finger
_ELBOW_SWIVEL = 0.6
_THUMB_PAD, _INDEX_PAD = PER_FINGER - 1, 2 * PER_FINGER - 1
_OPPOSED_THUMB = np.radians((10, 35, 2, 8, -4, 12))
_DEEPEST_OVERLAP_M = 0.004
_ATTEMPTS = 30
_NO_TURN = np.eye(3)


class Timing(NamedTuple):
    """The seconds into a round at which each part of it begins or ends."""

    start: float  # The hand leaves its rest.
    grasp: float  # The fingers touch the block.
    lift: float
    put_down: float
    release: float  # The fingers leave the block.
    end: float  # The hand is at rest again.


class _Grip(NamedTuple):
    opened: np.ndarray  # joint angles
    closed: np.ndarray
    block_from_wrist: np.ndarray  # 4 x 4; the fingers close along the block's y, and its z is up
    size: np.ndarray  # (3,) the block's sides


class PickAndPlace:
    """One person's way of moving one block. `rng` chooses the block, grip, places and pace."""

    def __init__(self, rng: np.random.Generator, shape: np.ndarray, clothes: Clothes) -> None:
        self._shape = shape
        self._clothes = clothes
        self._grip = _random_grip(rng, shape)
        self.block_size = self._grip.size
        self.timing = _random_timing(rng)
        self._lift_m = rng.uniform(0.06, 0.12)
        height = TABLE_HEIGHT + self.block_size[2] / 2
        self._places = [
            self._block_pose(np.array([x, y, height]), rng.normal(0, 0.15))
            for x, y in _random_places(rng)
        ]
        self._home = self._block_pose(_HOME, 0.0)

    def is_holding(self, seconds: float) -> bool:
        return self.timing.grasp <= seconds % ROUND_S < self.timing.release

    def block_pose(self, side: Side, seconds: float) -> np.ndarray:
        """world_from_block (4, 4), at the block's centre."""
        source, goal = self._places_of_round(seconds)
        share = _share(seconds % ROUND_S, self.timing.lift, self.timing.put_down)
        return _mirrored(side, _along_an_arc(source, goal, share, self._lift_m))

    def block(self, side: Side, seconds: float) -> np.ndarray:
        """The block as a solid."""
        pose = self.block_pose(side, seconds)
        return moved(solid(BOX, ORIGIN, self.block_size / 2, HELD), pose[:3, :3], pose[:3, 3])

    def arm(self, side: Side, seconds: float) -> Arm:
        world_from_wrist = self._grip_pose(seconds) @ self._grip.block_from_wrist
        rotation, position = world_from_wrist[:3, :3], world_from_wrist[:3, 3]
        # The forearm rolls with the hand.
        forearm = frame_along(forearm_frame(position, _ELBOW_SWIVEL)[:, 0], rotation[:, 2])
        pose = _mirrored(side, world_from_wrist)
        angles = self._angles(seconds % ROUND_S)
        hand = HandState(side, pose[:3, :3], pose[:3, 3], angles, self._shape)
        return Arm(hand, rotation.T @ forearm, self._clothes, NO_SOLIDS)

    def _grip_pose(self, seconds: float) -> np.ndarray:
        """Where the block would be if the hand held it."""
        within, timing = seconds % ROUND_S, self.timing
        source, goal = self._places_of_round(seconds)
        if within < timing.grasp:
            share = _share(within, timing.start, timing.grasp)
            return _along_an_arc(self._home, source, share, 0.06)
        if within < timing.release:
            return self.block_pose("right", seconds)
        return _along_an_arc(goal, self._home, _share(within, timing.release, timing.end), 0.06)

    def _angles(self, within: float) -> np.ndarray:
        """The fingers open on the way, and are still moving when they meet the block."""
        timing = self.timing
        times = (
            *(timing.start, timing.start + 0.4, timing.grasp - 0.3, timing.grasp),
            *(timing.release, timing.release + 0.25, timing.end - 0.3, timing.end),
        )
        openness = np.interp(within, times, (0.6, 1, 1, 0, 0, 1, 1, 0.6))
        return self._grip.closed + openness * (self._grip.opened - self._grip.closed)

    def _places_of_round(self, seconds: float) -> list[np.ndarray]:
        return self._places[::-1] if seconds // ROUND_S % 2 else self._places

    def _block_pose(self, centre: np.ndarray, yaw: float) -> np.ndarray:
        """An upright block that is turned, but for `yaw`, so that the wrist can stay straight."""
        pointing_x, pointing_y, _ = self._grip.block_from_wrist[:3, 0]
        reach_x, reach_y, _ = centre - RIGHT_SHOULDER
        # The elbow is out to the side, so the forearm points inwards of the shoulder's line.
        heading = 0.7 * math.atan2(reach_y, reach_x) + 0.3
        return rigid_transform(turn(2, heading + yaw - math.atan2(pointing_y, pointing_x)), centre)


def random_viewpoint(rng: np.random.Generator, sides: tuple[Side, ...]) -> Viewpoint:
    """A camera that looks down at the work, from across the table or from the thumb's side.

    From the little finger's side, the hand would hide the block that a policy has to see.
    """
    work = np.array([0.36, -0.2, TABLE_HEIGHT + 0.08])
    target = np.mean([MIRROR[side] * work for side in sides], axis=0)
    thumb_side = np.mean([MIRROR[side][1] for side in sides])
    azimuth = math.radians(30 * thumb_side + rng.uniform(-45, 45))
    elevation = math.radians(rng.uniform(30, 55))
    distance = rng.uniform(0.65, 0.8) + 0.25 * (len(sides) - 1)
    outwards = (turn(2, azimuth) @ turn(1, -elevation))[:, 0]
    return Viewpoint.looking_at(target, target + distance * outwards)


def work_table(rng: np.random.Generator, clutter: bool) -> np.ndarray:
    """The solids of the table and the floor and, with `clutter`, of things beside the work."""
    top = solid(BOX, (0.6, 0, TABLE_HEIGHT - 0.018), (0.42, 0.9, 0.018))
    floor = solid(BOX, (0, 0, FLOOR_HEIGHT - 0.05), (4, 4, 0.05))
    things = []
    for _ in range(rng.integers(2, 7) if clutter else 0):
        x, aside, yaw = rng.uniform((0.25, 0.5, 0), (0.5, 0.7, 2 * math.pi))
        thing = objects.random_object(rng, reserved=True)
        things.append(objects.standing(thing, x, aside * rng.choice((-1, 1)), TABLE_HEIGHT, yaw))
    return np.vstack([top, floor, *things])


def _random_timing(rng: np.random.Generator) -> Timing:
    # Resting, reaching, tightening the grip, carrying, loosening it, and going back.
    durations = rng.uniform((0.55, 0.9, 0.1, 1.1, 0.1, 0.8), (0.65, 1.15, 0.2, 1.35, 0.2, 0.9))
    return Timing(*np.cumsum(durations).tolist())


def _random_places(rng: np.random.Generator) -> np.ndarray:
    while True:
        places = rng.uniform(*_PLACES, (2, 2))
        if math.dist(*places) >= _SHORTEST_CARRY_M:
            return places


def _random_grip(rng: np.random.Generator, shape: np.ndarray) -> _Grip:
    """The first of several grips that keeps the fingers out of the block, or else the best."""
    tried = []
    for _ in range(_ATTEMPTS):
        grip = _try_grip(rng, shape)
        block = solid(BOX, ORIGIN, grip.size / 2)
        joints, _ = load_hand_model().pose(grip.closed, shape)
        overlap = -clearance(spheres_of(transform_points(grip.block_from_wrist, joints)), block)
        if overlap < _DEEPEST_OVERLAP_M:
            return grip
        tried.append((overlap, grip))
    return min(tried, key=lambda pair: pair[0])[1]


def _try_grip(rng: np.random.Generator, shape: np.ndarray) -> _Grip:
    """The thumb and the index finger take the block from above, and the others follow loosely."""
    rest = load_hand_model().rest_joints(shape)
    width = rng.uniform(0.03, 0.055)
    angles = finger_pose(rng, np.full(4, rng.uniform(25, 45)), np.full(4, rng.uniform(15, 35)), 0.3)
    angles[THUMB] = _OPPOSED_THUMB
    closed = pinched(rest, angles, 1, width + 0.01)
    opened = pinched(rest, closed, 1, width + rng.uniform(0.045, 0.06))
    lag = rng.normal(0, 0.08) * (ACROSS + 1)
    for pose in (closed, opened):
        pose[KNUCKLES] = pose[KNUCKLES[0]] + lag
        pose[MIDDLES] = pose[MIDDLES[0]] + lag
        np.clip(pose, LOWER, UPPER, out=pose)

    hand = HandState("right", _NO_TURN, np.zeros(3), closed, shape)
    thumb, index = spheres_of(hand.joints)[[_THUMB_PAD, _INDEX_PAD]]
    across = index[:3] - thumb[:3]
    width = np.linalg.norm(across) - thumb[RADIUS] - index[RADIUS] + 0.002
    y = unit(across)
    x = unit(np.cross(y, -grasp_pose(hand)[:3, 0]))
    axes = np.column_stack([x, y, np.cross(x, y)]) @ turn(1, rng.normal(0, 0.2))
    between_pads = rigid_transform(axes, (thumb[:3] + index[:3]) / 2)

    # The block is tall enough for every finger to stay off the table.
    pads_from_wrist = inverted(between_pads)
    skins = (replace(hand, angles=pose).vertices for pose in (closed, opened))
    lowest = min(transform_points(pads_from_wrist, skin)[:, 2].min() for skin in skins)
    below = max(0.004 - lowest, rng.uniform(0.02, 0.04))
    above = rng.uniform(0.01, 0.02)
    block_from_pads = rigid_transform(_NO_TURN, (below - above) / 2 * UP)
    size = np.array([rng.uniform(0.035, 0.06), width, below + above])
    return _Grip(opened, closed, block_from_pads @ pads_from_wrist, size)


def _share(seconds: float, start: float, end: float) -> float:
    """How far a motion of minimum jerk has come, from 0 to 1."""
    time = min(max((seconds - start) / (end - start), 0.0), 1.0)
    return time**3 * (10 - 15 * time + 6 * time**2)


def _along_an_arc(start: np.ndarray, end: np.ndarray, share: float, height: float) -> np.ndarray:
    """A pose on a path that leaves `start` upwards and comes down on `end`."""
    sideways = share**2 * (3 - 2 * share)
    position = start[:3, 3] + sideways * (end[:3, 3] - start[:3, 3])
    rise = 4 * height * share * (1 - share)
    turning = Slerp((0, 1), Rotation.from_matrix([start[:3, :3], end[:3, :3]]))
    return rigid_transform(turning(min(sideways, 1.0)).as_matrix(), position + rise * UP)


def _mirrored(side: Side, pose: np.ndarray) -> np.ndarray:
    mirror = np.append(MIRROR[side], 1.0)
    return mirror[:, None] * pose * mirror
