"""Bakes ipnet_ros/assets/hand_model.npz from anny's CC0 assets.

    pip install anny==0.6.2
    python tools/bake_hand_model.py --cache anny_arms.npz --output hand_model.npz

Trained weights belong to one hand model: a changed asset means training again.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from anny_arms import load_arms
from arm_geometry import closed, relaxation, rim, section_centre, smoothstep, vertex_normals
from hand_rig import (
    ARCH,
    BASE_HALF,
    BASE_JOINTS,
    BONE_LENGTHS,
    END_HALF,
    FINGER_FRAMES,
    HAND_LENGTH,
    HINGES,
    MIDDLE_HALF,
    MM,
    flat_joints,
    rig_arrays,
)
from scipy.interpolate import RBFInterpolator
from scipy.spatial.transform import Rotation
from skin_weights import skin_weights, sparse

from ipnet_ros.geometry.rotations import frame_along
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.model import FIRST_HINGE_BONE, FOREARM_BONE, HALF_WRIST_BONE

SHAPES = 12
LENGTH_DEVIATION = 12 * MM
# MakeHuman's hand is leaner than most, so flesh is added: all over, on each finger, and in pads.
FLESH = 0.6 * MM
FLESH_DEVIATION = 0.7 * MM
FINGER_FLESH = MM * np.array([1.4, 0.6, 0.6, 0.7, 0.7])
PADS = (  # Centre, radii and thickness in mm.
    ((84, -3, -16), (15, 38, 11), 2.5),  # Under the knuckles.
    ((36, 22, -25), (22, 16, 13), 3.0),  # The thumb's ball.
    ((38, -28, -20), (28, 13, 14), 2.0),  # The heel under the little finger.
)
# The thumb's web is a deep fold that turns inside out when skinned, so it is smoothed and pulled.
WEB = MM * np.array([63, 37, -5])
WEB_RADII = MM * np.array([15, 11, 16])
WEB_PULL = MM * np.array([5, 3, 0])
# MakeHuman's knuckle pivots lie almost at the webs.
KNUCKLE_SETBACKS = MM * np.array([7.0, 3.0, 5.0, 7.0])
HAND_ENDS_AT = -16 * MM
COMMON_PALM_LENGTH = 101 * MM
BASES = [1, 5, 9, 13, 17]  # the first joint of each finger
TIPS = slice(4, None, 4)
BEFORE_TIPS = slice(3, None, 4)
UP = np.array([0.0, 0.0, 1.0])


class Arms(NamedTuple):
    """MakeHuman's arms in their own relaxed pose, scaled to one size, in the wrist frame."""

    vertices: np.ndarray  # (people, V, 3)
    sizes: np.ndarray  # (people,) in standard deviations
    faces: np.ndarray
    on_finger: np.ndarray  # (V, 5): how much each vertex is on the free part of each finger
    heads: dict[str, np.ndarray]  # MakeHuman's mean pivots


def aligned_arms(sampled: dict[str, np.ndarray]) -> Arms:
    """Brings the arms that `load_arms` gives into one frame and to one size, and crops them."""
    bones = sampled["bones"].tolist()
    wrist, index, middle, little = (
        sampled["heads"][:, bones.index(name)]
        for name in ("wrist", "finger2-1", "finger3-1", "finger5-1")
    )
    frames = frame_along(middle - wrist, np.cross(middle - wrist, index - little))
    sizes = np.linalg.norm(middle - wrist, axis=1)
    to_common = frames * (COMMON_PALM_LENGTH / sizes)[:, None, None]
    vertices = (sampled["vertices"] - wrist[:, None]) @ to_common
    heads = (sampled["heads"] - wrist[:, None]) @ to_common
    pivots = dict(zip(bones, heads.mean(axis=0), strict=True))

    # MakeHuman's wrist pivot lies up the forearm from the crease, and its knuckles lie towards the
    # back of the hand, so the frame is moved to MANO's.
    crease = np.array([5 * MM, 0.0, 0.0])
    origin = section_centre(vertices.mean(axis=0), sampled["faces"], crease, np.eye(3))
    knuckle_line = BASE_JOINTS[1] - BASE_JOINTS[4]
    roll = Rotation.from_euler("x", -np.arctan2(knuckle_line[2], knuckle_line[1])).apply(UP)
    frame = frame_along(pivots["finger3-1"] - 4 * MM * UP - origin, roll)
    vertices = (vertices - origin) @ frame
    pivots = {name: (pivot - origin) @ frame for name, pivot in pivots.items()}

    on_finger = np.empty((vertices.shape[1], 5))
    for finger in range(5):
        free_bones = "23" if finger == 0 else "123"  # The thumb's first is inside the palm.
        columns = [bones.index(f"finger{finger + 1}-{bone}") for bone in free_bones]
        on_finger[:, finger] = sampled["weights"][:, columns].sum(axis=1)

    # Vertices are sorted from the fingertips, and those beyond the elbow are dropped.
    along_arm = vertices[:, :, 0].mean(axis=0)
    order = np.argsort(-along_arm, kind="stable")
    order = order[along_arm[order] > pivots["lowerarm01"][0] - 10 * MM]
    renumbered = np.full(vertices.shape[1], -1)
    renumbered[order] = np.arange(len(order))
    faces = renumbered[sampled["faces"]]
    return Arms(
        vertices=vertices[:, order],
        sizes=(sizes - sizes.mean()) / sizes.std(),
        faces=faces[(faces >= 0).all(axis=1)],
        on_finger=smoothstep(on_finger[order], 0.5, 1.0),
        heads=pivots,
    )


def locate_joints(arms: Arms) -> tuple[np.ndarray, np.ndarray]:
    """Returns the mean arm's joints (21, 3), and the direction (5, 3) that each nail faces.

    The joints lie in the middle of the flesh, as MANO's do.
    """
    vertices = arms.vertices.mean(axis=0)
    joints = [np.zeros(3)]
    nails = []
    for finger in range(5):
        base, middle, end = (arms.heads[f"finger{finger + 1}-{k}"] for k in "123")
        own = arms.on_finger[:, finger] > 0.5
        faces = arms.faces[own[arms.faces].all(axis=1)]
        skin = vertices[own]
        farthest = np.argsort(skin @ (end - middle))[-12:]
        tip = skin[farthest].mean(axis=0)
        is_thumb = finger == 0
        nail = _nail_direction(skin, end, tip) if is_thumb else FINGER_FRAMES[finger, :, 2]
        end = section_centre(vertices, faces, end, frame_along(tip - middle, nail))
        if is_thumb:
            # MANO's thumb has a longer last bone and a shorter middle one than anatomy gives.
            end = end + 4 * MM * unit(middle - end)
            mid_bone = (middle + end) / 2
            middle = section_centre(vertices, faces, mid_bone, frame_along(end - middle, nail))
            middle = end + 30 * MM * unit(middle - end)
            # The base is set a little way in. Moving it back out later fills the thumb's ball.
            base = BASE_JOINTS[0] + MM * np.array([0.0, -2.0, 2.0])
        else:
            middle = section_centre(vertices, faces, middle, frame_along(end - base, nail))
            base = base - KNUCKLE_SETBACKS[finger - 1] * unit(base) - 4 * MM * nail
        joints += [base, middle, end, tip]
        nails.append(nail)
    return np.array(joints), np.array(nails)


def _nail_direction(vertices: np.ndarray, joint: np.ndarray, tip: np.ndarray) -> np.ndarray:
    """Returns the direction in which the thumb's last bone is thinnest."""
    frame = frame_along(tip - joint, UP)
    local = (vertices - joint) @ frame
    outline = local[local[:, 0] > 0.4 * np.linalg.norm(tip - joint), 1:]
    turns = np.radians(np.arange(0, 180))
    directions = np.stack([np.sin(turns), np.cos(turns)])
    thicknesses = np.ptp(outline @ directions, axis=0)
    return frame[:, 1:] @ directions[:, thicknesses.argmin()]


def peoples_joints(arms: Arms, joints: np.ndarray) -> np.ndarray:
    """Returns everyone's joints (people, 21, 3). Each moves from the mean with the skin near it."""
    mean = arms.vertices.mean(axis=0)
    distances = np.linalg.norm(mean - joints[:, None], axis=-1)
    pull = np.exp(-((distances / (distances.min(axis=1, keepdims=True) + 3 * MM)) ** 2))
    return joints + (pull / pull.sum(axis=1, keepdims=True)) @ (arms.vertices - mean)


def flat_skeletons(joints: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Returns a flat skeleton (people, 21, 3) for each person's relaxed joints.

    Their mean is MANO's. They vary as MakeHuman's people do, and further by finger and by bone.
    """
    people = len(joints)
    fingers = joints[:, 1:].reshape(people, 5, 4, 3)
    lengths = np.linalg.norm(np.diff(fingers, axis=2), axis=-1)
    lengths **= 0.35  # MakeHuman's finger-length slider goes far beyond real people.
    by_finger = random.normal(0, 0.025, (people, 5, 1))
    by_bone = random.normal(0, 0.025, (people, 1, 3))
    lengths *= 1 + by_finger + by_bone
    bases = joints[:, BASES] - joints[:, :1] + random.normal(0, 0.8 * MM, (people, 5, 3))
    bases[:, :, 1] *= 1 + random.normal(0, 0.03, (people, 1))  # the palm's width
    bases += BASE_JOINTS - bases.mean(axis=0)
    # The wrist frame has the middle knuckle on its x axis, and the index knuckle at z = 0.
    bases[:, 2, 1:] = 0.0
    bases[:, 1, 2] = 0.0
    lengths *= BONE_LENGTHS / lengths.mean(axis=0)
    return np.array([flat_joints(*person) for person in zip(bases, lengths, strict=True)])


def flattened(
    vertices: np.ndarray,
    joints: np.ndarray,
    nails: np.ndarray,
    flat: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Returns one person's skin (V, 3), moved from their relaxed `joints` to their `flat` ones.

    The fingers end up straight, and the forearm along -x.
    """
    anchors = [0, *BASES]
    slide = RBFInterpolator(
        joints[anchors], flat[anchors] - joints[anchors], kernel="linear", degree=0
    )
    elbow = vertices[-30:].mean(axis=0)
    forearm = (vertices - joints[0]) @ frame_along(joints[0] - elbow, UP)
    on_forearm = weights[:, FOREARM_BONE] + weights[:, HALF_WRIST_BONE] / 2
    result = on_forearm[:, None] * forearm
    on_palm = 1.0 - on_forearm

    # A half-way bone's weight is shared between the bones on either side of it.
    shares = np.zeros((HINGES, 3))
    for bone, half in enumerate((BASE_HALF, MIDDLE_HALF, END_HALF)):
        shares[half:] = np.eye(3)[bone]
        shares[half] = (shares[half] + shares[max(half - 1, ARCH)]) / 2
    on_bones = weights[:, FIRST_HINGE_BONE:].reshape(-1, 5, HINGES) @ shares
    for finger, bone in np.ndindex(5, 3):
        joint = BASES[finger] + bone
        source = joints[joint + 1] - joints[joint]
        target = flat[joint + 1] - flat[joint]
        local = (vertices - joints[joint]) @ frame_along(source, nails[finger])
        local[:, 0] *= np.linalg.norm(target) / np.linalg.norm(source)
        result += on_bones[:, finger, bone, None] * (local @ FINGER_FRAMES[finger].T + flat[joint])
        on_palm -= on_bones[:, finger, bone]
    return result + on_palm[:, None] * (vertices + slide(vertices))


def shape_space(
    vertices: np.ndarray, joints: np.ndarray, hand_vertex_count: int
) -> dict[str, np.ndarray]:
    """Returns the mean and the principal components of skin and joints, which so move as one."""
    people, joint_count = joints.shape[:2]
    points = np.concatenate([joints, vertices], axis=1)
    mean = points.mean(axis=0)
    forearm_vertex_count = vertices.shape[1] - hand_vertex_count
    importance = np.repeat([6.0, 1.0, 0.4], [joint_count, hand_vertex_count, forearm_vertex_count])
    weighted = ((points - mean) * importance[:, None]).reshape(people, -1)
    scores, _, _ = np.linalg.svd(weighted, full_matrices=False)
    scores = scores[:, :SHAPES] * np.sqrt(people)  # of unit variance
    shapes = np.tensordot(scores.T, points - mean, 1) / people
    shapes *= np.sign(shapes[:, :, 0].sum(axis=1))[:, None, None]  # An SVD's signs are arbitrary.
    return {
        "mean_joints": mean[:joint_count],
        "joint_shapes": shapes[:, :joint_count],
        "mean_vertices": mean[joint_count:].astype(np.float32),
        "vertex_shapes": shapes[:, joint_count:].astype(np.float32),
    }


def fleshed_out(
    arms: Arms, joints: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns everyone's vertices with flesh added, and their joints with the tips on that skin."""
    people = len(arms.vertices)
    mean = arms.vertices.mean(axis=0)
    # The normals are smoothed, or the skin would tear at the nails' folds.
    nearness = np.exp(-((np.linalg.norm(mean - mean[:, None], axis=-1) / (2.5 * MM)) ** 2))
    normals = unit(nearness @ vertex_normals(mean, arms.faces))
    all_over = random.normal(FLESH, FLESH_DEVIATION, (people, 1))
    pads = sum(
        MM * depth * np.exp(-(((mean / MM - at) / radii) ** 2).sum(axis=1))
        for at, radii, depth in PADS
    )
    flesh = all_over + arms.on_finger @ FINGER_FLESH + pads * random.uniform(0.3, 1.7, (people, 1))
    in_web = np.exp(-(((mean - WEB) / WEB_RADII) ** 2).sum(axis=1))
    vertices = arms.vertices + flesh[..., None] * normals + in_web[:, None] * WEB_PULL

    joints = joints.copy()
    tip_flesh = all_over + FINGER_FLESH + 0.5 * MM
    joints[:, TIPS] += tip_flesh[..., None] * unit(joints[:, TIPS] - joints[:, BEFORE_TIPS])
    return relaxation(arms.faces, 0.6 * in_web, 4) @ vertices, joints


def bake(sampled: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns the asset's arrays, from the arms that `load_arms` gives."""
    random = np.random.default_rng(0)
    arms = aligned_arms(sampled)
    mean_joints, nails = locate_joints(arms)
    vertices, joints = fleshed_out(arms, peoples_joints(arms, mean_joints), random)
    mean = vertices.mean(axis=0)
    weights = skin_weights(mean, mean_joints, arms.on_finger)
    flat = flat_skeletons(joints, random)
    people = zip(vertices, joints, flat, strict=True)
    vertices = np.array(
        [flattened(skin, relaxed, nails, straight, weights) for skin, relaxed, straight in people]
    )

    # The arm's open end is made flat, for a clean cap.
    elbow = [start for start, _ in rim(arms.faces)]
    vertices[:, elbow, 0] = vertices[:, elbow, 0].min(axis=1, keepdims=True)

    scales = (1 + arms.sizes * LENGTH_DEVIATION / HAND_LENGTH)[:, None, None]
    hand_vertex_count = int((arms.vertices[:, :, 0].mean(axis=0) > HAND_ENDS_AT).sum())
    hand_faces = arms.faces[(arms.faces < hand_vertex_count).all(axis=1)]
    return {
        **rig_arrays(),
        **sparse(weights),
        **shape_space(vertices * scales, flat * scales, hand_vertex_count),
        "faces": closed(hand_faces).astype(np.int32),
        "arm_faces": closed(arms.faces).astype(np.int32),
    }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--cache", type=Path, required=True, help="an .npz that keeps anny's samples between runs"
    )
    parser.add_argument(
        "--output", type=Path, required=True, help="the .npz to write; it must not exist"
    )
    arguments = parser.parse_args()
    if arguments.output.exists():
        parser.error(f"{arguments.output} exists")
    np.savez_compressed(arguments.output, **bake(load_arms(arguments.cache)))


if __name__ == "__main__":
    main()
