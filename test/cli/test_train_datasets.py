import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from made_up_mano import mano_arrays, write_mano
from support import made_up_datasets as made
from support.commands import figures_of, run
from support.made_up_datasets import made_up
from support.tiny_networks import TINY, tiny_network

from ipnet_ros import HandTracker
from ipnet_ros.atomic import write_atomically
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.errors import WeightsError
from ipnet_ros.estimators.hypothesis import Proposal, RunBudget
from ipnet_ros.runtime.export import export_network
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.training.checkpoint import read_checkpoint
from ipnet_ros.training.learner import Learner
from ipnet_ros.training.loop import Run
from ipnet_ros.training.options import Budget, Machine
from ipnet_ros.training.start import from_preset

MACHINE = ["--device", "cpu", "--threads", 1, "--validation-samples", 2]
IPNET = ["--network", "ipnet", "--config", json.dumps(TINY["ipnet"]), "--batch-size", 3, *MACHINE]
COLOUR = {
    "backbone": "unet",
    "crop_size": 32,
    "widths": [8, 8],
    "blocks": [0, 0],
    "image_width": 8,
    "width": 40,
    "hand_tokens": 8,
    "object_tokens": 4,
    "hand_token_widths": [8],
    "object_token_widths": [8],
    "heads": 1,
    "feed_forward": 8,
    "encoder_layers": 1,
}


pytestmark = pytest.mark.usefixtures("quick_export", "without_8_bits")


def on(name, root):
    return ["--dataset", name, "--root", made_up(name, root / name)]


def test_the_recipes_are_the_papers():
    def plan(dataset, network=None):
        start = from_preset(network, {}, None, {"dataset": dataset, "root": "."})
        return start.recipe, start.recipe.config, start.budget.epochs

    recipe, config, epochs = plan("dexycb")
    assert (recipe.optimiser, recipe.rate, recipe.batch_size, epochs, recipe.drop_at) == (
        "adamw",
        1e-3,
        32,
        15,
        10 / 15,
    )
    assert (config["backbone"], config["crop_size"], config["points"], config["stages"]) == (
        "convnext_tiny",
        128,
        1024,
        3,
    )
    assert plan("ho3d")[1]["cube_mm"] == 280
    assert plan("ho3d", "keypoint_transformer_paper")[1]["decoder_layers"] == 6
    recipe, config, epochs = plan("interhand")
    assert (config["representation"], recipe.batch_size, recipe.backbone_rate_share, epochs) == (
        "2.5d",
        78,
        0.1,
        50,
    )


def test_nyu_trains_by_its_schedule_and_is_scored_but_cannot_track(tmp_path, capsys, monkeypatch):
    rates = []
    step = Learner.step
    nyu = on("nyu", tmp_path)
    monkeypatch.setattr(
        Learner, "step", lambda self, batch, rate: rates.append(rate) or step(self, batch, rate)
    )
    figures = figures_of(
        capsys, "train", tmp_path / "run", *nyu, *IPNET, "--epochs", 6, "--rate", 0.01
    )
    assert figures["samples_seen"] == 6 * made.COUNT
    assert "presence_accuracy" not in figures
    assert rates == pytest.approx([1e-4, 2e-4, 3e-4, 4e-4, 5e-4, 6e-5])

    weights = tmp_path / "run" / "weights.safetensors"
    assert str(tmp_path) not in json.dumps(read_weights(weights).info.training)
    assert figures_of(capsys, "evaluate", *nyu, "--weights", weights)["joints_scored"] == 14
    with pytest.raises(WeightsError, match="gives 23 joints, and tracking needs 21"):
        HandTracker(weights=weights)
    assert (
        run("train", tmp_path / "other", "--start", weights, *on("icvl", tmp_path), *MACHINE) == 1
    )
    assert "not those of ICVL" in capsys.readouterr().err

    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    (point,) = (
        events.EventAccumulator(str(tmp_path / "run" / "tensorboard")).Reload().Scalars("epoch")
    )
    assert (point.step, point.value) == (6 * made.COUNT, 6)


def test_ho3d_weights_with_mano_track_with_their_own_cube_and_the_shipped_verdicts(tmp_path):
    pytest.importorskip("smplx")
    mano = write_mano(tmp_path / "MANO_RIGHT.pkl", mano_arrays())
    assert (
        run(
            "train",
            tmp_path / "run",
            *on("ho3d", tmp_path),
            *IPNET,
            "--epochs",
            1,
            "--mano-path",
            mano,
        )
        == 0
    )
    weights = tmp_path / "run" / "weights.safetensors"
    assert read_weights(weights).parameters["stages.1.mesh.hand.v_template"].any()

    own = HandTracker(weights=weights, device="cpu")
    shipped = HandTracker(device="cpu")
    depth, (hand,) = made.shots()[0]
    frame = DepthFrame(depth, made.SMALL)
    proposal = Proposal(hand.joints.mean(axis=0), hand.joints[9] - hand.joints[0], "right")
    (seen,) = own.estimator.estimate(frame, [proposal], RunBudget(1))
    (verdict,) = shipped.estimator.estimate(frame, [proposal], RunBudget(1))
    assert (seen.presence, seen.side_log_odds) == (verdict.presence, verdict.side_log_odds)
    assert seen.crop.half_m == 0.14
    # One step of training gives no pose that a robot should follow.
    assert seen.error > 0.025
    assert not any(own.track(depth, made.SMALL, number / 30) for number in range(5))


def test_21_joints_in_another_order_are_refused(tmp_path):
    fingers = np.arange(20).reshape(5, 4).tolist()
    export_network(
        tiny_network(joints={"hub": 20, "fingers": fingers}, stages=0, hand_model_stages=[]),
        tmp_path / "w",
    )
    with pytest.raises(WeightsError, match="another order"):
        HandTracker(weights=tmp_path / "w")


def test_a_killed_run_resumes_exactly_even_after_its_data_have_moved(tmp_path, monkeypatch):
    monkeypatch.setattr(Run, "export", lambda *_: {})
    arguments = [*on("dexycb", tmp_path), *IPNET, "--samples", 12]
    assert run("train", tmp_path / "whole", *arguments) == 0

    def die_in_the_third_save(path, content):
        saves.append(content)
        if len(saves) == 3:
            path.with_name("checkpoint.pt.partial").write_bytes(content[:1000])
            raise SystemExit(137)
        write_atomically(path, content)

    saves = []
    with monkeypatch.context() as patch:
        patch.setattr("ipnet_ros.training.loop.CHECKPOINT_SECONDS", 0)
        patch.setattr("ipnet_ros.training.checkpoint.write_atomically", die_in_the_third_save)
        assert run("train", tmp_path / "parts", *arguments) == 137
    shutil.move(tmp_path / "dexycb", tmp_path / "moved")
    assert run("train", tmp_path / "parts", "--resume", "--root", tmp_path / "moved", *MACHINE) == 0
    whole, parts = (
        read_checkpoint(tmp_path / name / "checkpoint.pt").learner for name in ("whole", "parts")
    )
    torch.testing.assert_close(parts["network"], whole["network"], rtol=0, atol=0)


def test_a_checkpoint_from_before_the_data_sets_still_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(Run, "export", lambda *_: {})
    as_it_was = json.dumps(TINY["ipnet"] | {"holding": False, "touching": False})
    assert run("train", tmp_path, *IPNET, "--config", as_it_was, "--samples", 3) == 0
    saved = torch.load(tmp_path / "checkpoint.pt")
    settings = ["network", "batch_size", "rate", "weight_decay", "optimiser", "paper_loss"]
    settings += ["warmup_steps", "decay", "seed"]
    saved["recipe"] = {name: saved["recipe"][name] for name in settings}
    saved["recipe"]["config"] = TINY["ipnet"]
    saved["budget"] = {"samples": 6, "minutes": None}
    torch.save(saved, tmp_path / "checkpoint.pt")
    assert run("train", tmp_path, "--resume", *MACHINE) == 0
    assert read_checkpoint(tmp_path / "checkpoint.pt").progress.samples_seen == 6


@pytest.mark.parametrize(
    ("name", "figure"), [("h2o3d", "mssd_mm"), ("interhand", "interacting_mm")]
)
def test_the_keypoint_transformer_trains_and_is_scored_in_colour(tmp_path, capsys, name, figure):
    data = on(name, tmp_path)
    network = ["--config", json.dumps(COLOUR), "--batch-size", 3]
    more = ["--ho3d-root", made_up("ho3d", tmp_path / "ho3d")] if name == "h2o3d" else []
    trained = figures_of(
        capsys, "train", tmp_path / "run", *data, *more, *network, "--epochs", 1, *MACHINE
    )
    weights = tmp_path / "run" / "weights.safetensors"
    assert read_weights(weights).info.config["warmup_samples"] == trained["samples_seen"] * (
        25 if more else 5
    )
    figures = figures_of(capsys, "evaluate", *data, "--weights", weights)
    assert figures["crop_centre"].startswith("true box")
    assert figures[figure] > 0 < figures["mrrpe_mm"]


def test_the_backbone_can_learn_more_slowly():
    start = from_preset(
        "ipnet", TINY["ipnet"], Budget(samples=2), {"optimiser": "adamw", "weight_decay": 0.0}
    )
    learner = Run(
        replace(start, recipe=replace(start.recipe, backbone_rate_share=0.1)), Machine("cpu")
    ).learner
    before = {name: p.clone() for name, p in learner.network.named_parameters()}
    samples = map(learner.task.sample, (0, 4))
    first, second = samples
    learner.step(
        {name: torch.tensor(np.array([first[name], second[name]])) for name in first}, 0.01
    )
    moves = {
        name: (p - before[name]).abs().max().item()
        for name, p in learner.network.named_parameters()
    }
    slow = max(move for name, move in moves.items() if name.startswith("backbone."))
    assert (slow, max(moves.values())) == pytest.approx((0.001, 0.01), rel=0.01)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--dataset", "nyu"], "needs --root"),
        (["--dataset", "nyu", "--root", "nowhere"], "joint_data.mat"),
        (["--dataset", "msra", "--root", "."], "--setup p0 to p8"),
        (
            ["--dataset", "interhand", "--root", ".", "--network", "paper"],
            "--network keypoint_transformer_paper",
        ),
        (["--root", ".", "--samples", 4], "need --dataset"),
        (["--epochs", 1], "no epochs"),
    ],
)
def test_bad_data_options_get_one_line_and_write_nothing(tmp_path, capsys, arguments, complaint):
    assert run("train", tmp_path / "run", *arguments, *MACHINE) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line
    assert not (tmp_path / "run").exists()
