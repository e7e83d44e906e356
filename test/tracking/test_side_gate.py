import pytest
from support.reported_hand import make_hand

from ipnet_ros.tracking.side_gate import SideGate

FIRST, SECOND = make_hand(1), make_hand(2)


def follow(frames, stamps=None):
    gate = SideGate("right")
    stamps = stamps or [100 + index / 30 for index in range(len(frames))]
    return [gate.choose(hands, stamp) for hands, stamp in zip(frames, stamps, strict=True)]


def test_a_side_is_silent_until_it_is_sure():
    assert follow([[make_hand(is_sure=False)], [make_hand(side="left")], [FIRST]]) == [
        None,
        None,
        FIRST,
    ]


def test_a_side_stays_with_its_track_wherever_it_is_in_the_list():
    assert set(follow([[SECOND], *[[FIRST, SECOND]] * 30])) == {SECOND}


def test_a_track_that_grows_unsure_keeps_its_side_silent():
    assert set(follow([[FIRST], *[[make_hand(1, is_sure=False), SECOND]] * 30])[1:]) == {None}


def test_a_lost_track_is_not_repeated_and_may_come_back():
    assert follow([[FIRST], [], [SECOND], [SECOND, FIRST]]) == [FIRST, None, None, FIRST]


def test_another_track_waits_out_the_first_ones_patience_and_the_silence():
    assert follow([[FIRST], *[[SECOND]] * 30]).index(SECOND) in (15, 16)


@pytest.mark.parametrize(("jump", "step"), [(-50, 1 / 30), (1e6, 1 / 30), (0, 0)])
def test_odd_stamps_neither_shorten_the_silence_nor_make_it_endless(jump, step):
    stamps = [100] + [100 + jump + step * index for index in range(60)]
    assert follow([[FIRST], *[[SECOND]] * 60], stamps).index(SECOND) > 0.3 * 30
