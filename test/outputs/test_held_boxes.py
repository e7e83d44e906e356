import csv
import io
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation
from support.commands import run
from support.recordings import write_folder

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.geometry.transforms import inverted, rigid_transform
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.objects.box import box_around
from ipnet_ros.outputs import camera_view
from ipnet_ros.outputs.held_boxes import find_held_boxes
from ipnet_ros.outputs.messages.encoder import encode_view
from ipnet_ros.outputs.tables import CsvWriter, JsonLinesWriter
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.simulation.scenes import solids
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.sources.placement import Placement
from ipnet_ros.sources.source import Frame
from ipnet_ros.tracking.hand import Hand

LENS = Intrinsics(460, 460, 199.5, 149.5, 400, 300)
CAN_SIZE = (0.12, 0.06, 0.06)


@cache
def can_in_hand(on_table=False, has_can=True):
    """The depth of a hand round an upright can, the hand, and the can's centre."""
    (arm,) = Sequence(script="grasp", clutter=False).scene_at(0).arms
    centre = solids.maps_of(arm.held_solids)[0, :, 3]
    top = solids.lowest_point(arm.held_solids)
    table = solids.solid(solids.BOX, (*centre[:2], top - (0.01 if on_table else 0.3)), (1, 1, 0.01))
    viewpoint = Viewpoint.looking_at(centre, centre + np.array([0.35, 0.3, 0.3]))
    shown = arm if has_can else replace(arm, held=solids.NO_SOLIDS)
    depth = Scene((shown,), table).render(viewpoint, LENS, 400, 300).depth
    state, still = viewpoint.hand_in_camera(arm.hand), np.zeros(3)
    hand = Hand(5, state, 1.0, np.zeros(21), True, False, still, still, holding=True)
    return DepthFrame(depth, LENS), hand, viewpoint.to_camera(centre)


def test_the_three_seen_faces_of_a_box_give_the_box():
    rng, size = np.random.default_rng(0), np.array([0.16, 0.07, 0.03])
    points = rng.uniform(-0.5, 0.5, (900, 3))
    points[np.arange(900), rng.integers(3, size=900)] = 0.5
    for rotation in Rotation.random(10, random_state=0):
        box = box_around(rotation.apply(points * size) + 1, rotation.apply([1, 1, 0]))
        np.testing.assert_allclose(box.size, size, atol=0.004)
        np.testing.assert_allclose(box.centre, 1, atol=0.002)
        np.testing.assert_allclose(box.pose[:3, :3], rotation.as_matrix(), atol=0.06)


@pytest.mark.parametrize("on_table", [False, True])
def test_a_can_gets_its_box_in_the_air_and_on_a_table(on_table):
    frame, hand, centre = can_in_hand(on_table)
    box = find_held_boxes(frame, [hand])[5]
    assert np.linalg.norm(box.centre - centre) < 0.015
    np.testing.assert_allclose(box.size, CAN_SIZE, atol=0.025)


@pytest.mark.parametrize("on_table", [False, True])
def test_no_box_is_made_up_for_what_the_depth_does_not_show(on_table):
    frame, hand, _ = can_in_hand(on_table, has_can=False)
    assert find_held_boxes(frame, [hand]) == {}
    assert find_held_boxes(DepthFrame(np.zeros_like(frame.depth), LENS), [hand]) == {}


def test_the_box_is_in_the_hands_frame():
    image, hand, centre = can_in_hand()
    pose = rigid_transform(Rotation.from_rotvec([1, 2, 0.5]).as_matrix(), np.array([1.0, 2, 3]))
    frame = Frame(image, 0, placement=Placement("base", pose))
    box = TrackedFrame(frame, [hand.transformed(pose)]).held_boxes()[5]
    assert np.linalg.norm(box.transformed(inverted(pose)).centre - centre) < 0.015


def test_the_depth_is_not_segmented_unless_a_hand_holds_and_a_box_is_wanted(monkeypatch):
    image, hand, _ = can_in_hand()
    monkeypatch.setattr(camera_view, "label_points", lambda *_: pytest.fail("it was segmented"))
    assert not list(encode_view(None, camera_view.CameraView(image, [hand]), lambda topic: False))
    assert camera_view.CameraView(image, [replace(hand, holding=False)]).held_boxes() == {}


def test_a_free_hand_has_no_box_in_either_table_and_old_columns_keep_their_place():
    image, hand, _ = can_in_hand()
    tracked = TrackedFrame(Frame(image, 0), [replace(hand, holding=False)])
    lines, table = io.StringIO(), io.StringIO()
    JsonLinesWriter(lines).write(tracked)
    CsvWriter(table).write(tracked)
    (written,) = json.loads(lines.getvalue())["hands"]
    assert (written["holding"], written["held_box"]) == (False, None)
    names, cells = csv.reader(io.StringIO(table.getvalue()))
    assert tuple(names[87:114]) == ANGLE_NAMES and names[114:116] == ["holding", "grip_width"]
    assert cells[114:] == ["0", str(written["grip_width"]), *[""] * 10]


def test_the_command_writes_one_grip_and_box_to_lines_rows_and_bag(tmp_path):
    frame, hand, centre = can_in_hand()
    depth = np.where(frame.depth < 5, frame.depth * 1000, 0).astype(np.uint16)
    take = write_folder(tmp_path / "take", [depth] * 6, LENS)
    lines, table, bag = (tmp_path / name for name in ("out.jsonl", "out.csv", "bag"))
    assert run("track", take, "-o", lines, "-o", table, "--bag", bag) == 0

    (written,) = json.loads(lines.read_text().splitlines()[-1])["hands"]
    box = written["held_box"]
    assert written["holding"] and written["grip_width"] == pytest.approx(hand.grip_width, abs=0.015)
    assert np.linalg.norm(box["centre"] - centre) < 0.02
    *_, row = csv.DictReader(io.StringIO(table.read_text()))
    assert (row["holding"], float(row["grip_width"])) == ("1", written["grip_width"])
    assert [float(row[f"held_{axis}"]) for axis in "xyz"] == box["centre"]
    assert [float(row[f"held_size_{axis}"]) for axis in "xyz"] == box["size"]
    turn = Rotation.from_quat([float(row[f"held_q{axis}"]) for axis in "xyzw"])
    np.testing.assert_allclose(turn.as_matrix(), np.array(box["pose"])[:3, :3], atol=1e-5)
    with AnyReader([bag]) as reader:
        last = {
            connection.topic: reader.deserialize(data, connection.msgtype)
            for connection, _, data in reader.messages()
            if connection.topic in ("/hands/grips", "/hands/held_boxes")
        }
    (grip,), (held,) = last["/hands/grips"].grips, last["/hands/held_boxes"].boxes
    assert grip.holding and grip.track_id == held.track_id == written["track_id"]
    assert grip.grip_width == pytest.approx(written["grip_width"], abs=1e-6)
    assert (held.pose.position.z, held.size.x) == pytest.approx(
        (box["centre"][2], box["size"][0]), abs=1e-6
    )
