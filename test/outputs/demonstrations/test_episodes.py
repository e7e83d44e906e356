import numpy as np
import pytest
from support.demonstrating import FPS, task, true_hand, true_tracks
from support.robot_hand import JOINTS, write_robot_hand

from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.outputs.demonstrations.embodiment import make_embodiments, poses_of, state_names
from ipnet_ros.outputs.demonstrations.episodes import choose_hands, find_episodes, find_world
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions


def episodes_of(tracks, **options):
    options = DemonstrationOptions(task="move the block", **options)
    embodiments = make_embodiments(options)
    paths, _ = choose_hands(tracks, options, embodiments)
    return find_episodes(tracks, find_world(tracks), paths, options, embodiments)


def true_poses(episode, side="right"):
    frames = round(episode.start * FPS) + np.arange(len(episode.states))
    return np.array([true_hand(frame, side).grasp_pose for frame in frames])


def test_a_long_recording_splits_where_the_hand_rests():
    first, second = episodes_of(true_tracks(300))
    timing = task().timing
    assert first.reason == second.reason == ""
    assert (first.start, first.end) == pytest.approx((timing.start, timing.end), abs=0.25)
    assert second.start == pytest.approx(first.start + 5, abs=0.04)
    assert poses_of(first.states) == pytest.approx(true_poses(first))
    times = first.start + np.arange(len(first.states)) / FPS
    assert first.states[:, -1].tolist() == [not task().is_holding(each) for each in times]
    assert len(episodes_of(true_tracks(300), rest=3)) == 1


def test_it_splits_where_the_hand_leaves_and_comes_back_as_another_track():
    tracks = true_tracks(300, unseen=range(115, 170), changes=lambda f: {"track_id": 1 + f // 150})
    assert [each.reason for each in episodes_of(tracks)] == ["", ""]


@pytest.mark.parametrize(
    ("spoiling", "reason"),
    [
        ({"unseen": range(25, 29)}, "gap: the right hand is not seen for 0.17 s from 0.80 s"),
        ({"unseen": range(55, 100)}, "gap: the right hand is not seen for 1.53 s"),
        ({"unseen": range(70, 150)}, "gap: the right hand is not seen for 2.37 s"),
        ({"unseen": range(70)}, "gap: the right hand is not seen for 2.03 s"),
        ({"changes": lambda f: {"track_id": 1 + (f >= 60)}}, "change of id"),
        ({"changes": lambda f: {"confidence": 0.6} if 60 <= f < 70 else {}}, "doubtful"),
        ({"changes": lambda f: {"confidence": 0.6} if f >= 70 else {}}, "doubtful"),
        ({"frames": 38}, "too short"),
    ],
)
def test_a_spoiled_episode_is_left_out_whole(spoiling, reason):
    (episode,) = episodes_of(true_tracks(**spoiling))
    assert episode.reason.startswith(reason)


def test_a_hand_may_carry_a_thing_out_of_the_image():
    (episode,) = episodes_of(true_tracks(unseen=range(75, 150), at_edge=range(70, 75)))
    assert (episode.reason, episode.end, episode.states[-1, -1]) == ("", 74 / FPS, 0)


def test_two_missing_frames_are_bridged_and_counted():
    (episode,) = episodes_of(true_tracks(unseen=(66, 67)))
    assert (episode.reason, episode.missing_frames) == ("", 2)
    assert episode.states[:, :3] == pytest.approx(true_poses(episode)[:, :3, 3], abs=0.003)


def test_the_rate_and_the_speed_set_the_steps():
    (whole,) = episodes_of(true_tracks())
    (sparse,) = episodes_of(true_tracks(), rate=10)
    (slow,) = episodes_of(true_tracks(), speed=0.5)
    assert sparse.states == pytest.approx(whole.states[::3])
    assert slow.states[::2] == pytest.approx(whole.states)


def test_the_tool_is_offset_and_kept_over_the_table():
    (episode,) = episodes_of(true_tracks(), tool_offset=(0.03, 0, 0, 90, 0, 0), clearance=0.02)
    poses, truth = poses_of(episode.states), true_poses(episode)
    expected = truth[:, :3, 3] + 0.03 * truth[:, :3, 0]
    assert expected[:, 2].min() < 0.01
    expected[:, 2] = np.maximum(expected[:, 2], 0.02)
    assert poses[:, :3, 3] == pytest.approx(expected)
    assert poses[:, :3, :3] == pytest.approx(truth[:, :3, :3] @ turn(0, np.pi / 2))


def test_two_hands_give_two_tools_and_one_is_chosen_by_its_motion():
    (episode,) = episodes_of(true_tracks(sides=("left", "right")), side="both")
    names = state_names(make_embodiments(DemonstrationOptions(task="both", side="both")))
    assert names[::10] == ["left_x", "right_x"] and len(names) == episode.states.shape[1]
    assert poses_of(episode.states) == pytest.approx(true_poses(episode, "left"))
    assert poses_of(episode.states[:, 10:]) == pytest.approx(true_poses(episode, "right"))

    assert episodes_of(true_tracks(sides=("left",)))[0].sides == ["left"]
    with pytest.raises(InputError, match="no left hand"):
        episodes_of(true_tracks(), side="both")


def test_a_robot_hand_gives_its_wrist_and_fingers_which_close_for_the_grasp(tmp_path):
    pytest.importorskip("dex_retargeting")
    config = str(write_robot_hand(tmp_path))
    (episode,) = episodes_of(true_tracks(), retarget=(config,), rate=5)
    first_frame = round(episode.start * FPS)
    assert episode.states[0, :3] == pytest.approx(true_hand(first_frame).state.position)
    names = state_names(make_embodiments(DemonstrationOptions(task="x", retarget=(config,))))
    assert set(names[9:]) >= set(JOINTS) and len(names) == episode.states.shape[1]
    bends = episode.states[:, [names.index("index_base"), names.index("thumb_base")]].sum(axis=1)
    is_closed = episode.tools[0, :, -1] == 0
    assert bends[is_closed].min() > bends[~is_closed].mean() + 0.1


def test_a_robots_joints_put_its_tool_on_the_path():
    mujoco = pytest.importorskip("mujoco")
    from ipnet_ros.teleop.robot import SimulatedRobot

    (episode,) = episodes_of(true_tracks(), robot="panda")
    assert episode.reason == "" and episode.states.shape[1] == 8
    robot, grasp = SimulatedRobot("panda", ()), episode.states[:, -1].argmin() + 3
    robot.data.qpos[:7] = episode.states[grasp, :7]
    mujoco.mj_kinematics(robot.model, robot.data)
    assert robot.tool_pose[:3, 3] == pytest.approx(true_poses(episode)[grasp, :3, 3], abs=0.004)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"tool_offset": (-1, 0, 0)}, "the robot cannot reach"),
        ({"speed": 2, "tool_offset": (-0.1, 0, 0)}, "the robot cannot follow"),
        ({"tool_offset": (0.02, 0, 0, 0, 0, 80), "clearance": 0}, "the robot hits the table"),
    ],
)
def test_what_the_robot_cannot_do_is_left_out(options, reason):
    pytest.importorskip("mujoco")
    (episode,) = episodes_of(true_tracks(), robot="panda", **options)
    assert episode.reason.startswith(reason)


@pytest.mark.parametrize(
    "options",
    [
        {"task": " "},
        {"tool_offset": (30, 0, 0)},
        {"tool_offset": (0, 0)},
        {"tool_offset": (0, 0, float("nan"))},
        {"clearance": float("nan")},
        {"robot": "panda", "side": "both"},
        {"retarget": ("allegro_hand_right",), "side": "both"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(OptionError):
        DemonstrationOptions(**{"task": "move", **options})
