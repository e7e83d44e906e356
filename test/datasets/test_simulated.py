import numpy as np
from scipy.spatial import cKDTree

from ipnet_ros.camera.crop import CUBE_HALF_M
from ipnet_ros.datasets.simulated_crops import pose_sample
from ipnet_ros.datasets.simulated_overviews import detector_sample

APART = 257  # Neighbouring samples share their scenes. This far apart, each has its own.


def test_a_sample_depends_only_on_its_index():
    first = pose_sample(5, 32)
    pose_sample(1000, 32), pose_sample(2000, 32)
    assert all(np.array_equal(first[name], value) for name, value in pose_sample(5, 32).items())


def test_labels_lie_on_the_crop_and_have_the_handedness_they_claim():
    samples = [pose_sample(index, 64) for index in APART * np.arange(150)]
    assert all(np.isfinite(value).all() for sample in samples for value in sample.values())
    hands = [sample for sample in samples if sample["present"]]
    assert 0.7 < len(hands) / len(samples) < 0.97
    for sample in hands:
        crop, joints = sample["crop"], sample["joints"]
        gaps = cKDTree(crop[:3, crop[3] > 0].T).query(sample["vertices"])[0] * CUBE_HALF_M
        assert gaps.min() < 0.006
        # The thumb's base lies on the palm's side of the plane through the wrist and two knuckles.
        handedness = np.linalg.det(joints[[9, 5, 1]] - joints[0])
        assert (handedness < 0) == bool(sample["is_right"])


def test_detector_targets_point_from_the_peak_to_a_place_inside_it():
    samples = [detector_sample(index) for index in APART * np.arange(50)]
    peaks = [
        (s["fields"][:, y, x], s["field_weight"][0, y, x])
        for s in samples
        for y, x in np.argwhere(s["heat"][0] == 1)
    ]
    assert 25 < len(peaks) < 75
    assert all(np.abs(fields[:2]).max() <= 0.5 for fields, weight in peaks if weight)
    assert all(np.isfinite(value).all() for sample in samples for value in sample.values())


def test_a_crop_is_labelled_as_touching_only_where_a_second_hand_is_near():
    def share_touching(kind):
        samples = [pose_sample(index, 32, {kind: 1.0}) for index in APART * np.arange(20)]
        return np.mean([sample["touching"] for sample in samples if sample["touching_weight"]])

    assert share_touching("touching") > 0.6
    assert share_touching("holding") < 0.15
