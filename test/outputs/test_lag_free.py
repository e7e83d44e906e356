from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
from made_up_hands import PINCH, posed_hand
from scipy.spatial.transform import Rotation
from support.reported_hand import make_hand

from ipnet_ros.hand.angles import ANGLE_INDEX, UPPER
from ipnet_ros.outputs.lag_free import smooth_without_lag
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.sources.source import Frame


def frame(stamp, *hands):
    return TrackedFrame(Frame(None, round(stamp * 1e9), 0, ""), hands)


def moving(stamp, noise=(0, 0, 0), **options):
    """At 0.5 m/s, and turning at 2 rad/s through half a turn, where a rotation vector wraps."""
    rotation = Rotation.from_rotvec([0, 0, 2 + 2 * stamp]).as_matrix()
    return make_hand(rotation=rotation, position=np.add((0.5 * stamp, 0, 0.5), noise), **options)


def test_a_moving_hand_is_not_delayed_even_between_uneven_stamps():
    stamps = np.cumsum(np.random.default_rng(0).uniform(0.02, 0.04, 40))
    for stamp, smoothed in zip(
        stamps, smooth_without_lag(frame(t, moving(t)) for t in stamps), strict=True
    ):
        (hand,) = smoothed.hands
        np.testing.assert_allclose(hand.joints, moving(stamp).joints, atol=1e-6)
        np.testing.assert_allclose(
            [*hand.linear_velocity, *hand.angular_velocity], [0.5, 0, 0, 0, 0, 2], atol=1e-5
        )


def test_noise_is_about_halved():
    stamps, noise = np.arange(300) / 30, np.random.default_rng(0).normal(0, 0.002, (300, 3))
    smoothed = smooth_without_lag(
        frame(t, moving(t, n)) for t, n in zip(stamps, noise, strict=True)
    )
    errors = [
        each.hands[0].joints[0] - moving(t).joints[0]
        for t, each in zip(stamps, smoothed, strict=True)
    ]
    assert np.std(errors) < 0.55 * 0.002


def test_tracks_sides_and_loops_are_not_mixed_and_gaps_are_not_filled():
    stills = [
        {},
        {"track_id": 2},
        {"track_id": 2, "side": "left"},
        None,
        {"track_id": 2, "side": "left"},
    ]
    hands = [
        [] if s is None else [make_hand(position=(0.1 * i, 0, 0.5), **s)]
        for i, s in enumerate(stills)
        for _ in range(6)
    ]
    frames = [
        frame(index % 24 / 30 + (0.4 if index >= 24 else 0), *each)
        for index, each in enumerate(hands)
    ]
    for before, after in zip(frames, smooth_without_lag(frames), strict=True):
        assert after.frame is before.frame
        np.testing.assert_allclose(
            [h.joints for h in after.hands], [h.joints for h in before.hands], atol=1e-9
        )


def test_a_sudden_bend_does_not_overshoot_the_joints_limit():
    hand, joint = make_hand(), ANGLE_INDEX["index_pip_flexion"]
    bent = replace(hand, state=replace(hand.state, angles=UPPER))
    smoothed = smooth_without_lag(
        frame(index / 30, bent if index > 10 else hand) for index in range(20)
    )
    assert max(each.hands[0].state.angles[joint] for each in smoothed) == UPPER[joint]


def test_it_reads_only_a_little_ahead_whatever_the_stamps():
    for period, most_ahead in ((1 / 30, 7), (1e-6, 25), (0, 1)):
        taken = count()
        list(islice(smooth_without_lag(frame(index * period) for index in taken), 100))
        assert next(taken) <= 100 + most_ahead


def test_frames_with_hands_wait_for_a_bounded_number_of_later_ones():
    for period, most_ahead in ((1 / 30, 42), (1e-6, 160), (0, 2)):
        taken, hand = count(), make_hand()
        list(islice(smooth_without_lag(frame(index * period, hand) for index in taken), 10))
        assert next(taken) <= 10 + most_ahead


def held_times(fps, decided, closure=0.7, missing=()):
    """The fingers close from 0.7 to 1 s, and open from 2 to 2.4 s. `decided` is the live grasp."""
    rng, hand, pinch = np.random.default_rng(0), make_hand(), posed_hand(**PINCH).angles
    frames = []
    for index in range(3 * fps):
        stamp = index / fps
        share = np.interp(stamp, (0.7, 1, 2, 2.4), (0, closure, closure, 0)) + rng.normal(0, 0.01)
        state = replace(hand.state, angles=share * pinch)
        seen = replace(hand, state=state, holding=decided[0] <= stamp <= decided[1])
        bystander = make_hand(2)
        frames.append(
            frame(stamp, bystander) if index in missing else frame(stamp, bystander, seen)
        )
    smoothed = list(smooth_without_lag(frames))
    assert not any(each.hands[0].holding for each in smoothed)
    times = [each.frame.stamp for each in smoothed if each.hands[-1].holding]
    assert len(times) == round((times[-1] - times[0]) * fps) + 1 - len(missing)
    return times[0], times[-1]


@pytest.mark.parametrize("fps", [15, 60])
@pytest.mark.parametrize("decided", [(1.3, 2.3), (0.8, 1.8)], ids=["late", "early"])
def test_a_grasp_lasts_from_first_contact_to_last_contact(fps, decided):
    assert held_times(fps, decided) == pytest.approx((1, 2), abs=0.07)


def test_a_grasp_is_dated_across_missed_frames():
    assert held_times(30, (1.3, 2.3), missing=(34, 35, 36)) == pytest.approx((1, 2), abs=0.04)


def test_the_live_decision_stands_where_the_fingers_do_not_move():
    assert held_times(30, (1.3, 2.3), closure=0) == pytest.approx((1.3, 2.3))
