import json
from contextlib import closing
from pathlib import Path

import numpy as np
from support.recordings import read
from support.scenes import SMALL

from ipnet_ros.sources.bag_reader import BagReader
from ipnet_ros.sources.source import Faults

HERE = Path(__file__).parent
LINES = [json.loads(line) for line in (HERE / "hands.jsonl").read_text().splitlines()]


def test_the_releases_bag_gives_its_depth_frames():
    frames, faults = read(HERE / "bag")
    assert not faults.count
    assert [frame.stamp for frame in frames] == [line["stamp"] for line in LINES]
    assert frames[0].image.intrinsics.lens == SMALL.lens
    knuckle = LINES[0]["hands"][0]["joints"][9]
    column, row = SMALL.project(knuckle).round().astype(int)
    assert abs(frames[0].image.depth[row, column] / 1000 - knuckle[2]) < 0.03


def test_its_hands_decode_with_todays_message_definitions():
    with closing(BagReader(HERE / "bag")) as bag:
        arrays = [bag.deserialise(stored) for stored in bag.messages(Faults(), ["/hands"])]
    assert len(arrays) == len(LINES) == 2
    for array, line in zip(arrays, LINES, strict=True):
        (hand,), (expected,) = array.hands, line["hands"]
        assert (hand.track_id, hand.side) == (expected["track_id"], expected["side"])
        joints = [(point.x, point.y, point.z) for point in hand.joints]
        np.testing.assert_allclose(joints, expected["joints"], atol=1e-6)
        np.testing.assert_allclose(hand.angles, list(expected["angles"].values()), atol=1e-6)
