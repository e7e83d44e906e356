import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ipnet_ros.geometry.rotations import align, quaternions, rotation_vector

TURNS = [*Rotation.random(20, 0).as_rotvec(), (0, 0, 0), (np.pi, 0, 0), (0, 0, np.pi)]


@pytest.mark.parametrize("thickness", [1.0, 0.0])
def test_alignment_agrees_with_scipy_for_solid_and_flat_sets(thickness):
    rng = np.random.default_rng(0)
    for turn in TURNS:
        points, weights = 0.05 * rng.normal(size=(7, 3)) * (1, 1, thickness), rng.uniform(0.1, 1, 7)
        targets = Rotation.from_rotvec(turn).apply(points) + 0.005 * rng.normal(size=(7, 3)) + 0.5
        centre, target_centre = (np.average(each, 0, weights) for each in (points, targets))
        expected = Rotation.align_vectors(targets - target_centre, points - centre, weights)[
            0
        ].as_matrix()
        rotation, shift = align(points, targets, weights)
        np.testing.assert_allclose(rotation, expected, atol=1e-9)
        np.testing.assert_allclose(rotation @ centre + shift, target_centre, atol=1e-9)


@pytest.mark.parametrize("spacing", [0.0, 0.01])
def test_points_on_a_line_or_in_one_place_still_give_a_rotation(spacing):
    points = spacing * np.outer(np.arange(4), (1.0, 0, 0))
    rotation, shift = align(points, points[:, ::-1].copy(), np.ones(4))
    np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-9)
    np.testing.assert_allclose(points @ rotation.T + shift, points[:, ::-1], atol=1e-9)


def test_quaternions_and_rotation_vectors_agree_with_scipy():
    turns = Rotation.from_rotvec(TURNS)
    np.testing.assert_allclose(
        np.abs((quaternions(turns.as_matrix()) * turns.as_quat()).sum(axis=1)), 1
    )
    for turn in turns[:-2]:
        np.testing.assert_allclose(rotation_vector(turn.as_matrix()), turn.as_rotvec(), atol=1e-12)
