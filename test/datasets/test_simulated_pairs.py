import numpy as np
import pytest

from ipnet_ros.camera.pair_crop import PAIR_HALF_M
from ipnet_ros.datasets.simulated_pairs import pair_sample
from ipnet_ros.hand.fit import fit_hand
from ipnet_ros.hand.skeleton import SIDES
from ipnet_ros.objects.models import OBJECT_NAMES, load_object


@pytest.fixture(scope="module")
def samples():
    return [pair_sample(index, 64, 64) for index in range(0, 160, 4)]


def surface(sample, where):
    return PAIR_HALF_M * sample["crop"][:3, where > 0].T


def test_a_sample_depends_on_its_index_alone(samples):
    assert all(
        np.array_equal(value, samples[1][name]) for name, value in pair_sample(4, 64, 64).items()
    )


def test_there_are_samples_of_one_hand_and_of_two(samples):
    assert {1, 2} <= {sample["present"].sum() for sample in samples}


def test_each_slot_holds_a_hand_of_its_side_even_in_a_mirrored_crop(samples):
    wins = []
    for sample in samples[:16]:
        for slot in np.flatnonzero(sample["present"]):
            joints = sample["joints"][slot].astype(np.float64)
            wins.append(
                np.argmin([np.abs(fit_hand(joints, side).joints - joints).mean() for side in SIDES])
                == slot
            )
    assert np.mean(wins) > 0.9


def test_the_objects_pose_puts_its_mesh_on_its_mask(samples):
    gaps = []
    for sample in (sample for sample in samples if sample["object_present"]):
        model = load_object(OBJECT_NAMES[int(sample["object"]) - 1])
        vertices = model.vertices @ sample["object_rotation"].T + sample["object_position"]
        seen = surface(sample, sample["object_mask"])[::5]
        gaps.append(np.median(np.linalg.norm(seen[:, None] - vertices, axis=2).min(axis=1)))
    assert len(gaps) > 3
    assert np.median(gaps) < 0.012
