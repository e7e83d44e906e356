"""The rules for tracks, in a scripted world."""

from dataclasses import replace

import numpy as np
import pytest
from support.scripted_world import FLAT, Thing, World, ids, places

from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.transforms import rigid_transform


def test_a_side_is_voted_and_is_sure_only_after_a_few_frames():
    world = World(Thing(0, "left"))
    (hand,) = world.run()
    assert hand.side == "left" and not hand.side_is_sure
    assert world.run(3)[0].side_is_sure


def test_a_weak_hint_of_a_side_never_becomes_sure_however_long_it_lasts():
    (hand,) = World(Thing(0, "left", side_log_odds=2.0)).run(100)
    assert hand.side == "left" and not hand.side_is_sure


def test_a_hand_that_is_partly_out_of_view_does_not_become_sure_of_its_side():
    world = World(Thing(1.17))
    assert not world.run(30)[0].side_is_sure
    for x in np.linspace(1.17, 1.05, 12):
        world.things[0].x = x
        (hand,) = world.run()
    assert hand.side_is_sure


def test_a_few_contrary_frames_do_not_turn_a_side_but_many_do():
    world = World(Thing(0, "left"))
    world.run(20)
    world.things[0].side = "right"
    assert [hand.side for hand in world.run(3)] == ["left"]
    assert [hand.side for hand in world.run(10)] == ["right"]


@pytest.mark.parametrize(("absent_frames", "keeps_id"), [(5, True), (7, False)])
def test_a_lost_hand_is_never_reported_and_waits_a_fifth_of_a_second(absent_frames, keeps_id):
    world = World(Thing(0))
    before = world.run(5)
    world.things = []
    assert not any(world.run() for _ in range(absent_frames))
    world.things = [Thing(0.02)]
    (after,) = world.run(2)
    assert (ids([after]) == ids(before)) == keeps_id


@pytest.mark.parametrize(
    "newcomer",
    [
        Thing(0.06),
        Thing(0, offsets=FLAT @ turn(2, 1.5)),
        Thing(0, offsets=1.25 * FLAT),
        Thing(0, "left"),
    ],
    ids=["beside", "turned", "larger", "other side"],
)
def test_an_id_does_not_pass_to_another_hand_after_a_gap(newcomer):
    world = World(Thing(0))
    (before,) = world.run(10)
    world.things = []
    world.run(3)
    world.things = [newcomer]
    later = [hand for _ in range(10) for hand in world.run()]
    assert later and before.track_id not in ids(later)


def test_an_id_does_not_pass_to_a_different_hand_that_takes_its_place_at_once():
    world = World(Thing(0))
    (before,) = world.run(10)
    world.things = [Thing(0.06, offsets=1.15 * FLAT @ turn(2, 1.0))]
    later = [hand for _ in range(10) for hand in world.run()]
    assert later and before.track_id not in ids(later)


@pytest.mark.parametrize(("comes_back_at", "keeps_id"), [(0.42, True), (0.2, False)])
def test_a_moving_hand_rejoins_where_its_velocity_leads(comes_back_at, keeps_id):
    world = World(Thing(0))
    for frame in range(11):
        world.things[0].x = 0.03 * frame
        before = world.run()
    world.things = []
    world.run(3)
    world.things = [Thing(comes_back_at)]
    after = world.run()
    assert len(after) == 1 and (ids(after) == ids(before)) == keeps_id


def test_a_third_hand_takes_no_slot_until_one_is_free():
    world = World(Thing(-0.3), Thing(0), Thing(0.3))
    assert places(world.run(10)) == [-0.3, 0]
    del world.things[0]
    assert places(world.run(10)) == [0, 0.3]


def test_two_tracks_that_converge_leave_one():
    world = World(Thing(0), Thing(0.2))
    older, _ = world.run(5)
    for x in np.linspace(0.2, 0.05, 10):
        world.things[1].x = x
        world.run()
    del world.things[1]
    assert ids(world.run()) == [older.track_id]


@pytest.mark.parametrize("thing", [Thing(0, presence=0.3, logit=0.5), Thing(0, logit=-1.4)])
def test_something_that_only_one_network_takes_for_a_hand_is_never_reported(thing):
    world = World(thing)
    assert not any(world.run() for _ in range(60))


def test_a_track_ends_when_the_detector_no_longer_sees_a_hand_there():
    world = World(Thing(0), max_hands=1)
    assert world.run(10)
    world.things[0].logit = -5
    assert not world.run(20)


def test_things_that_are_no_hands_do_not_starve_a_hand_or_break_the_budget():
    decoys = [Thing(0.15 * n - 0.9, presence=-5, logit=3) for n in range(5)]
    world = World(*decoys, Thing(0.3))
    assert places(world.run(3)) == [0.3]
    assert world.most_runs <= world.tracks.run_budget / 2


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
    assert places(world.run(10)) == [0.3]


@pytest.mark.parametrize(("hands", "most_searches"), [(0, 30), (1, 9), (2, 9)])
def test_the_detector_runs_only_as_often_as_needed(hands, most_searches):
    world = World(*(Thing(0.3 * n) for n in range(hands)))
    world.run(60)
    assert 1 <= world.searches <= most_searches


def test_a_place_that_is_no_hand_is_left_alone_until_it_looks_more_like_one():
    world = World(Thing(0, presence=-5, logit=0))
    world.run(28)
    assert world.crops_read == 4  # Twice, as each side.
    world.things = [Thing(0)]
    assert world.run(2)


def test_a_wrong_lock_gives_way_to_the_detectors_crop():
    class LockedOn(World):
        def read(self, thing, proposal):
            reading = super().read(thing, proposal)
            if self.now > 0.15 and (proposal.up[0] < 0 or self.now < 0.2):
                backwards = 2 * reading.centre - reading.joints
                return replace(reading, joints=backwards, errors=np.full(21, 0.03))
            return reading

    world = LockedOn(Thing(0), max_hands=1)
    (locked,) = world.run(6)
    assert locked.joints[9, 0] < locked.joints[0, 0] and locked.confidence < 0.5
    (freed,) = world.run(8)
    assert freed.joints[9, 0] > freed.joints[0, 0] and freed.track_id == locked.track_id


class Clasped(World):
    """Each reading of the right hand comes with a left one about the same centre."""

    left_error = 0.005

    def estimate(self, frame, proposals, budget):
        if not proposals:
            return []
        right = self.read(self.things[0], proposals[0]._replace(side="right"))
        joints, errors = 2 * right.centre - right.joints, np.full(21, self.left_error)
        return [right, replace(right, joints=joints, errors=errors, side="left")]


def test_a_second_hand_that_cannot_be_read_starts_no_track():
    world = Clasped(Thing(0))
    world.left_error = 0.045
    assert [hand.side for hand in world.run(10)] == ["right"]


def test_clasped_hands_get_an_id_each_though_they_share_a_centre():
    world = Clasped(Thing(0))
    first = {hand.side: hand.track_id for hand in world.run(5)}
    assert len(first) == 2 and {hand.side: hand.track_id for hand in world.run(20)} == first


def test_holding_follows_the_evidence_but_not_one_weak_frame():
    world = World(Thing(0, holding=3.0))
    assert world.run(5)[0].holding
    world.things[0].holding = -3.0
    assert world.run()[0].holding
    assert not world.run(3)[0].holding


def show_each(world, cameras, frames, poses=None, clocks=None):
    """Shows the world to the cameras in turn, and returns the hands of every call."""
    answers = []
    for _ in range(frames):
        world.now += 1 / 30
        for order, name in enumerate(cameras):
            stamp = world.now - 0.002 * order + (clocks or {}).get(name, 0)
            answers.append(world.show(stamp, name, (poses or {}).get(name)))
    return answers


def test_cameras_share_one_id_and_the_rest_go_on_when_one_stalls():
    world = World(Thing(0))
    answers = show_each(world, "abc", 10) + show_each(world, "bc", 60) + show_each(world, "abc", 5)
    assert all(len(hands) == 1 for hands in answers)
    assert len({hands[0].track_id for hands in answers}) == 1


def test_a_camera_that_restarts_its_clock_ends_no_track_and_counts_again():
    world = World(Thing(0))
    world.now = 100.0
    *_, before = show_each(world, "ab", 10)
    show_each(world, "ab", 10, clocks={"b": -100})
    world.things[0].x = 0.02
    *_, after = show_each(world, "b", 60, clocks={"b": -100})
    assert ids(after) == ids(before) and places(after) == [0.02]


def test_time_that_goes_back_for_every_camera_ends_the_tracks():
    world = World(Thing(0))
    world.now = 100.0
    *_, before = show_each(world, "ab", 10)
    *_, after = show_each(world, "ab", 5, clocks={"a": -100, "b": -100})
    assert len(after) == 1 and ids(after) != ids(before)


def test_a_stalled_cameras_hand_is_not_repeated_by_the_others_frames():
    world = World(Thing(0))
    show_each(world, "ab", 10)
    world.things = []
    assert not show_each(world, "b", 4)[-1]


@pytest.mark.parametrize("knock", [0.05, 0.15])
def test_a_knocked_camera_is_named_and_neither_moves_the_hand_nor_adds_one(knock):
    world = World(Thing(0))
    *_, before = show_each(world, "abc", 10)
    knocked = {"b": rigid_transform(np.eye(3), np.array([knock, 0, 0]))}
    answers = show_each(world, "abc", 90, poses=knocked)
    assert all(ids(hands) == ids(before) and places(hands) == [0] for hands in answers)
    disagreement = {name: camera.disagreement for name, camera in world.tracks.cameras.items()}
    assert disagreement["b"] > 0.03 and max(disagreement["a"], disagreement["c"]) < 0.005


def test_a_hand_whose_side_is_not_sure_is_never_reported_with_high_confidence():
    (unsure,) = World(Thing(0, side_log_odds=3.5)).run(30)
    (sure,) = World(Thing(0, side_log_odds=6)).run(30)
    assert not unsure.side_is_sure and unsure.confidence < 0.8
    assert sure.side_is_sure and sure.confidence > 0.9
