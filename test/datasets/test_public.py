import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.io import savemat
from support import made_up_datasets as made
from support.made_up_datasets import made_up

from ipnet_ros.array_pickle import load_records, realised
from ipnet_ros.datasets.public.catalogue import DATASETS, dataset_key
from ipnet_ros.datasets.public.dataset import Poses
from ipnet_ros.datasets.public.dexycb import split_of
from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.evaluation.public.metrics import Truth

REAL = Path(__file__).parents[3] / "shared" / "real" / "formats"
needs_real_files = pytest.mark.skipif(not REAL.is_dir(), reason="needs the published files")
NYU_TRAINED = [0, 1, 3, 5, 6, 7, 9, 11, 12, 13, 15, 17, 18, 19, 21, 23, 24, 25, 27, 28, 32, 30, 31]
# For each set: its first labelled training frame, the shot behind that, and the shot's hands as the
# set gives them.
EXPECTED = {
    "nyu": (
        0,
        lambda: made.shots(made.NYU)[0],
        lambda hands: [made.nyu_points(hands[0].joints)[NYU_TRAINED]],
    ),
    "icvl": (
        0,
        lambda: made.shots(made.ICVL, "left")[0],
        lambda hands: [made.icvl_points(hands[0].joints)],
    ),
    "msra": (0, lambda: made.shots()[0], lambda hands: [hands[0].joints]),
    "dexycb": (1, lambda: made.shots(made.SMALL, "left")[0], lambda hands: [hands[0].joints]),
    "ho3d": (0, lambda: made.pair_shots()[0], lambda hands: [hands[0].joints]),
    "h2o3d": (0, lambda: made.pair_shots()[0], lambda hands: [hands[1].joints, hands[0].joints]),
    "interhand": (
        0,
        lambda: made.pair_shots()[0],
        lambda hands: [hands[1].joints, hands[0].joints],
    ),
}


def opened(name, root, split="train"):
    return DATASETS[name](made_up(name, root), split, "p8" if name == "msra" else "")


@pytest.mark.parametrize("name", DATASETS)
def test_a_reader_gives_back_the_simulators_depth_and_joints(tmp_path, name):
    dataset = opened(name, tmp_path)
    index, shot, joints_of = EXPECTED[name]
    depth, hands, *_ = shot()
    labels = dataset.labels(index)
    np.testing.assert_allclose(labels.joints, joints_of(hands), atol=1e-5)
    assert labels.sides == (
        tuple(hand.side for hand in hands[::-1]) if dataset.hands == 2 else (hands[0].side,)
    )
    if dataset.has_depth:
        read = dataset.depth(index)
        millimetres = read if read.dtype.kind == "u" else 1000 * read
        np.testing.assert_allclose(millimetres[20:230, 10:300], depth[20:230, 10:300], atol=0.1)


@pytest.mark.parametrize("name", DATASETS)
def test_a_wrong_folder_is_told_the_layout(tmp_path, name):
    for folder in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError) as caught:
            DATASETS[name](folder)
        assert DATASETS[name].layout in str(caught.value)
        assert "\n" not in str(caught.value)


@pytest.mark.parametrize("name", DATASETS)
def test_results_are_read_as_they_were_written(tmp_path, name):
    dataset = opened(name, tmp_path)
    joints = Truth.of(dataset).joints
    path = tmp_path / f"results{dataset.results_suffix}"
    dataset.write_results(path, Poses(joints))
    expected = joints - joints[:, 1:, :1] if name == "h2o3d" else joints
    is_labelled = np.isfinite(expected)
    np.testing.assert_allclose(
        dataset.read_results(path).joints[is_labelled], expected[is_labelled], atol=1e-5
    )


@pytest.mark.parametrize("name", DATASETS)
def test_a_missed_hand_is_still_missed_when_its_results_are_read(tmp_path, name):
    dataset = opened(name, tmp_path)
    joints = Truth.of(dataset).joints
    path = tmp_path / f"results{dataset.results_suffix}"
    joints[1, -1] = np.nan
    dataset.write_results(path, Poses(joints))
    np.testing.assert_array_equal(np.isnan(dataset.read_results(path).joints), np.isnan(joints))


def test_the_root_may_be_the_splits_own_folder_but_not_the_other_splits(tmp_path):
    made_up("nyu", tmp_path)
    assert len(DATASETS["nyu"](tmp_path / "dataset" / "test")) == made.COUNT
    with pytest.raises(InputError, match="holds no test/joint_data"):
        DATASETS["nyu"](tmp_path / "dataset" / "train")


def test_two_releases_under_one_root_are_not_guessed_between(tmp_path):
    for release in ("HO3D_v2", "HO3D_v3"):
        made.save(tmp_path / release / "evaluation.txt", "SM1/0000")
    with pytest.raises(InputError, match=r"both .*v2 and .*v3"):
        DATASETS["ho3d"](tmp_path)


def test_names_setups_and_splits_list_their_choices(tmp_path):
    assert [dataset_key(name) for name in ("HO-3D", "MSRA15", "InterHand2.6M")] == [
        "ho3d",
        "msra",
        "interhand",
    ]
    with pytest.raises(OptionError, match="nyu, icvl"):
        dataset_key("dexycb_s1")
    with pytest.raises(OptionError, match="s0, s1, s2, s3"):
        DATASETS["dexycb"](tmp_path, "test", "s4")
    with pytest.raises(OptionError, match="train, test"):
        DATASETS["nyu"](tmp_path, "val")


def test_dexycbs_setups_split_the_sequences_as_published():
    everything = list(np.ndindex(10, 100, 8))
    for setup, counts in {
        "s0": (800, 40, 160),
        "s1": (700, 100, 200),
        "s2": (750, 125, 125),
        "s3": (750, 100, 150),
    }.items():
        splits = [
            split_of(setup, subject + 1, sequence, camera)
            for subject, sequence, camera in everything
        ]
        assert tuple(splits.count(split) / 8 for split in ("train", "val", "test")) == counts


def test_dexycb_counts_frames_without_a_hand_and_says_what_is_missing(tmp_path):
    dataset = opened("dexycb", tmp_path, "test")
    assert [dataset.labels(index).present for index in range(len(dataset))] == [
        (False,),
        *[(True,)] * made.COUNT,
    ]
    assert "sequences of subject 3" in dataset.remarks[0]


def test_training_leaves_out_icvls_rotated_copies_and_msras_tested_person(tmp_path):
    assert len(opened("icvl", tmp_path)) == made.COUNT
    assert {name[:2] for name in opened("msra", tmp_path).names} == {
        b"P%d" % person for person in range(8)
    }


def test_msra_says_which_gestures_and_people_are_missing(tmp_path):
    folder = made_up("msra", tmp_path) / "cvpr15_MSRAHandGestureDB"
    shutil.rmtree(folder / "P0")
    assert (
        "lacks P1/1, P1/2, P1/3 and 13 more" in DATASETS["msra"](tmp_path, "test", "p1").remarks[0]
    )
    assert "lacks P0, P1/1" in DATASETS["msra"](tmp_path).remarks[0]


def test_icvl_says_which_training_images_are_missing(tmp_path):
    assert not opened("icvl", tmp_path).remarks
    (tmp_path / "Training/Depth/201403121135/image_0001.png").unlink()
    dataset = DATASETS["icvl"](tmp_path, "train")
    assert len(dataset) == len(dataset.joints) == made.COUNT - 1
    assert "lacks 201403121135/image_0001.png" in dataset.remarks[0]


def test_ho3ds_truth_from_another_release_is_refused_with_both_counts(tmp_path):
    made.write_ho3d_truth(made_up("ho3d", tmp_path))
    made.save(tmp_path / "evaluation.txt", "SM1/0000")
    with pytest.raises(InputError, match=r"has 3 frames, but evaluation\.txt lists 1"):
        DATASETS["ho3d"](tmp_path)


def test_interhand_drops_what_is_not_valid(tmp_path):
    labels = opened("interhand", tmp_path).labels(made.COUNT - 1)
    assert labels.present == (False, True)
    assert np.isnan(labels.joints[0]).all()
    assert np.flatnonzero(np.isnan(labels.joints[1, :, 0])).tolist() == [4]


def test_ho3d_gives_the_object_and_survives_an_unlabelled_frame(tmp_path):
    dataset = opened("ho3d", tmp_path)
    np.testing.assert_allclose(dataset.labels(0).object.pose, made.pair_shots()[0][2], atol=1e-6)
    made.save(
        tmp_path / "train/SM1/meta/0000.pkl",
        pickle.dumps(dict.fromkeys(("handJoints3D", "camMat", "objRot"))),
    )
    assert dataset.labels(0).present == (False,)


@pytest.mark.parametrize("protocol", range(6))
def test_arrays_and_scalars_come_out_of_any_pickle(protocol):
    content = [
        np.arange(6.0).reshape(2, 3).T,
        np.float32(1.5),
        [np.int64(3), None],
        np.str_("mug"),
        np.zeros((0, 3)),
    ]
    np.testing.assert_equal(realised(load_records(pickle.dumps(content, protocol))), content)


def test_an_annotation_cannot_run_code(tmp_path):
    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    dataset = opened("ho3d", tmp_path)
    made.save(tmp_path / "train/SM1/meta/0000.pkl", pickle.dumps({"handJoints3D": MakesAFile()}))
    with pytest.raises(InputError, match=r"0000\.pkl: it refers to _?io\.open"):
        dataset.labels(0)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("nyu", "*.mat"),
        ("nyu", "*1.png"),
        ("msra", "*.bin"),
        ("dexycb", "*.npz"),
        ("interhand", "*camera.json"),
    ],
)
def test_a_file_that_is_cut_short_is_named(tmp_path, name, pattern):
    for path in made_up(name, tmp_path).rglob(pattern):
        path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(InputError, match=pattern[1:]):
        dataset = DATASETS[name](tmp_path)
        dataset.labels(0), dataset.depth(0)


def depths_behind_the_surface(dataset, index):
    labels = dataset.labels(index)
    columns, rows = np.rint(labels.intrinsics.project(labels.joints[0])).astype(int).T
    return labels.joints[0, :, 2] - dataset.depth(index)[rows, columns] / 1000


@needs_real_files
def test_nyus_real_labels_lie_on_the_hand(tmp_path):
    shutil.copy(REAL / "nyu" / "depth_1_0000001.png", tmp_path)
    savemat(
        tmp_path / "joint_data.mat",
        {"joint_uvd": np.loadtxt(REAL / "nyu" / "joint_uvd_1_0000001.txt")[None, None]},
    )
    assert np.mean(np.abs(depths_behind_the_surface(DATASETS["nyu"](tmp_path), 0)) < 0.03) > 0.9


@needs_real_files
def test_dexycbs_real_labels_lie_on_the_hand(tmp_path):
    # The calibration file is of camera 836212060125. The frame is of 840412060917, which also took
    # `grasp`.
    sequence = tmp_path / "20201002-subject-08" / "20201002_110227"
    calibration = tmp_path / "calibration/intrinsics"
    for folder in (sequence / "836212060125", sequence / "840412060917", calibration):
        shutil.copytree(REAL / "dexycb", folder, copy_function=shutil.copyfile)
        folder.chmod(0o755)
    matrix = yaml.safe_load((REAL.parent / "grasp" / "camera_info.yaml").read_text())[
        "camera_matrix"
    ]["data"]
    colour = {"fx": matrix[0], "fy": matrix[4], "ppx": matrix[2], "ppy": matrix[5]}
    made.save(calibration / "840412060917_640x480.yml", yaml.safe_dump({"color": colour}))
    made.save(sequence / "meta.yml", "num_frames: 46\nmano_sides: [right]")
    dataset = DATASETS["dexycb"](tmp_path, "test", "s1")
    assert dataset.labels(45).intrinsics.cx == pytest.approx(308.548, abs=1e-3)

    labels = dataset.labels(46 + 45)
    published = np.load(REAL / "dexycb" / "labels_000045.npz")
    pixels = labels.intrinsics.project(labels.joints)
    np.testing.assert_allclose(pixels, published["joint_2d"], atol=0.01)
    columns, rows = np.rint(pixels[0]).astype(int).T
    assert np.mean(published["seg"][rows, columns] == 255) > 0.9
    assert 0 < np.median(depths_behind_the_surface(dataset, 46 + 45)) < 0.03
