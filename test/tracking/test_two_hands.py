"""The shipped weights on hands that touch, against the simulator's truth."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial import KDTree
from support.scenes import mean_distance

from ipnet_ros import HandTracker, Intrinsics
from ipnet_ros.runtime.weights import read_weights, write_weights
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.tracking.config import CONFIG
from ipnet_ros.tracking.estimator_choice import weights_path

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


def without_the_second_hand(depth, hands):
    pixels = np.dstack(np.indices(depth.shape)[::-1])
    points = CLASP.intrinsics.unproject(pixels, depth / 1000)
    distances, _ = KDTree(hands[1].vertices).query(points, distance_upper_bound=0.012)
    return depth * np.isinf(distances)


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
    still = [41] * 8
    *_, (alone, _) = play(HandTracker(estimator="ipnet", device="cpu"), still)
    *_, (helped, misses) = play(HandTracker(device="cpu"), still)
    assert len(alone) == 1 and len(helped) == 2 and max(misses) < 0.02


def test_a_hand_that_is_lost_in_a_clasp_is_found_again():
    tracker = HandTracker(device="cpu")
    depth, lens = clasp_frame(37).depth, CLASP.intrinsics
    alone = without_the_second_hand(*clasp_frame(37))
    frames = [depth] * 8 + [alone] * 10 + [depth] * 16
    counts = [len(tracker.track(frame, lens, n / 30)) for n, frame in enumerate(frames)]
    assert (counts[7], counts[17], counts[-1]) == (2, 1, 2)


def test_a_lone_hand_seldom_costs_a_run_of_the_slow_network(monkeypatch):
    tracker, sequence = HandTracker(device="cpu"), Sequence(1, "wave")
    frames = [sequence.frame(n / 30).depth for n in range(20)]
    for n in range(5):
        tracker.track(frames[n], sequence.intrinsics, n / 30)
    runs = count_runs(tracker.estimator.second_network, monkeypatch)
    counts = [len(tracker.track(frames[n], sequence.intrinsics, n / 30)) for n in range(5, 20)]
    assert counts == [1] * 15 and len(runs) <= 2


@pytest.mark.parametrize("options", [{}, {"object": "mug"}, {"estimator": "keypoint_transformer"}])
def test_no_frame_takes_more_network_runs_than_its_budget(monkeypatch, options):
    tracker = HandTracker(device="cpu", **options)
    networks = filter(None, [tracker.estimator.network, tracker.estimator.second_network])
    runs = [count_runs(network, monkeypatch) for network in networks]
    # Three clasps side by side hold more hands than one frame may read.
    depth = np.hstack([clasp_frame(37).depth[:, 160:480]] * 3)
    crops = []
    for n in range(6):
        tracker.track(depth, Intrinsics(600, 600, 480, 240), n / 30)
        crops.append(sum(len(batch) for batches in runs for batch in batches))
    assert 4 <= np.diff(crops, prepend=0).max() <= 2 * CONFIG.runs_per_hand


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


def test_ipnet_weights_of_ones_own_keep_their_role_when_an_object_is_named(tmp_path):
    shipped = read_weights(weights_path("", "ipnet"))
    write_weights(tmp_path / "own", replace(shipped, info=replace(shipped.info, samples_seen=7)))
    tracker = HandTracker(weights=str(tmp_path / "own"), object="mug", device="cpu")
    *_, (hands, _) = play(tracker, range(10, 15))
    assert len(hands) == 2 and tracker.provenance["second_weights"]["samples_seen"] == 7
