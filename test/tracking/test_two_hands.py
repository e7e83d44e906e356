"""The shipped weights on hands that touch, against the simulator's truth."""

from functools import cache

import pytest
from support.scenes import mean_distance

from ipnet_ros import HandTracker
from ipnet_ros.simulation.sequence import Sequence

CLASP = Sequence(0, "clasp")


@cache
def clasp_frame(number):
    return CLASP.frame(number / 15)


def play(tracker, numbers):
    """Each frame's hands by side, and their distances from the truth."""
    for step, number in enumerate(numbers):
        depth, truths = clasp_frame(number)
        hands = {hand.side: hand for hand in tracker.track(depth, CLASP.intrinsics, step / 15)}
        yield (
            hands,
            [mean_distance(hands[t.side].joints, t.joints) for t in truths if t.side in hands],
        )


def count_runs(network, monkeypatch):
    runs, run = [], network.run
    monkeypatch.setattr(network, "run", lambda batch: runs.append(batch) or run(batch))
    return runs


@pytest.mark.parametrize("estimator", ["auto", "keypoint_transformer"])
def test_both_hands_keep_their_ids_through_a_clasp(estimator):
    identities = set()
    for hands, misses in list(play(HandTracker(estimator=estimator, device="cpu"), range(60)))[5:]:
        assert set(hands) == {"left", "right"} and max(misses) < 0.03
        identities.add((hands["left"].track_id, hands["right"].track_id))
    assert len(identities) == 1


def test_the_default_finds_both_hands_of_a_clasp_in_which_ipnet_sees_one():
    still = [37] * 8
    *_, (alone, _) = play(HandTracker(estimator="ipnet", device="cpu"), still)
    *_, (helped, misses) = play(HandTracker(device="cpu"), still)
    assert len(alone) == 1 and len(helped) == 2 and max(misses) < 0.02


def test_a_hand_that_is_lost_in_a_clasp_is_sought_and_found_again():
    tracker = HandTracker(device="cpu")
    list(play(tracker, [37] * 8))
    depth, lens = clasp_frame(37).depth, CLASP.intrinsics
    del tracker._tracks._tracks[1]
    with pytest.MonkeyPatch.context() as patch:
        run = tracker.estimator.second_network.run
        patch.setattr(
            tracker.estimator.second_network,
            "run",
            lambda x: run(x) | {"presence": -abs(run(x)["presence"])},
        )
        assert [len(tracker.track(depth, lens, 0.6 + n / 30)) for n in range(6)] == [1] * 6
    assert [len(tracker.track(depth, lens, 0.8 + n / 30)) for n in range(8)][-1] == 2


@pytest.mark.parametrize(("max_hands", "looks"), [(2, 1), (1, 0)])
def test_a_lone_hand_costs_one_look_for_a_second_if_there_is_room_for_it(
    monkeypatch, max_hands, looks
):
    tracker, sequence = HandTracker(device="cpu", max_hands=max_hands), Sequence(1, "wave")
    runs = count_runs(tracker.estimator.second_network, monkeypatch)
    counts = [
        len(tracker.track(sequence.frame(n / 30).depth, sequence.intrinsics, n / 30))
        for n in range(12)
    ]
    assert counts[4:] == [1] * 8 and len(runs) == looks


def test_with_an_object_ipnet_reads_the_joints_unless_the_other_is_asked_for_by_name():
    trackers = [
        HandTracker(object="mug", estimator=name, device="cpu")
        for name in ("auto", "keypoint_transformer")
    ]
    helped, alone = (
        sum(sum(misses) for _, misses in list(play(each, range(10, 30)))[5:]) for each in trackers
    )
    assert helped < alone
    assert trackers[0].provenance["second_weights"]["kind"] == "ipnet"
    assert trackers[1].provenance["second_weights"] is None
