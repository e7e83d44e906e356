"""`ipnet track` and `ipnet calibrate` with cameras whose poses matter."""

import json
from functools import cache

import av
import numpy as np
import pytest
from support.commands import figures_of, run
from support.recordings import PERIOD_NS, START_NS, write_bag, write_folder
from support.rigs import LENS, POSES, error_of, filmed, tf_message

import ipnet_ros.tracking.tracker
from ipnet_ros import HandTracker, load_transforms
from ipnet_ros.cdr import message_type
from ipnet_ros.geometry.rotations import degrees_between
from ipnet_ros.geometry.transforms import inverted, rigid_transform
from ipnet_ros.hand.measures import grasp_pose
from ipnet_ros.outputs.messages.geometry import make_header, make_pose
from ipnet_ros.outputs.messages.sensors import make_camera_info, make_image
from ipnet_ros.simulation.motion.cameras import swinging
from ipnet_ros.sources.transform_file import static_transform, write_transforms

FPS = 10**9 // PERIOD_NS
BOTH = ("left", "right")
NEAR_M = 0.015


@cache
def loaded_tracker(smoothing):
    return HandTracker(smoothing=smoothing, device="cpu")


@pytest.fixture(autouse=True)
def one_load_of_the_networks(monkeypatch):
    """These tests use the tracker's defaults, and loading would be most of their time."""

    def reused(smoothing, **_):
        loaded_tracker(smoothing).reset()
        return loaded_tracker(smoothing)

    monkeypatch.setattr(ipnet_ros.tracking.tracker, "HandTracker", reused)


def stamp_ns(seconds):
    return START_NS + round(seconds * 1e9)


def recorded(frames):
    for frame in frames:
        header, index = make_header(stamp_ns(frame.stamp), frame.camera), round(frame.stamp * FPS)
        yield f"/{frame.camera}/depth/camera_info", index, make_camera_info(header, LENS)
        yield f"/{frame.camera}/depth/image", index, make_image(header, frame.depth, "16UC1")


def bag_of(folder, *streams, kind="mcap"):
    messages = sorted((each for stream in streams for each in stream), key=lambda each: each[1])
    return write_bag(folder, kind, messages)


def folders_of(parent, frames):
    names = sorted({frame.camera for frame in frames})
    depths = {name: [frame.depth for frame in frames if frame.camera == name] for name in names}
    return [write_folder(parent / name, depths[name], LENS) for name in names]


def rig_file(folder, poses=POSES):
    links = [static_transform("base", name, pose) for name, pose in poses.items()]
    write_transforms(folder / "rig.yaml", links)
    return folder / "rig.yaml"


def tracked(capsys, *arguments):
    assert run("track", *arguments) == 0, capsys.readouterr().err
    printed = capsys.readouterr()
    return [json.loads(line) for line in printed.out.splitlines()], printed.err


def assert_follows(lines, frame):
    assert {line["frame_id"] for line in lines} == {"base"}
    (hand,) = lines[-1]["hands"]
    assert error_of(np.array(hand["joints"]), frame) < NEAR_M
    assert {each["track_id"] for line in lines for each in line["hands"]} == {hand["track_id"]}
    return hand


@pytest.mark.parametrize("kind", ["mcap", "ros1"])
def test_a_bags_tf_places_a_moving_camera_though_it_was_recorded_late(tmp_path, capsys, kind):
    frames = filmed(("head",), fps=FPS)
    mount = rigid_transform(np.eye(3), (0.1, 0, 0.05))
    times = np.arange(0.01, 0.4, 0.02)  # They begin after the first image, and miss every stamp.
    neck = [
        ("/tf", 4 + round(t * FPS), tf_message(stamp_ns(t), ("base", "neck", swinging(t) @ mount)))
        for t in times
    ]
    static = [("/tf_static", 60, tf_message(0, ("neck", "head", inverted(mount))))]
    bag = bag_of(tmp_path, recorded(frames), neck, static, kind=kind)
    lines, remarks = tracked(capsys, bag, "--target-frame", "base")
    hand = assert_follows(lines, frames[-1])
    assert np.linalg.norm(hand["linear_velocity"]) < 0.1
    assert len(lines) == len(frames) and not lines[0]["hands"]
    assert "begins 0.010 s after the stamp" in remarks and "1 left out" in remarks


def test_a_trajectory_file_places_a_moving_camera_until_it_ends(tmp_path, capsys):
    frames = filmed(("head",), fps=FPS)
    poses = [static_transform("", "", frame.world_from_camera) for frame in frames[:-1]]
    rows = [(n / FPS, *pose.translation, *pose.rotation) for n, pose in enumerate(poses)]
    np.savetxt(tmp_path / "poses.txt", rows)
    options = ("--trajectory", tmp_path / "poses.txt", "--target-frame", "base", "--fps", FPS)
    lines, _ = tracked(capsys, *folders_of(tmp_path, frames), *options)
    assert_follows(lines[:-1], frames[-1])
    assert not lines[-1]["hands"]


def test_folders_give_one_stream_and_a_bag_that_tracks_again_by_its_own_tf(tmp_path, capsys):
    frames = filmed(BOTH)
    outputs = (
        "-o",
        tmp_path / "hands.jsonl",
        "--bag",
        tmp_path / "bag",
        "--video",
        tmp_path / "v.mp4",
    )
    options = ("--transforms", rig_file(tmp_path), "--smoothing", "lag-free", *outputs)
    figures = figures_of(capsys, "track", *folders_of(tmp_path, frames), *options)
    lines = [json.loads(line) for line in (tmp_path / "hands.jsonl").read_text().splitlines()]
    assert_follows(lines, frames[-1])
    assert figures["frames"] == len(frames) == 2 * len(lines)
    assert (np.diff([line["stamp"] for line in lines]) > 0).all()
    with av.open(str(tmp_path / "v.mp4")) as video:
        assert [each.width for each in video.decode()] == [2 * LENS.width] * len(lines)

    topics = ("--topic", "/left/depth/image", "--topic", "/right/depth/image")
    again, _ = tracked(capsys, tmp_path / "bag", *topics, "--target-frame", "base")
    assert_follows(again, frames[-1])


def test_no_hand_is_followed_at_an_excluded_frame(tmp_path, capsys):
    frames = filmed()
    tool = rigid_transform(np.eye(3), frames[0].hands[0].joints.mean(axis=0) + 0.05)
    options = (*folders_of(tmp_path, frames), "--excluded-frame", "tool")
    options += ("--transforms", rig_file(tmp_path, POSES | {"tool": tool}))
    assert not any(line["hands"] for line in tracked(capsys, *options)[0])
    assert_follows(tracked(capsys, *options, "--excluded-radius", 0.03)[0], frames[-1])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["track", "left", "right"], "several cameras need their poses"),
        (["track", "left", "left", "--transforms", "rig.yaml"], "tell them apart with --frame-id"),
        (["track", "left", "right", "--frame-id", "a"], "once for each of the 2"),
        (
            ["track", "left", "--transforms", "rig.yaml", "--target-frame", "bsae"],
            "known frames: base,",
        ),
        (["track", "left", "--excluded-frame", "tool"], "tool has no pose"),
        (["calibrate", "left"], "name a second camera"),
        (["calibrate", "left", "right"], "right cannot be placed by left"),
        (["calibrate", "left", "--tool-topic", "/tcp"], "no bag has poses or points on /tcp"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(tmp_path, capsys, monkeypatch, arguments, words):
    folders_of(tmp_path, filmed(BOTH))
    rig_file(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert run(*arguments, "-o", "out.jsonl") == 1
    assert words in capsys.readouterr().err and not list(tmp_path.glob("out*"))


def assert_near(found, true):
    assert degrees_between(found[:3, :3], true[:3, :3]) < 3
    assert np.linalg.norm((found - true) @ (0, 0, 0.65, 1)) < 0.01


def test_two_cameras_on_a_desk_are_calibrated_into_the_robots_frame(tmp_path, capsys):
    waving = folders_of(tmp_path, filmed(BOTH, "roam", seconds=5, fps=15))
    cameras = tmp_path / "cameras.yaml"
    figures = figures_of(capsys, "calibrate", *waving, "--fps", 15, "-o", cameras)
    assert 0 < figures["quality"]["right"]["held_out_mm"] < 15
    assert_near(
        load_transforms(cameras).lookup("left", "right"), inverted(POSES["left"]) @ POSES["right"]
    )

    frames = filmed(("left",), "pinches", seconds=14, fps=10)
    tips = [(stamp_ns(each.stamp), grasp_pose(each.hands[0])) for each in frames]
    pose_stamped = message_type("geometry_msgs/PoseStamped")
    tool = [
        (
            "/tcp",
            (stamp - START_NS) // PERIOD_NS,
            pose_stamped(make_header(stamp, "base"), make_pose(tip)),
        )
        for stamp, tip in tips
    ]
    tool_tf = [
        ("/tf", (stamp - START_NS) // PERIOD_NS, tf_message(stamp, ("base", "tip", tip)))
        for stamp, tip in tips
    ]
    driver = [("/tf_static", 0, tf_message(0, ("left_link", "left", np.eye(4))))]
    bag = bag_of(tmp_path, recorded(frames), tool, tool_tf, driver, kind="sqlite3")
    by_topic, by_tf = tmp_path / "by_topic.yaml", tmp_path / "by_tf.yaml"
    assert run("calibrate", bag, "--tool-topic=/tcp", "--transforms", cameras, "-o", by_topic) == 0
    assert "--frame-id base --child-frame-id left_link" in capsys.readouterr().out
    # The second run replaces the pose in the robot's frame that the first has found.
    options = ("--tool-frame=tip", "--robot-frame=base", "--transforms", by_topic, "-o", by_tf)
    assert run("calibrate", bag, *options) == 0
    for file in (by_topic, by_tf):
        for name in BOTH:
            assert_near(load_transforms(file).lookup("base", name), POSES[name])


@pytest.mark.parametrize(
    ("option", "sources", "file"),
    [
        ("--cameras=2", ["camera_0", "camera_1"], ("--transforms", "transforms.yaml")),
        ("--moving", ["camera"], ("--trajectory", "trajectory.txt")),
    ],
)
def test_a_simulated_rig_is_tracked_to_its_truth(
    tmp_path, capsys, monkeypatch, option, sources, file
):
    assert run("simulate", tmp_path, option, "--frames", 8, "--script", "wave") == 0
    monkeypatch.chdir(tmp_path)
    lines, _ = tracked(capsys, *sources, *file)
    truth = json.loads((tmp_path / "truth.jsonl").read_text().splitlines()[-1])
    gaps = np.subtract(lines[-1]["hands"][0]["joints"], truth["hands"][0]["joints"])
    assert lines[-1]["frame_id"] == "world" and np.linalg.norm(gaps, axis=1).mean() < NEAR_M
