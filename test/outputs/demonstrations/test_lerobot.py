"""The real LeRobot reads the data set and trains on it. `make test-lerobot` runs these."""

import base64
import io
import json
import os
import shutil
import socket

import cv2
import numpy as np
import pytest
from PIL import Image
from support.commands import run
from support.demonstrating import recorded_truth

pytest.importorskip("lerobot", reason="LeRobot has an environment of its own: make test-lerobot")

FPS = 15
TASK = "move the <red> block"


@pytest.fixture(scope="module", autouse=True)
def no_network():
    """Neither this process nor a worker may turn to the Hub: its address is a port of our own."""
    with socket.create_server(("127.0.0.1", 0)) as hub, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        yield
        hub.setblocking(False)
        with pytest.raises(BlockingIOError):
            hub.accept()


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    for seed in (101, 103):
        script = ("--script", "pick_and_place", "--seed", seed, "--fps", FPS)
        assert run("simulate", folder / str(seed), *script) == 0
    return sorted(folder.iterdir())


def export(takes, output, *options):
    sizes = ("--fps", FPS, "--rate", FPS, "--image-width", 160)
    return run("demonstrations", *takes, "-o", output, "--task", TASK, "-j", 1, *sizes, *options)


@pytest.fixture(scope="module")
def root(takes, tmp_path_factory):
    """Made in two runs, the second of which adds a recording, and one that lacks some colour."""
    output = tmp_path_factory.mktemp("set")
    spoiled = shutil.copytree(takes[0], tmp_path_factory.mktemp("spoiled") / "take")
    (spoiled / "colour" / "000030.jpg").write_bytes(b"not a picture")
    assert export(takes[:1], output) == 0
    assert export([takes[0], spoiled, takes[1]], output) == 0
    return output


def load(root, **keywords):
    from lerobot.datasets.lerobot_dataset import LeRobotDataset

    return LeRobotDataset("local/blocks", root=root, video_backend="pyav", **keywords)


def test_each_step_has_its_own_pose_picture_and_mask(root, takes):
    dataset = load(root)
    report = json.loads((root / "report.json").read_text())
    assert (dataset.num_episodes, dataset.num_frames) == (2, report["frames"])
    assert report["left_out"] == 1

    entries = [each["episodes"][0] for each in report["recordings"]]
    row = entries[0]["frames"] + 25
    step, following = dataset[row], dataset[row + 1]
    number = round(entries[2]["start"] * FPS) + 25
    _, tool, _ = recorded_truth(takes[1])
    assert step["task"] == TASK and step["episode_index"] == 1
    assert np.linalg.norm(step["observation.state"][:3].numpy() - tool[number]) < 0.015
    assert step["action"].tolist() == following["observation.state"].tolist()

    def difference_from(frame):
        picture = Image.open(takes[1] / "colour" / f"{frame:06d}.jpg").reduce(4)
        stored = 255 * step["observation.images.colour"].permute(1, 2, 0).numpy()
        return np.abs(stored - np.asarray(picture)).mean()

    assert min(range(number - 2, number + 3), key=difference_from) == number
    mask = np.asarray(Image.open(io.BytesIO(base64.b64decode(step["person_mask"]))))
    assert mask.shape == (120, 160) and 0.02 < mask.mean() < 0.5


def test_a_run_with_nothing_left_to_do_changes_no_data(root):
    def stamps():
        return {path: path.stat().st_mtime_ns for path in root.glob("[dmv]*/**/*.*")}

    before = stamps()
    recordings = json.loads((root / "parts" / "run.json").read_text())["recordings"]
    assert export(recordings, root) == 0
    assert before and stamps() == before


def test_a_recording_that_has_gone_takes_no_episode_with_it(takes, tmp_path, capsys):
    take, output = shutil.copytree(takes[0], tmp_path / "take"), tmp_path / "set"
    assert export([take], output, "--colour", "none", "--rate", 3) == 0
    shutil.rmtree(take)
    assert export([take], output, "--colour", "none", "--rate", 3) == 1
    assert "data set is left as it was" in capsys.readouterr().err
    assert load(output)[0]["observation.images.grey_depth"].shape == (3, 120, 160)


def test_depth_comes_back_to_a_few_millimetres(takes, tmp_path):
    assert export(takes[:1], tmp_path, "--depth", "--image-width", 640, "--rate", 5) == 0
    start = json.loads((tmp_path / "report.json").read_text())["recordings"][0]["episodes"][0][
        "start"
    ]
    recorded = cv2.imread(str(takes[0] / f"{round(start * FPS):06d}.png"), cv2.IMREAD_UNCHANGED)
    stored = load(tmp_path)[0]["observation.images.depth"][0].numpy()
    assert np.abs(stored - recorded)[recorded > 0].max() < 3


def test_act_trains_on_it(root):
    import torch
    from lerobot.policies.act.configuration_act import ACTConfig
    from lerobot.policies.factory import make_policy, make_pre_post_processors

    torch.manual_seed(0)
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    config = ACTConfig(
        chunk_size=10, n_action_steps=10, pretrained_backbone_weights=None, device="cpu"
    )
    dataset = load(root, delta_timestamps={"action": [step / FPS for step in range(10)]})
    policy = make_policy(config, ds_meta=dataset.meta).train()
    assert set(config.input_features) == {"observation.state", "observation.images.colour"}

    prepare, _ = make_pre_post_processors(config, dataset_stats=dataset.meta.stats)
    optimiser = torch.optim.AdamW(policy.parameters(), lr=1e-5)
    batches = iter(torch.utils.data.DataLoader(dataset, batch_size=4, shuffle=True))
    losses = []
    for _ in range(6):
        loss, _ = policy(prepare(next(batches)))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert np.isfinite(losses).all() and np.mean(losses[-2:]) < np.mean(losses[:2])
