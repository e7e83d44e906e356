import numpy as np
import pytest
from made_up_hands import enclosed_volume, posed_hand, random_hand
from scipy.spatial.distance import cdist, pdist
from scipy.spatial.transform import Rotation

from ipnet_ros.errors import InputError
from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.model import FIRST_HINGE_BONE, load_hand_model
from ipnet_ros.hand.skeleton import BONES, FINGERS, SIDES, TIPS

MODEL = load_hand_model()
FLAT, MEAN = np.zeros(len(ANGLE_NAMES)), np.zeros(MODEL.shape_count)


def bone_lengths(joints):
    return np.array([np.linalg.norm(joints[end] - joints[start]) for start, end in BONES])


def winding_number(point, vertices, faces):
    a, b, c = (
        corner / np.linalg.norm(corner, axis=1, keepdims=True)
        for corner in (vertices - point)[faces.T]
    )
    cosines = 1 + (a * b + b * c + c * a).sum(axis=1)
    return np.arctan2((a * np.cross(b, c)).sum(axis=1), cosines).sum() / (2 * np.pi)


def test_the_mean_hand_has_manos_bone_lengths():
    expected = [
        [39.2, 31.6, 27.9, 36.1],
        [92.8, 34.2, 23.1, 24.2],
        [96.9, 32.9, 24.1, 27.1],
        [87.7, 30.2, 25.9, 24.7],
        [83.2, 21.7, 19.7, 21.0],
    ]
    np.testing.assert_allclose(
        1000 * bone_lengths(MODEL.rest_joints(MEAN)), np.ravel(expected), atol=0.5
    )


def test_shapes_span_adult_hands():
    shapes = np.random.default_rng(0).normal(size=(500, MODEL.shape_count))
    lengths = [MODEL.rest_joints(shape)[12, 0] for shape in shapes]
    assert np.mean(lengths) == pytest.approx(0.182, abs=0.003)
    assert np.std(lengths) == pytest.approx(0.012, abs=0.002)


@pytest.mark.parametrize("seed", range(3))
def test_joints_and_skin_match_a_chain_of_scipy_rotations(seed):
    state, rig, surface = random_hand(seed), MODEL.rig, MODEL.surface
    rest = rig.mean_joints + np.tensordot(state.shape, rig.joint_shapes, 1)
    bend = Rotation.from_rotvec([0.3, -0.8, 0.2])
    bones = np.tile(np.eye(4), (FIRST_HINGE_BONE + rig.pivots.size, 1, 1))
    bones[0, :3, :3], bones[1, :3, :3] = (
        bend.as_matrix(),
        Rotation.from_rotvec(bend.as_rotvec() / 2).as_matrix(),
    )
    hinges = bones[FIRST_HINGE_BONE:].reshape(5, -1, 4, 4)
    for finger, hinge in np.ndindex(rig.pivots.shape):
        turn = Rotation.from_rotvec(
            rig.axes[finger, hinge] * (rig.coupling[finger, hinge] @ state.angles)
        )
        local, pivot = np.eye(4), rest[rig.pivots[finger, hinge]]
        local[:3] = np.column_stack([turn.as_matrix(), pivot - turn.apply(pivot)])
        hinges[finger, hinge] = hinges[finger, hinge - 1] @ local if hinge else local

    carriers = hinges[:, rig.carriers, :3].reshape(20, 3, 4)
    joints = np.einsum("jab,jb->ja", carriers[..., :3], rest[1:]) + carriers[..., 3]
    np.testing.assert_allclose(MODEL.pose(state.angles, state.shape)[0][1:], joints, atol=1e-12)
    blended = np.einsum("vi,viab->vab", surface.weights, bones[surface.bones, :3])
    flat = surface.mean_vertices + np.tensordot(state.shape, surface.vertex_shapes, 1)
    vertices = np.einsum("vab,vb->va", blended[..., :3], flat) + blended[..., 3]
    np.testing.assert_allclose(
        MODEL.skin(state.angles, state.shape, bend.as_matrix()), vertices, atol=1e-6
    )


def test_no_pose_changes_a_bone_length():
    state = random_hand(0)
    np.testing.assert_allclose(
        bone_lengths(state.joints), bone_lengths(MODEL.rest_joints(state.shape)), atol=1e-12
    )


@pytest.mark.parametrize("side", SIDES)
def test_frames_are_proper_and_point_along_their_bones(side):
    state = random_hand(1, side, scale=0.8)
    np.testing.assert_allclose(np.linalg.det(state.rotations), 1.0)
    for start, end in [(0, 9), *(bone for bone in BONES if bone[0] != 0)]:
        bone = state.joints[end] - state.joints[start]
        np.testing.assert_allclose(
            state.rotations[start, :, 0], bone / np.linalg.norm(bone), atol=1e-9
        )


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("finger", FINGERS[1:])
def test_flexion_bends_away_from_the_back_and_abduction_towards_the_thumb(side, finger):
    pip = 4 * FINGERS.index(finger) + 2
    flat, bent = posed_hand(side), posed_hand(side, **{f"{finger}_pip_flexion": 90})
    np.testing.assert_allclose(bent.rotations[pip, :, 0], -flat.rotations[pip, :, 2], atol=1e-9)
    assert flat.rotations[pip, 2, 2] > 0.9
    spread = posed_hand(side, **{f"{finger}_mcp_abduction": 15})
    assert (spread.joints[pip, 1] - flat.joints[pip, 1]) * flat.joints[4, 1] > 0


def test_the_thumb_flexes_across_the_palm_and_abducts_out_of_it():
    flat = posed_hand().joints[4]
    assert posed_hand(thumb_cmc_flexion=30).joints[4, 1] < flat[1] - 0.03
    assert posed_hand(thumb_cmc_abduction=30).joints[4, 2] < flat[2] - 0.03


def test_a_left_hand_is_the_right_one_mirrored_with_its_skin_outside():
    right, left = (
        posed_hand("right", index_mcp_flexion=40),
        posed_hand("left", index_mcp_flexion=40),
    )
    np.testing.assert_allclose(left.vertices, right.vertices * [1, -1, 1])
    for state in (left, right):
        assert 300e-6 < enclosed_volume(state.vertices, state.faces) < 480e-6


@pytest.mark.parametrize("faces", [MODEL.faces, MODEL.arm_faces])
def test_meshes_are_closed(faces):
    edges = faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2).tolist()
    assert sorted(edges) == sorted(edge[::-1] for edge in edges)


@pytest.mark.parametrize("seed", range(5))
def test_joints_lie_inside_the_skin_and_tips_on_it(seed):
    state = random_hand(seed)
    inner = np.delete(state.joints, TIPS, axis=0)
    assert min(winding_number(joint, state.vertices, state.faces) for joint in inner) > 0.9
    assert cdist(state.joints[list(TIPS)], state.vertices).min(axis=1).max() < 0.003


def test_a_bent_wrist_moves_the_forearm_and_not_the_fingers():
    bend = Rotation.from_euler("y", 1.0)
    straight, bent = MODEL.skin(FLAT, MEAN), MODEL.skin(FLAT, MEAN, bend.as_matrix())
    forearm, fingers = straight[:, 0] < -0.04, straight[:, 0] > 0.04
    np.testing.assert_allclose(bent[forearm], bend.apply(straight[forearm]), atol=1e-6)
    np.testing.assert_array_equal(bent[fingers], straight[fingers])


def test_spread_vertices_cover_the_hand_evenly():
    vertices = posed_hand().vertices
    chosen = vertices[MODEL.spread_vertices(100)]
    assert cdist(vertices, chosen).min(axis=1).max() <= pdist(chosen).min() + 1e-6


def test_arrays_of_the_wrong_size_are_refused():
    with pytest.raises(InputError, match="angles"):
        MODEL.pose(FLAT[:-1], MEAN)
    with pytest.raises(InputError, match="shape"):
        MODEL.skin(FLAT, MEAN[:3])
