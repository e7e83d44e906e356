import json
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from made_up_mano import mano_arrays, write_mano
from scipy.spatial import KDTree
from scipy.spatial import procrustes as scipys_procrustes
from support import made_up_datasets as made
from support.commands import figures_of, run
from support.made_up_datasets import made_up

from ipnet_ros.datasets.public.catalogue import DATASETS
from ipnet_ros.datasets.public.colour_samples import ColourSamples
from ipnet_ros.datasets.public.dataset import Poses
from ipnet_ros.datasets.public.epochs import Epochs
from ipnet_ros.datasets.simulated import VALIDATION_START
from ipnet_ros.estimators.hypothesis import Hypothesis
from ipnet_ros.estimators.keypoint_transformer import KeypointEstimator
from ipnet_ros.evaluation.public.answers import Frame, answer_all
from ipnet_ros.evaluation.public.ipnet import IPNetMethod
from ipnet_ros.evaluation.public.keypoints import ColourMethod, DepthMethod
from ipnet_ros.evaluation.public.metrics import Truth, joint_errors, procrustes, summarise
from ipnet_ros.evaluation.public.objects import score_objects
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.runtime import load_network
from ipnet_ros.tracking.estimator_choice import weights_path

ICVL = Path(__file__).parents[3] / "shared" / "real" / "formats" / "icvl"
WITHOUT_TORCH = (
    "import sys; sys.modules['torch'] = None; from ipnet_ros.cli.main import main; main()"
)


def scored(dataset, change, **fields):
    truth = Truth.of(dataset)
    poses = Poses(change(truth.joints.copy()), **fields)
    return summarise(dataset, truth, poses, joint_errors(dataset, truth, poses))


def evaluate(capsys, name, root, *arguments):
    return figures_of(
        capsys, "evaluate", "--dataset", name, "--root", root, "--device", "cpu", *arguments
    )


@pytest.mark.skipif(not ICVL.is_dir(), reason="needs the published files")
def test_srnets_icvl_predictions_score_as_published_from_the_labels_alone():
    arguments = [
        "evaluate",
        "--dataset",
        "icvl",
        "--root",
        ICVL,
        "--predictions",
        ICVL / "srnet_predictions.txt",
    ]
    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_TORCH, *arguments, "--json"])
    assert round(json.loads(printed)["mean_error_mm"], 3) == 6.152


def test_procrustes_agrees_with_scipys():
    found, true = np.random.default_rng(0).normal(size=(2, 21, 3))
    standard, aligned, _ = scipys_procrustes(true, found)
    size = np.linalg.norm(true - true.mean(axis=0))
    np.testing.assert_allclose(
        procrustes(found, true) - true, size * (aligned - standard), atol=1e-12
    )


def test_a_shift_counts_only_in_the_absolute_figures(tmp_path):
    figures = scored(
        DATASETS["msra"](made_up("msra", tmp_path)),
        lambda joints: joints + np.array([0.015, 0, 0.02]),
    )
    assert figures["mean_error_mm"] == pytest.approx(25) == figures["joint_errors_mm"]["thumb_tip"]
    assert figures["auc"] == pytest.approx(0.5)
    assert figures["wrist_relative_mm"] + figures["procrustes_mm"] < 1e-3
    assert (figures["success"]["20_mm"], figures["success"]["30_mm"]) == (0, 1)


def test_a_missed_hand_fails_and_a_frame_without_one_does_not_count(tmp_path):
    def miss(joints):
        joints[1] = np.nan
        return joints

    figures = scored(DATASETS["dexycb"](made_up("dexycb", tmp_path)), miss)
    assert figures["found"] == figures["success"]["80_mm"] == pytest.approx(2 / 3) == figures["auc"]
    assert figures["mean_error_mm"] == 0
    assert figures["frames_scored"] == 3


def test_two_hands_are_aligned_apart_and_mrrpe_measures_between_them(tmp_path):
    def part(joints):
        joints[:, 0, :, 0] += 0.012
        joints[-1, 1, 1:, 1] += 0.021
        return joints

    dataset = DATASETS["interhand"](made_up("interhand", tmp_path))
    figures = scored(dataset, part, is_absolute=False, presence=np.ones((made.COUNT, 2), bool))
    assert "mean_error_mm" not in figures
    assert figures["handedness_accuracy"] == pytest.approx(2 / 3)
    expected = {"mrrpe_mm": 12, "interacting_mm": 0, "single_mm": 21 * 19 / 20}
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-3)


def test_handedness_leaves_out_frames_whose_hand_type_is_not_valid(tmp_path):
    path = made_up("interhand", tmp_path) / "annotations/test/InterHand2.6M_test_data.json"
    data = json.loads(path.read_text())
    data["annotations"][0]["hand_type_valid"] = 0
    path.write_text(json.dumps(data))
    figures = scored(
        DATASETS["interhand"](tmp_path),
        lambda joints: joints,
        presence=np.ones((made.COUNT, 2), bool),
    )
    assert figures["handedness_accuracy"] == 1 / 2


def test_mssd_counts_from_the_right_wrist_and_forgives_a_symmetry(tmp_path):
    dataset = DATASETS["h2o3d"](made_up("h2o3d", tmp_path))
    turned = dataset.labels(0).object.pose @ np.diag([-1, -1, 1, 1])
    turned[:3, 3] += (0.5, 0.5, 0.51)
    figures = score_objects(dataset, Poses(Truth.of(dataset).joints + 0.5, objects={0: turned}))
    assert figures["mssd_mm"] == pytest.approx(10, abs=1e-3)
    assert figures["objects_found"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(("name", "representation"), [("h2o3d", "bones"), ("interhand", "2.5d")])
def test_a_colour_network_that_gives_its_training_labels_scores_no_error(
    tmp_path, name, representation
):
    dataset = DATASETS[name](made_up(name, tmp_path), "train")
    objects = name == "h2o3d"
    samples = list(
        map(
            ColourSamples(Epochs([dataset]), 32, 16, objects, False),
            VALIDATION_START + np.arange(12),
        )
    )

    def recall(batch):
        seen = [
            next(each for each in samples if np.array_equal(each["crop"], image[:3]))
            for image in batch
        ]
        labels = {name: np.array([each[name] for each in seen]) for name in seen[0]}
        wrists = labels["joints"][:, 1, 0]
        outputs = {"joints": labels["joints"] - wrists[:, None, None], "pixels": labels["pixels"]}
        outputs |= {
            "presence": labels["present"] - 0.5,
            "object_position": labels["object_position"] - wrists,
        }
        return outputs | {
            "object_rotations": labels["object_rotation"][:, None],
            "object_scores": wrists[:, :1],
        }

    recall.config = {"crop_size": 32, "objects": objects, "representation": representation}
    poses = answer_all(dataset, ColourMethod(dataset, recall))
    figures = scored(dataset, lambda _: poses.joints, is_absolute=False, presence=poses.presence)
    assert figures["wrist_relative_mm"] + figures["mrrpe_mm"] < 0.01
    assert figures["handedness_accuracy"] == 1
    assert not objects or score_objects(dataset, poses)["mssd_mm"] < 0.01


def test_the_depth_keypoint_transformers_rough_object_is_refined(tmp_path, monkeypatch):
    dataset = DATASETS["h2o3d"](made_up("h2o3d", tmp_path), "train")
    labels = dataset.labels(0)
    rough = labels.object.pose + np.outer([0.015, 0, 0, 0], [0, 0, 0, 1])

    def estimate(_estimator, _frame, proposals, _budget):
        errors = np.full(21, 0.003)
        return [
            Hypothesis(
                labels.joints[SIDES.index(side)], errors, side, 5, 5, None, object_poses=(rough,)
            )
            for _, _, side in proposals
        ]

    monkeypatch.setattr(KeypointEstimator, "estimate", estimate)
    network = SimpleNamespace(config={"representation": "points", "objects": True, "crop_size": 32})
    guide = IPNetMethod(dataset, load_network(weights_path("", "ipnet")))
    (answer,) = DepthMethod(dataset, network, guide).answer([Frame(0, labels, dataset.depth(0))])
    np.testing.assert_array_equal(answer.joints, labels.joints)
    assert np.linalg.norm(answer.object[:3, 3] - labels.object.pose[:3, 3]) < 0.005


@pytest.mark.parametrize(
    ("name", "centre", "joints"), [("nyu", "true", 11), ("dexycb", "detector", 21)]
)
def test_the_shipped_weights_are_scored_where_their_joints_map(
    tmp_path, capsys, name, centre, joints
):
    figures = evaluate(capsys, name, made_up(name, tmp_path), "--centre", centre)
    assert (figures["crop_centre"], figures["joints_scored"], figures["found"]) == (
        centre,
        joints,
        1,
    )
    assert figures["mean_error_mm"] < 8


def test_dexycbs_submission_counts_every_frame_and_scores_the_same_again(tmp_path, capsys):
    root = made_up("dexycb", tmp_path)
    results = tmp_path / "s0.txt"
    first = evaluate(capsys, "dexycb", root, "--output", results)
    rows = np.loadtxt(results, delimiter=",")
    assert rows[:, 0].tolist() == [0, 1, 2, 3]
    np.testing.assert_allclose(
        rows[1, 1:], 1000 * made.shots(made.SMALL, "left")[0].hands[0].joints.ravel(), atol=15
    )
    again = evaluate(capsys, "dexycb", root, "--predictions", results)
    assert again["mean_error_mm"] == pytest.approx(first["mean_error_mm"], abs=1e-3)


def submission(path):
    with zipfile.ZipFile(path) as archive:
        return list(map(np.array, json.loads(archive.read("pred.json"))))


def test_ho3ds_submission_needs_no_joint_labels_and_can_hold_meshes(tmp_path, capsys):
    pytest.importorskip("smplx")
    root = made_up("ho3d", tmp_path)
    mano = write_mano(tmp_path / "MANO_RIGHT.pkl", mano_arrays())
    figures = evaluate(capsys, "ho3d", root, "--output", tmp_path / "pred.zip", "--mano-path", mano)
    assert figures["crop_centre"] == "published box and wrist"
    assert "mean_error_mm" not in figures
    joints, vertices = submission(tmp_path / "pred.zip")
    hand = made.pair_shots()[0][1][0]
    assert (
        np.linalg.norm(joints[0] - hand.joints[made.HO3D_ORDER] * made.FLIP, axis=1).mean() < 0.012
    )
    assert vertices.shape == (made.COUNT, 778, 3)
    assert KDTree(hand.vertices * made.FLIP).query(vertices[0])[0].mean() < 0.006
    made.write_ho3d_truth(root)
    assert (
        evaluate(capsys, "ho3d", root, "--predictions", tmp_path / "pred.zip")["scale_aligned_mm"]
        < 15
    )


def test_h2o3ds_submission_has_the_right_hand_first_and_its_wrist_at_the_origin(tmp_path, capsys):
    figures = evaluate(
        capsys, "h2o3d", made_up("h2o3d", tmp_path), "--output", tmp_path / "pred.zip"
    )
    (joints,) = submission(tmp_path / "pred.zip")
    right, left = made.pair_shots()[0][1]
    expected = np.hstack(
        [(hand.joints - right.joints[0])[made.HO3D_ORDER] * made.FLIP for hand in (right, left)]
    )
    assert np.abs(joints[0] - expected).mean() < 0.01
    assert figures["mrrpe_mm"] < 25


@pytest.fixture
def icvl(tmp_path):
    """The labels alone, and predictions that are the labels."""
    root = made_up("icvl", tmp_path / "whole") / "Testing"
    for name in ("test_seq_1.txt", "test_seq_2.txt"):
        made.save(tmp_path / "labels" / name, (root / name).read_bytes())
    made.save(
        tmp_path / "same.txt", b"".join(path.read_bytes() for path in sorted(root.glob("*.txt")))
    )
    return [
        "evaluate",
        "--dataset",
        "icvl",
        "--root",
        tmp_path / "labels",
        "--predictions",
        tmp_path / "same.txt",
    ]


def test_a_report_has_the_figures_and_pictures_even_without_images(tmp_path, capsys, icvl):
    pytest.importorskip("matplotlib")
    figures = figures_of(capsys, *icvl, "--report", tmp_path / "report")
    assert figures["mean_error_mm"] < 1e-3
    assert json.loads((tmp_path / "report/figures.json").read_text()) == figures
    assert all(
        cv2.imread(str(tmp_path / "report" / name)).std() > 5
        for name in ("curves.png", "worst_frames.png")
    )
    assert run(*icvl, "--report", tmp_path / "report") == 1
    assert "--overwrite" in capsys.readouterr().err


def test_an_overwritten_report_keeps_no_pictures_of_the_earlier_one(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    root = made_up("h2o3d", tmp_path / "data")
    results = tmp_path / "pred.zip"
    dataset = DATASETS["h2o3d"](root, "train")
    dataset.write_results(results, Poses(Truth.of(dataset).joints))
    for name in ("curves.png", "worst_frames.png", "notes.txt"):
        made.save(tmp_path / "report" / name, "earlier")
    evaluate(
        capsys,
        "h2o3d",
        root,
        "--predictions",
        results,
        "--report",
        tmp_path / "report",
        "--overwrite",
    )
    assert {path.name for path in (tmp_path / "report").iterdir()} == {"figures.json", "notes.txt"}


def test_a_network_without_the_images_is_told_the_layout(capsys, icvl):
    assert run(*icvl[:-2], "--device", "cpu") == 1
    assert "holds no test_seq_1/image_0000.png; ICVL unpacks to" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "arguments", "complaint"),
    [
        ("100 " * 48, [], "has 1 frames, but ICVL's test split (setup both) has 3"),
        ("\n" + "100 " * 42, [], "line 2: expected 48 numbers, but it has 42"),
        (("-40 20 300 " * 16 + "\n") * 3, [], "u and v in pixels"),
        ("", ["--centre", "true"], "--centre does not go with --predictions"),
        ("", ["--streams"], "--streams does not go with --dataset"),
        ("", ["--output", "results.zip"], ".txt file"),
    ],
)
def test_wrong_predictions_and_options_get_one_line(
    tmp_path, capsys, icvl, content, arguments, complaint
):
    made.save(tmp_path / "same.txt", content)
    assert run(*icvl, *arguments) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert complaint in line
