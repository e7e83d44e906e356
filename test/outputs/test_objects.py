import json

import numpy as np
from rosbags.highlevel import AnyReader
from support.recordings import write_folder
from support.scenes import SMALL

from ipnet_ros.objects.tracker import HeldObject
from ipnet_ros.outputs.drawing import draw_frame
from ipnet_ros.outputs.processing import process
from ipnet_ros.outputs.writers import Outputs
from ipnet_ros.sources.opening import open_recording
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.tracking.options import TrackerOptions

WALL = np.full((SMALL.height, SMALL.width), 900, np.uint16)
MUG = HeldObject("mug", np.array([[1.0, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 0.5], [0, 0, 0, 1]]), 0.9)


class SeesAMugAtFirst:
    options, crops = TrackerOptions(object="mug"), ()

    @property
    def provenance(self):
        return {}

    def track(self, depth, intrinsics, stamp):
        self.objects = [] if stamp else [MUG]
        return []


def test_lines_and_bags_hold_the_object_for_the_frames_that_showed_it(tmp_path):
    (tmp_path / "frames").mkdir()
    recording = open_recording(
        write_folder(tmp_path / "frames", [WALL, WALL], SMALL), ReadOptions()
    )
    process(
        recording,
        SeesAMugAtFirst(),
        Outputs([tmp_path / "out.jsonl"], bag=tmp_path / "bag"),
        lag_free=True,
    )
    objects = [
        json.loads(line)["objects"] for line in (tmp_path / "out.jsonl").read_text().splitlines()
    ]
    assert objects == [[{"name": "mug", "confidence": 0.9, "pose": MUG.pose.tolist()}], []]
    with AnyReader([tmp_path / "bag"]) as bag:
        ((connection, _, data),) = bag.messages(bag.topics["/hands/object/pose"].connections)
        assert bag.deserialize(data, connection.msgtype).pose.position.z == 0.5


def test_the_picture_has_a_box_round_the_object():
    drawn = np.argwhere(
        (draw_frame(WALL, SMALL, objects=[MUG]) != draw_frame(WALL, SMALL)).any(axis=2)
    )[:, ::-1]
    outline = SMALL.project(MUG.mesh.vertices)
    assert (drawn.min(axis=0) <= outline.min(axis=0)).all() and (
        drawn.max(axis=0) >= outline.max(axis=0)
    ).all()
