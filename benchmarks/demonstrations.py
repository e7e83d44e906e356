"""Measures `ipnet demonstrations` on simulated recordings of a hand that moves a block.

    python benchmarks/demonstrations.py FOLDER           # the episodes, and their replay
    python benchmarks/demonstrations.py FOLDER --timing  # one job against two, on two free cores

FOLDER keeps the 20 recordings, and the tracks, for the next run. It needs the extra `robot`. With
`demonstrations` too, the figures come from the real data set, and otherwise from what the writer
would be given. The thresholds were chosen on the seeds 0 to 19 and 100 to 111.
"""

import argparse
import base64
import io
import json
import shutil
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import cv2
import mujoco
import numpy as np
from PIL import Image

from ipnet_ros import load_transforms
from ipnet_ros.cli.simulate import simulate
from ipnet_ros.geometry.transforms import transform_points
from ipnet_ros.hand.skeleton import INDEX_TIP, THUMB_TIP
from ipnet_ros.outputs.demonstrations.embodiment import poses_of
from ipnet_ros.outputs.demonstrations.folder import OutputFolder
from ipnet_ros.outputs.demonstrations.robot import as_the_robot_holds, replay
from ipnet_ros.simulation.scenes.solids import FIRST_HAND, FOREARM, FURNITURE, HELD
from ipnet_ros.simulation.sequence import PICK_AND_PLACE, Sequence
from ipnet_ros.sources.source import DEFAULT_FRAME_ID
from ipnet_ros.teleop.robot import SimulatedRobot, TableObject

SENSORS = ("active_stereo", "structured_light", "time_of_flight", "passive_stereo")
FPS = 30
PLACED_WITHIN_M = 0.03
HAS_LEROBOT = find_spec("lerobot") is not None


def drop_frames(recording):
    """The recorder stalls for 0.4 s while the block is carried."""
    for number in range(62, 74):
        (recording / f"{number:06d}.png").unlink()


def block_the_view(recording):
    """A board is held before the camera for 1.2 s, from just after the grasp."""
    for number in range(58, 94):
        cv2.imwrite(str(recording / f"{number:06d}.png"), np.full((480, 640), 300, np.uint16))


SPOILERS = {6: drop_frames, 13: block_the_view}


def side_of(seed):
    return "left" if seed % 5 == 4 else "right"


def make_recordings(folder, first_seed, count):
    """Every sensor in turn, and every fifth with the left hand."""
    recordings = []
    for number, seed in enumerate(range(first_seed, first_seed + count)):
        recording = folder / f"take_{seed}"
        if not recording.exists():
            sensor = SENSORS[seed % len(SENSORS)]
            simulate(recording, script=PICK_AND_PLACE, seed=seed, sensor=sensor, side=side_of(seed))
            if number in SPOILERS:
                SPOILERS[number](recording)
        recordings.append(recording)
    return recordings


def ipnet(*arguments):
    subprocess.run([sys.executable, "-m", "ipnet_ros.cli.main", *map(str, arguments)], check=True)


def export(recordings, output, *options):
    mode = () if HAS_LEROBOT else ("--report-only",)
    task = ("--task", "move the block")
    ipnet("demonstrations", *recordings, "-o", output, "--overwrite", *task, *mode, *options)


def episodes_of(output, recordings):
    """Yields each episode's recording, its start in seconds, and its states and last action."""
    report = json.loads((output / "report.json").read_text())
    if HAS_LEROBOT:
        import pandas

        table = pandas.read_parquet(output / "data")
    for recording, entry in zip(recordings, report["recordings"], strict=True):
        for number, episode in enumerate(entry["episodes"]):
            if episode["reason"]:
                continue
            if HAS_LEROBOT:
                steps = table[table["episode_index"] == episode["episode"]]
                states = np.vstack([steps["observation.state"].iloc[0], *steps["action"]])
            else:
                part = OutputFolder(output).part_folder(recording) / "part.json"
                states = json.loads(part.read_text())["episodes"][number]["states"]
            yield recording, episode["start"], np.array(states, np.float64)


class Truth:
    """What really happened in a recording, in the robot's frame."""

    def __init__(self, recording):
        lines = [json.loads(line) for line in (recording / "truth.jsonl").read_text().splitlines()]
        pose = load_transforms(recording / "transforms.yaml").lookup("base_link", DEFAULT_FRAME_ID)
        joints = np.array([line["hands"][0]["joints"] for line in lines])
        self.tool = transform_points(pose, joints[:, [THUMB_TIP, INDEX_TIP]].mean(axis=1))
        self.is_holding = np.array([line["hands"][0]["holding"] for line in lines])
        first, last = (pose @ line["objects"][0]["pose"] for line in (lines[0], lines[-1]))
        yaw = np.arctan2(first[1, 0], first[0, 0])
        self.block = TableObject("block", "box", lines[0]["objects"][0]["size"], first[:2, 3], yaw)
        self.goal = last[:3, 3]


def replay_poses(robot, states):
    poses = as_the_robot_holds(robot, poses_of(states))
    for _ in replay(robot, poses, states[:, -1], {}, FPS):
        pass


def replay_joints(robot, states):
    """The joints' servos get the actions as they are, with no inverse kinematics."""
    for name, position in zip(robot.arm_joints, states[0], strict=False):
        robot.data.joint(name).qpos = position
    for step, (*joints, gripper) in enumerate(states, 1):
        robot.command(gripper=gripper, joints=dict(zip(robot.arm_joints, joints, strict=True)))
        while robot.data.time < step / FPS:
            mujoco.mj_step(robot.model, robot.data)


def miss_of(truth, play, states):
    """Metres from where the robot leaves the block to where the hand did."""
    robot = SimulatedRobot("panda", [truth.block])
    play(robot, states)
    return np.linalg.norm(robot.body_pose("block")[:3, 3] - truth.goal)


def measure(folder, recordings):
    export(recordings, folder / "tools", "--jobs", 1)
    errors, offsets, misses = [], [], []
    for recording, start, states in episodes_of(folder / "tools", recordings):
        truth = Truth(recording)
        frames = round(start * FPS) + np.arange(len(states))
        errors.append(np.linalg.norm(states[:, :3] - truth.tool[frames], axis=1))
        changes = frames[1:][np.diff(states[:, -1]) != 0]
        true_changes = np.flatnonzero(np.diff(truth.is_holding)) + 1
        offsets.append(changes - true_changes if len(changes) == 2 else np.full(2, np.inf))
        misses.append(miss_of(truth, replay_poses, states))
        print(
            f"{recording.name}: tool {1000 * errors[-1].mean():4.1f} mm, grasp and release "
            f"{offsets[-1]} frames late, block {1000 * misses[-1]:.0f} mm from its goal"
        )
    print(f"{len(errors)} episodes from {len(recordings)} recordings")
    print(f"tool position: {1000 * np.concatenate(errors).mean():.1f} mm from the truth on average")
    print(f"grasps and releases: {np.abs(offsets).max():g} frames off at worst")
    print_replays("the tool's poses", misses)
    if HAS_LEROBOT:
        print_masks(folder / "tools")

    # The tracks are kept with the parts, so a copy of those saves tracking again.
    if not (folder / "joints").exists():
        shutil.copytree(folder / "tools" / "parts", folder / "joints" / "parts")
    export(recordings, folder / "joints", "--jobs", 1, "--robot", "panda")
    episodes = episodes_of(folder / "joints", recordings)
    print_replays("--robot panda", [miss_of(Truth(r), replay_joints, s) for r, _, s in episodes])


def print_masks(output):
    """How much of each kind of thing the masks cover, in every 20th step."""
    import pandas

    table = pandas.read_parquet(output / "data")
    labels, masks = [], []
    for entry in json.loads((output / "report.json").read_text())["recordings"]:
        seed = int(entry["name"].removeprefix("take_"))
        sequence = Sequence(seed, PICK_AND_PLACE, (side_of(seed),))
        for episode in entry["episodes"]:
            pngs = list(table["person_mask"][table["episode_index"] == episode["episode"]])
            for step in range(0, len(pngs), 20):
                masks.append(np.array(Image.open(io.BytesIO(base64.b64decode(pngs[step])))))
                labels.append(sequence.rendering_at(episode["start"] + step / FPS).labels)
    labels, masks = np.array(labels), np.array(masks)
    kinds = {"hand": FIRST_HAND, "bare forearm": FOREARM, "block": HELD, "table": FURNITURE}
    shares = (f"{masks[labels == label].mean():.1%} of the {name}" for name, label in kinds.items())
    print(f"the masks cover {', '.join(shares)}")


def print_replays(name, misses):
    placed = sum(miss < PLACED_WITHIN_M for miss in misses)
    print(
        f"replay of {name}: {placed} of {len(misses)} within 3 cm, "
        f"median {1000 * np.median(misses):.1f} mm"
    )


def time_jobs(folder, recordings):
    output = folder / "timing"
    commands = {
        "track": lambda jobs: ipnet("track", *recordings, "-o", output, "--jobs", jobs),
        "demonstrations": lambda jobs: export(recordings, output, "--jobs", jobs),
    }
    ipnet("track", recordings[0], "--frames", 10, "--json")  # It compiles, if it has to.
    for name, command in commands.items():
        seconds = []
        for jobs in (1, 2):
            shutil.rmtree(output, ignore_errors=True)
            started = time.monotonic()
            command(jobs)
            seconds.append(time.monotonic() - started)
        one, two = seconds
        print(f"{name}: {one:.1f} s with one job, {two:.1f} s with two: {two / one:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--timing", action="store_true")
    parser.add_argument("--seed", type=int, default=1000, help="the first")
    parser.add_argument("--count", type=int, default=20)
    arguments = parser.parse_args()
    folder = arguments.folder.absolute()
    recordings = make_recordings(folder, arguments.seed, arguments.count)
    (time_jobs if arguments.timing else measure)(folder, recordings)


if __name__ == "__main__":
    main()
