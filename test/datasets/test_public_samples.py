import numpy as np
import pytest
from made_up_mano import mano_arrays, write_mano
from scipy.spatial import KDTree
from support import made_up_datasets as made
from support.made_up_datasets import made_up

from ipnet_ros.datasets.public.catalogue import DATASETS
from ipnet_ros.datasets.public.colour_samples import ColourCrop, ColourSamples
from ipnet_ros.datasets.public.dataset import ManoLabel
from ipnet_ros.datasets.public.depth_samples import DepthSamples
from ipnet_ros.datasets.public.epochs import Epochs
from ipnet_ros.datasets.simulated import VALIDATION_START
from ipnet_ros.errors import InputError
from ipnet_ros.hand.fit import fit_hand
from ipnet_ros.hand.mano import load_mano
from ipnet_ros.training.dataset_recipes import open_epochs
from ipnet_ros.training.options import Recipe


def epochs_of(name, root):
    return Epochs([DATASETS[name](made_up(name, root), "train", "p0" if name == "msra" else "")])


def gaps_to_the_surface(sample, points):
    x, y, z, mask = sample["crop"].reshape(4, -1)
    return KDTree(np.column_stack([x, y, z])[mask > 0]).query(points)[0]


def test_an_epoch_shows_each_frame_once_in_a_new_order(tmp_path):
    epochs = epochs_of("msra", tmp_path)
    first, second = np.reshape(
        [epochs.draw(index, lambda _: True).frame for index in range(2 * len(epochs))], (2, -1)
    )
    assert sorted(first) == sorted(second) == list(range(len(epochs)))
    assert (first != second).any()
    with pytest.raises(InputError, match="labelled hand"):
        epochs.draw(0, lambda _: False)


def test_a_damaged_validation_split_is_named_and_not_taken_for_an_absent_one(tmp_path):
    made.save(made_up("interhand", tmp_path) / "annotations/val/InterHand2.6M_val_camera.json", "{")
    (remark,) = open_epochs(Recipe(dataset="interhand", root=str(tmp_path))).training[0].remarks
    assert "of training frames" in remark
    assert "val_camera.json" in remark


@pytest.mark.parametrize("name", ["nyu", "icvl", "dexycb"])
def test_labels_and_mesh_follow_the_crop_through_every_treatment(tmp_path, name):
    samples = DepthSamples(epochs_of(name, tmp_path), 64, 0.125, 100)
    drawn = list(map(samples, range(12)))
    for sample in drawn:
        assert np.median(gaps_to_the_surface(sample, sample["joints"])) < 0.1
        assert np.median(gaps_to_the_surface(sample, sample["vertices"])) < 0.12
    centres = np.abs([sample["joints"].mean(axis=0) for sample in drawn]).max(axis=1)
    assert centres.min() < 1e-5 < centres.max() < 0.14


def test_a_left_hand_is_shown_as_a_right_one(tmp_path):
    samples = DepthSamples(epochs_of("icvl", tmp_path), 32, 0.125, 0)
    joints = DATASETS["icvl"].skeleton.to_ours(samples(VALIDATION_START)["joints"] * 0.125)
    misses = {
        side: np.abs(fit_hand(joints, side).joints - joints).mean() for side in ("left", "right")
    }
    assert misses["right"] < misses["left"]


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_sets_own_mano_labels_give_the_mesh_unless_they_miss_its_joints(
    tmp_path, monkeypatch, side
):
    pytest.importorskip("smplx")
    arrays = mano_arrays()
    epochs = epochs_of("dexycb", tmp_path)
    path = write_mano(tmp_path / "MANO_RIGHT.pkl", arrays)
    dataset = epochs.training[0]
    hand = made.shots(side=side)[0][1][0]
    labels = dataset.labels(1)._replace(joints=hand.joints[None], sides=(side,))
    mano = load_mano(path)
    monkeypatch.setattr(dataset, "labels", lambda _: labels)
    monkeypatch.setattr(dataset, "depth", lambda _: made.shots(side=side)[0].depth)
    samples = DepthSamples(epochs, 32, 0.125, 778, path)
    fitted = samples(VALIDATION_START)  # The made-up set's parameters are arbitrary.
    assert np.median(gaps_to_the_surface(fitted, fitted["vertices"])) < 0.12

    pose, shape, _ = mano.fit(hand)
    pose[-3:] += 0.3  # Moves the thumb's tip alone.
    as_right = pose[3:] * np.tile([1, -1, -1] if side == "left" else [1, 1, 1], 15)
    components = np.linalg.solve(arrays["hands_components"].T, as_right - arrays["hands_mean"])
    monkeypatch.setattr(dataset, "mano", lambda _: ManoLabel(pose[:3], components, "pca", shape))
    moves = np.linalg.norm(samples(VALIDATION_START)["vertices"] - fitted["vertices"], axis=1)
    assert np.median(moves) < 0.02
    assert moves[744] > 0.05


def test_the_colour_crop_maps_pixels_as_it_maps_the_image():
    image = np.zeros((240, 320), np.float32)
    spot = np.array([150.0, 90.0])
    image[88:93, 148:153] = 1
    for crop in (
        ColourCrop(np.array([140.0, 100.0]), 40),
        ColourCrop(np.array([140.0, 100.0]), 40, 0.7, True),
    ):
        cut = crop.cut(image, 128)
        centroid = (np.indices(cut.shape)[::-1] * cut).sum(axis=(1, 2)) / cut.sum()
        np.testing.assert_allclose((2 * centroid + 1) / 128 - 1, crop.from_pixels(spot), atol=2e-3)
        np.testing.assert_allclose(crop.to_pixels(crop.from_pixels(spot)), spot)


def test_colour_samples_turn_and_mirror_their_labels_with_the_image(tmp_path):
    samples = ColourSamples(epochs_of("h2o3d", tmp_path), 32, 32, objects=True, angles=False)
    with_poses = []
    for sample in map(samples, range(12)):
        for joints, pixels, side in zip(
            sample["joints"], sample["pixels"], ("left", "right"), strict=True
        ):
            assert np.abs(fit_hand(joints, side).joints - joints).mean() < 0.001
            flat, seen = (each - each.mean(axis=0) for each in (joints[:, :2], pixels))
            assert (flat * seen).sum() > 0.9 * np.linalg.norm(flat) * np.linalg.norm(seen)
        from_wrist = (sample["joints"][1, 0] - sample["object_position"]) @ sample[
            "object_rotation"
        ]
        with_poses += [from_wrist] * int(sample["object_present"])
    true = [
        (hands[0].joints[0] - pose[:3, 3]) @ pose[:3, :3] for _, hands, pose in made.pair_shots()
    ]
    assert 0 < len(with_poses) < 12
    assert KDTree(true).query(with_poses)[0].max() < 1e-5
