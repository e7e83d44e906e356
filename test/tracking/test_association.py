"""The rules for tracks, with networks that are replaced by a script of what stands where."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pytest

from ipnet_ros.camera.crop import Crop
from ipnet_ros.estimators.detector import Detection
from ipnet_ros.estimators.observation import NO_HAND, Observation, Region
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.tracking.association import TrackSet
from ipnet_ros.tracking.options import TrackerOptions

FLAT = load_hand_model().rig.mean_joints - load_hand_model().rig.mean_joints.mean(axis=0)
ALONG_X = np.array([1.0, 0, 0])


@dataclass
class Thing:
    x: float
    side: str = "right"
    presence: float = 8.0
    evidence: float = 5.0
    error: float = 0.008

    @property
    def centre(self):
        return np.array([self.x, 0, 0.6])


class World:
    def __init__(self, *things, **options):
        self.things, self.now, self.searches = list(things), 0.0, 0
        self.tracks = TrackSet(self, self, TrackerOptions(**options))

    def detect(self, frame):
        self.searches += 1
        return [Detection(Region(thing.centre, ALONG_X, "right"), 1.0) for thing in self.things]

    def estimate(self, frame, regions):
        return [self._read(region) for region in regions]

    def _read(self, region):
        near = [thing for thing in self.things if math.dist(thing.centre, region.centre) < 0.07]
        thing = min(
            near,
            key=lambda t: math.dist(t.centre, region.centre),
            default=Thing(0, presence=NO_HAND),
        )
        joints, errors = FLAT * MIRROR[region.side] + thing.centre, np.full(21, thing.error)
        evidence = thing.evidence * (1 if thing.side == region.side else -1)
        return Observation(
            joints, errors, thing.presence, region.side, evidence, Crop(region.centre, region.up)
        )

    def run(self, frames=1):
        for _ in range(frames):
            self.now += 1 / 30
            reported = self.tracks.step(None, self.now)
        return reported


def test_a_side_is_voted_and_is_sure_only_after_a_few_frames():
    world = World(Thing(0, "left"))
    (track,) = world.run()
    assert track.observation.side == "left" and not track.side_is_sure
    assert world.run(3)[0].side_is_sure


def test_a_few_contrary_frames_do_not_turn_a_side_but_many_do():
    world = World(Thing(0, "left"))
    world.run(20)
    world.things[0].side = "right"
    assert world.run(5)[0].observation.side == "left"
    assert world.run(10)[0].observation.side == "right"


@pytest.mark.parametrize(("absent_frames", "keeps_id"), [(5, True), (7, False)])
def test_a_lost_hand_is_never_reported_and_waits_a_fifth_of_a_second(absent_frames, keeps_id):
    world = World(Thing(0))
    (before,) = world.run(5)
    world.things = []
    assert not any(world.run() for _ in range(absent_frames))
    world.things = [Thing(0.1)]
    assert (world.run(2)[0].id == before.id) == keeps_id


def test_a_third_hand_takes_no_slot_until_one_is_free():
    world = World(Thing(-0.3), Thing(0), Thing(0.3))
    first, second = world.run(10)
    del world.things[0]
    assert world.run(10)[0] is second
    assert [round(track.centre[0], 1) for track in world.run()] == [0, 0.3]
    assert first.id < second.id


def test_two_tracks_that_converge_leave_the_older():
    world = World(Thing(0), Thing(0.2))
    older, _ = world.run(5)
    for x in np.linspace(0.2, 0.05, 10):
        world.things[1].x = x
        world.run()
    del world.things[1]
    assert world.run() == [older]


def test_something_only_half_like_a_hand_is_never_reported():
    world = World(Thing(0, presence=0.3))
    assert not any(world.run() for _ in range(60))


@pytest.mark.parametrize(
    "options",
    [
        {"side": "left"},
        {"workspace": (0.2, -1, 0, 1, 1, 1)},
        {"excluded": (-0.4, -1, 0, -0.2, 1, 1, -0.1, -1, 0, 0.1, 1, 1)},
    ],
)
def test_an_unwanted_hand_cannot_take_the_only_slot(options):
    world = World(Thing(-0.3), Thing(0), max_hands=1, **options)
    assert not world.run(10)
    world.things.append(Thing(0.3, "left"))
    assert [round(track.centre[0], 1) for track in world.run(10)] == [0.3]


@pytest.mark.parametrize(("hands", "most_searches"), [(0, 30), (1, 9), (2, 1)])
def test_the_detector_runs_only_as_often_as_needed(hands, most_searches):
    world = World(*(Thing(0.3 * n) for n in range(hands)))
    world.run(60)
    assert 1 <= world.searches <= most_searches


def test_a_wrong_lock_gives_way_to_the_detectors_crop():
    class LockedOn(World):
        def _read(self, region):
            seen = super()._read(region)
            if self.now > 0.15 and (region.up[0] < 0 or self.now < 0.2):
                backwards = 2 * seen.region.centre - seen.joints
                return Observation(
                    backwards, np.full(21, 0.03), 8.0, seen.side, seen.side_evidence, seen.crop
                )
            return seen

    world = LockedOn(Thing(0), max_hands=1)
    (track,) = world.run(6)
    assert track.observation.region.up[0] < 0
    assert world.run(8) == [track] and track.observation.region.up[0] > 0


def test_a_weak_detection_that_is_no_hand_is_not_read_again_and_again():
    class Bottle(World):
        readings = 0

        def detect(self, frame):
            return [detection._replace(logit=-1.0) for detection in super().detect(frame)]

        def _read(self, region):
            self.readings += 1
            return super()._read(region)

    world = Bottle(Thing(0, presence=-5))
    assert not world.run(25) and world.readings == 1


def test_a_likely_detection_that_is_no_hand_is_read_twice_and_again_once_it_grows_stronger():
    class Ornament(World):
        readings, logit = 0, 1.0

        def detect(self, frame):
            return [detection._replace(logit=self.logit) for detection in super().detect(frame)]

        def _read(self, region):
            self.readings += 1
            return super()._read(region)

    world = Ornament(Thing(0, presence=-5))
    world.run(1)
    one_try = world.readings
    assert not world.run(15) and world.readings == 2 * one_try
    world.things[0].presence, world.logit = 8.0, 2.0
    assert world.run(2)


class Clasped(World):
    left_error = 0.005

    def _read(self, region):
        right = super()._read(Region(self.things[0].centre, ALONG_X, "right"))
        joints, errors = 2 * self.things[0].centre - right.joints, np.full(21, self.left_error)
        left = replace(right, joints=joints, errors=errors, side="left")
        return (
            replace(right, partner=left) if region.side == "right" else replace(left, partner=right)
        )


def test_a_partner_that_cannot_be_read_starts_no_track():
    world = Clasped(Thing(0))
    world.left_error = 0.03
    assert [track.observation.side for track in world.run(10)] == ["right"]


def test_a_partner_that_the_detector_misses_gets_its_own_id_though_the_hands_share_a_centre():
    world = Clasped(Thing(0))
    ids = {track.observation.side: track.id for track in world.run(5)}
    assert len(ids) == 2 and {track.observation.side: track.id for track in world.run(20)} == ids


def test_a_hand_behind_its_elbow_is_found_at_the_depth_of_the_detectors_peak():
    class Elbow(World):
        def detect(self, frame):
            return [
                Detection(Region(np.array([0, 0, 0.45]), ALONG_X, "right"), 1.0, surface_z=0.58)
            ]

    (track,) = Elbow(Thing(0)).run()
    assert track.centre[2] == pytest.approx(0.6) and track.observation.side == "right"
