import csv
import json
import signal
import sqlite3
import subprocess
import sys
import tracemalloc
from itertools import repeat
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import yaml
from rosbags.highlevel import AnyReader
from support.recordings import (
    BAG_KINDS,
    DEPTH,
    INFO,
    PERIOD_NS,
    START_NS,
    camera_messages,
    cut_short,
    header,
    numbered,
    text,
    write_bag,
    write_folder,
)
from support.scenes import SMALL, mean_distance, scene

from ipnet_ros import HandTracker
from ipnet_ros.cdr import message_type
from ipnet_ros.cli.main import main
from ipnet_ros.outputs.messages.geometry import Pose, Quaternion, make_points, make_transform
from ipnet_ros.simulation.sequence import Sequence

FRAMES = 30


@pytest.fixture(scope="module", autouse=True)
def one_tracker_for_each_set_of_options():
    """Loading the networks would take longer than the tests."""
    made = {}

    def reused(**options):
        if repr(options) not in made:
            made[repr(options)] = HandTracker(**options | {"device": "cpu"})
        made[repr(options)].reset()
        return made[repr(options)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ipnet_ros.tracking.tracker.HandTracker", reused)
        yield


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(
        tmp_path_factory.mktemp("frames"), (frame.depth for frame in scene()), SMALL
    )


@pytest.fixture
def track(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stopped:
            main(["track", *map(str, arguments)])
        printed = capsys.readouterr()
        assert stopped.value.code == status, printed.err
        return printed

    return run


def lines(printed):
    return [json.loads(line) for line in printed.splitlines()]


def scene_bag(folder, kind, extra=()):
    return write_bag(
        folder, kind, [*extra, *camera_messages((frame.depth for frame in scene()), SMALL)]
    )


def read_bag(path):
    topics = {}
    with AnyReader([path]) as reader:
        for connection, time, data in reader.messages():
            topics.setdefault(connection.topic, []).append(
                (time, reader.deserialize(data, connection.msgtype))
            )
    return topics


def test_a_folder_gives_lines_a_table_and_a_video_of_the_true_hand(track, folder, tmp_path):
    printed = track(
        folder,
        "--output",
        "out/hands.jsonl",
        "-o",
        "hands.csv",
        "--video",
        "hands.mp4",
        "--fps",
        25,
        "--json",
    )
    frames = lines((tmp_path / "out/hands.jsonl").read_text())
    assert [frame["stamp"] for frame in frames] == [index / 25 for index in range(FRAMES)]
    for frame, truth in zip(frames[5:], scene()[5:], strict=True):
        (hand,) = frame["hands"]
        assert (
            hand["side"] == "right" and mean_distance(hand["joints"], truth.hands[0].joints) < 0.02
        )

    rows = list(csv.DictReader((tmp_path / "hands.csv").read_text().splitlines()))
    assert [float(row["stamp"]) for row in rows] == [frame["stamp"] for frame in frames]
    assert [float(rows[-1][f"index_tip_{axis}"]) for axis in "xyz"] == hand["joints"][8]
    assert float(rows[-1]["grasp_z"]) == hand["grasp_pose"][2][3]
    assert float(rows[-1]["wrist_wz"]) == hand["angular_velocity"][2]
    assert {name: float(rows[-1][name]) for name in hand["angles"]} == hand["angles"]
    assert (
        cv2.VideoCapture("hands.mp4").get(cv2.CAP_PROP_FRAME_COUNT)
        == json.loads(printed.out)["frames"]
        == FRAMES
    )

    record = json.loads((tmp_path / "hands.csv.meta.json").read_text())
    assert (
        record["weights"]["checksum"]
        and record["options"]["smoothing"]
        and record["result"]["finished"]
    )
    assert record["input"]["options"]["fps"] == 25


@pytest.mark.parametrize("kind", BAG_KINDS)
def test_a_bag_becomes_a_demonstration_with_the_same_hands_as_its_frames(
    track, folder, tmp_path, kind
):
    base = make_transform(
        header(0), "base", Pose(make_points(np.ones((1, 3)))[0], Quaternion(0, 0, 0, 1))
    )
    extra = [("/notes", 0, text("take 1")), ("/tf", 0, message_type("tf2_msgs/TFMessage")([base]))]
    track(scene_bag(tmp_path, kind, extra), "--bag", "demo")
    topics = read_bag(tmp_path / "demo")
    assert topics["/notes"][0][1].data == "take 1" and topics[INFO][0][1].k[0] == SMALL.fx
    assert [bytes(image.data) for _, image in topics[DEPTH]] == [
        frame.depth.tobytes() for frame in scene()
    ]
    assert [(time, hands.header) for time, hands in topics["/hands"]] == [
        (time, image.header) for time, image in topics[DEPTH]
    ]
    assert {"base", "right_hand_wrist"} <= {
        each.child_frame_id for _, tf in topics["/tf"] for each in tf.transforms
    }
    assert {
        "/hands/right/joint_states",
        "/hands/right/grasp",
        "/hands/markers",
        "/hands/points",
    } <= topics.keys()

    joints = [(point.x, point.y, point.z) for point in topics["/hands"][-1][1].hands[0].joints]
    np.testing.assert_allclose(
        joints, lines(track(folder, "--fps", 25).out)[-1]["hands"][0]["joints"], atol=1e-6
    )
    metadata = yaml.safe_load((tmp_path / "demo/metadata.yaml").read_text())[
        "rosbag2_bagfile_information"
    ]
    assert json.loads(metadata["custom_data"]["ipnet"])["input"]["source"] == DEPTH


def test_a_humble_bag_without_definitions_keeps_its_unknown_topics(track, tmp_path):
    path = scene_bag(tmp_path, "sqlite3", [("/notes", 0, text("take 1"))])
    (path / "metadata.yaml").unlink()
    database = sqlite3.connect(path / "input.db3")
    database.executescript(
        "DROP TABLE message_definitions; ALTER TABLE topics DROP COLUMN type_description_hash;"
        "UPDATE schema SET schema_version = 3;"
        "UPDATE topics SET type = 'lab/msg/Note' WHERE name = '/notes';"
    )
    database.close()
    track(path / "input.db3", "--bag", "demo")
    with AnyReader([tmp_path / "demo"]) as reader:
        ((connection, _, data),) = reader.messages(reader.topics["/notes"].connections)
        assert connection.msgtype == "lab/msg/Note" and b"take 1" in data
        assert reader.topics["/hands"].msgcount == FRAMES


def test_a_folders_bag_can_be_tracked_again_under_a_namespace(track, folder, tmp_path):
    track(folder, "--bag", "first")
    assert "--namespace" in track("first", "--bag", "second", status=1).err
    track("first", "--bag", "second", "--namespace", "again")
    topics = read_bag(tmp_path / "second")
    assert (
        topics["/hands/right/wrist"][-1][1].pose == topics["/again/hands/right/wrist"][-1][1].pose
    )
    assert "again/right_hand_wrist" in {
        each.child_frame_id for _, tf in topics["/tf"] for each in tf.transforms
    }


def test_lag_free_smoothing_is_steadier_than_none(track, folder):
    def roughness(smoothing):
        joints = np.array(
            [
                frame["hands"][0]["joints"]
                for frame in lines(track(folder, "--smoothing", smoothing).out)[5:]
            ]
        )
        return np.abs(np.diff(joints, 2, axis=0)).mean()

    assert roughness("lag-free") < roughness("off") / 2


def test_a_box_keeps_the_hand_out(track, folder):
    frames = lines(track(folder, "--excluded", "-1,-1,0,1,1,2").out)
    assert [frame["hands"] for frame in frames] == [[]] * FRAMES


def test_sim_is_the_simulator_unless_a_path_has_that_name(track, folder, tmp_path):
    frames = lines(track("sim", "--frames", 4).out)
    (hand,) = frames[-1]["hands"]
    truth = Sequence(script="gestures").frame(3 / 30).hands[0]
    assert len(frames) == 4 and mean_distance(hand["joints"], truth.joints) < 0.02
    (tmp_path / "sim").symlink_to(folder)
    assert lines(track("sim", "--frames", 1).out)[0]["file"] == "000000.png"


def test_mirrored_images_give_the_true_side_and_place(track, tmp_path):
    write_folder(tmp_path / "flipped", (frame.depth[:, ::-1] for frame in scene()), SMALL)
    (hand,) = lines(track("flipped", "--mirrored").out)[-1]["hands"]
    assert hand["side"] == "right"
    assert mean_distance(hand["joints"], scene()[-1].hands[0].joints) < 0.02


@pytest.mark.parametrize(
    ("near_mm", "far_mm", "words"),
    [
        (5000, 9000, "Nothing is within"),
        (1500, 9000, "median depth is 9 m"),
        (0, 0, "no measurements"),
        (900, 2000, None),
    ],
)
def test_depth_that_cannot_show_a_hand_is_explained(track, tmp_path, near_mm, far_mm, words):
    depth = np.full((SMALL.height, SMALL.width), far_mm, np.uint16)
    depth[:40] = near_mm
    said = track(write_folder(tmp_path / "wall", [depth] * 2, SMALL)).err
    assert said.count("warning:") == bool(words)
    assert (words or "0 with hands") in said
    assert ("--depth-scale" in said) == (far_mm == 9000)


def test_the_documented_source_can_be_tracked(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "cameras.md").read_text()
    example = page.split("```python")[1].split("```")[0]
    captures = [(4 * frame.depth, index / 30) for index, frame in enumerate(scene()[:6])]
    camera = SimpleNamespace(**vars(SMALL), depth_unit=0.00025, stream=lambda: captures)
    camera.stop = captures.clear
    monkeypatch.chdir(tmp_path)
    exec(example, {"my_sdk": SimpleNamespace(open=lambda: camera)})
    (hand,) = lines((tmp_path / "hands.jsonl").read_text())[-1]["hands"]
    assert mean_distance(hand["joints"], scene()[5].hands[0].joints) < 0.02
    assert not captures


@pytest.mark.parametrize("kind", BAG_KINDS)
def test_a_truncated_bag_keeps_what_came_before_and_says_so(track, tmp_path, kind):
    path = scene_bag(tmp_path, kind)
    cut_short(path, 0.6)
    assert "cut short" in track(path, "-o", "hands.jsonl", "--bag", "demo", status=3).err
    frames = lines((tmp_path / "hands.jsonl").read_text())
    assert (
        12 < len(frames) < 20
        and frames[-1]["hands"]
        and len(read_bag(tmp_path / "demo")["/hands"]) == len(frames)
    )
    assert frames[1]["stamp"] == (START_NS + PERIOD_NS) / 10**9
    assert json.loads((tmp_path / "hands.jsonl.meta.json").read_text())["result"]["faults"]["count"]


def test_ctrl_c_leaves_every_output_whole(track, folder, tmp_path, monkeypatch):
    def interrupted(self, depth, intrinsics, stamp, original=HandTracker.track):
        if round(stamp * 30) == 19:
            signal.raise_signal(signal.SIGINT)
        return original(self, depth, intrinsics, stamp)

    monkeypatch.setattr(HandTracker, "track", interrupted)
    track(
        folder,
        "-o",
        "hands.jsonl",
        "--video",
        "hands.mp4",
        "--bag",
        "demo",
        "--smoothing",
        "lag-free",
        status=130,
    )
    assert (
        len(lines((tmp_path / "hands.jsonl").read_text()))
        == len(read_bag(tmp_path / "demo")["/hands"])
        == 20
    )
    assert cv2.VideoCapture("hands.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 20
    assert not json.loads((tmp_path / "hands.jsonl.meta.json").read_text())["result"]["finished"]


def test_a_bag_ten_times_longer_takes_the_same_memory(track, tmp_path):
    def peak_bytes(name, count):
        (tmp_path / name).mkdir()
        path = write_bag(tmp_path / name, "mcap", camera_messages(repeat(numbered(0), count)))
        tracemalloc.start()
        track(path, "-o", f"{name}.jsonl", "--bag", f"{name}_demo", "--smoothing", "lag-free")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes("warm_up", 2)
    assert peak_bytes("long", 600) < 1.1 * peak_bytes("short", 60)


def test_nothing_is_replaced_without_leave_or_for_a_bad_input(track, folder, tmp_path):
    (tmp_path / "hands.jsonl").write_text("mine")
    assert "--overwrite" in track(folder, "-o", "hands.jsonl", status=1).err
    track("missing", "-o", "hands.jsonl", "--overwrite", status=1)
    track(folder, "-o", "hands.jsonl", "--overwrite", "--weights", "missing", status=1)
    assert "other than a bag" in track(folder, "--bag", tmp_path, "--overwrite", status=1).err
    assert (tmp_path / "hands.jsonl").read_text() == "mine"
    bag = scene_bag(tmp_path, "mcap")
    assert (
        "replace the input" in track(bag / "input.mcap", "--bag", bag, "--overwrite", status=1).err
    )
    track(folder, "-o", "hands.jsonl", "--bag", bag, "--overwrite")
    assert len(lines((tmp_path / "hands.jsonl").read_text())) == FRAMES and DEPTH not in read_bag(
        bag
    )


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "hands.txt"], ".jsonl or .csv"),
        (["--video", "hands.mov"], ".mp4"),
        (["--bag", "hands.mcap"], "rosbag2 folder"),
        (["--fps", "0"], "--fps must be"),
        (["--workspace", "1,2,3"], "min x,y,z"),
        (["--side", "both"], "any, left, right"),
        (["--topic", "/depth"], "no topics"),
    ],
)
def test_a_bad_option_gets_one_line_and_writes_nothing(track, folder, tmp_path, arguments, words):
    (line,) = track(folder, *arguments, status=1).err.splitlines()
    assert line.startswith("error: ") and words in line and not any(tmp_path.iterdir())


def test_help_loads_no_numerical_library():
    program = "import sys, ipnet_ros.cli.main as m\n"
    program += "m.app(['--help'], standalone_mode=False); sys.exit('numpy' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0 and "track" in done.stdout
