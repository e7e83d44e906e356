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
# MakeHuman's hand is leaner than most people's, so flesh is added: all over, on each finger, and in pads.
FLESH, FLESH_DEVIATION = 0.6 * MM, 0.7 * MM
FINGER_FLESH = MM * np.array([1.4, 0.6, 0.6, 0.7, 0.7])
PADS = (  # Centre, radii and thickness in mm.
    ((84, -3, -16), (15, 38, 11), 2.5),  # Under the knuckles.
    ((36, 22, -25), (22, 16, 13), 3.0),  # The thumb's ball.
    ((38, -28, -20), (28, 13, 14), 2.0),  # The heel under the little finger.
)
# The thumb's web is a deep, folded notch that turns inside out when skinned, so it is smoothed and drawn out.
WEB, WEB_RADII, WEB_PULL = MM * np.array([[63, 37, -5], [15, 11, 16], [5, 3, 0]])
# MakeHuman's knuckle pivots lie almost at the webs.
KNUCKLE_SETBACKS = MM * np.array([7.0, 3.0, 5.0, 7.0])
HAND_ENDS_AT = -16 * MM
BASES = [1, 5, 9, 13, 17]
UP = np.array([0.0, 0.0, 1.0])


class Arms(NamedTuple):
    """MakeHuman's arms in their own relaxed pose, each scaled to a common size, in the wrist frame."""

    vertices: np.ndarray  # (people, V, 3)
    sizes: np.ndarray  # (people,) in standard deviations
    faces: np.ndarray
    on_finger: np.ndarray  # (V, 5)
    heads: dict[str, np.ndarray]  # MakeHuman's mean pivots


def aligned_arms(sampled: dict[str, np.ndarray]) -> Arms:
    bones, heads = sampled["bones"].tolist(), sampled["heads"]
    wrist, index, middle, little = (
        heads[:, bones.index(name)] for name in ("wrist", *(f"finger{n}-1" for n in "235"))
    )
    frames = frame_along(middle - wrist, np.cross(middle - wrist, index - little))
    sizes = np.linalg.norm(middle - wrist, axis=1)
    to_common = frames * (101 * MM / sizes)[:, None, None]
    vertices, heads = (
        (sampled["vertices"] - wrist[:, None]) @ to_common,
        (heads - wrist[:, None]) @ to_common,
    )
    pivots = dict(zip(bones, heads.mean(axis=0), strict=True))

    # MakeHuman's wrist pivot lies up the forearm from the crease, and its knuckles lie towards the back of the hand.
    origin = section_centre(
        vertices.mean(axis=0), sampled["faces"], np.array([5 * MM, 0.0, 0.0]), np.eye(3)
    )
    knuckle_line = BASE_JOINTS[1] - BASE_JOINTS[4]
    roll = Rotation.from_euler("x", -np.arctan2(knuckle_line[2], knuckle_line[1])).apply(UP)
    frame = frame_along(pivots["finger3-1"] - 4 * MM * UP - origin, roll)
    vertices = (vertices - origin) @ frame
    pivots = {name: (pivot - origin) @ frame for name, pivot in pivots.items()}

    free_bones = [
        [bones.index(f"finger{n}-{k}") for k in ("23" if n == 1 else "123")] for n in range(1, 6)
    ]
    on_finger = np.stack(
        [sampled["weights"][:, finger].sum(axis=1) for finger in free_bones], axis=1
    )
    order = np.argsort(
        -vertices[:, :, 0].mean(axis=0), kind="stable"
    )  # Fingertips first, the elbow last.
    order = order[vertices[:, order, 0].mean(axis=0) > pivots["lowerarm01"][0] - 10 * MM]
    renumbered = np.full(vertices.shape[1], -1)
    renumbered[order] = np.arange(len(order))
    faces = renumbered[sampled["faces"]]
    return Arms(
        vertices[:, order],
        (sizes - sizes.mean()) / sizes.std(),
        faces[(faces >= 0).all(axis=1)],
        smoothstep(on_finger[order], 0.5, 1.0),
        pivots,
    )


def locate_joints(arms: Arms) -> tuple[np.ndarray, np.ndarray]:
    """The 21 joints in the mean arm, in the middle of the flesh as MANO's are, and the way that each nail faces."""
    vertices, joints, nails = arms.vertices.mean(axis=0), [np.zeros(3)], []
    for finger in range(5):
        base, middle, end = (arms.heads[f"finger{finger + 1}-{k}"] for k in "123")
        own = arms.on_finger[:, finger] > 0.5
        faces = arms.faces[own[arms.faces].all(axis=1)]
        tip = vertices[own][np.argsort(vertices[own] @ (end - middle))[-12:]].mean(axis=0)
        nail = (
            _nail_direction(vertices[own], end, tip) if finger == 0 else FINGER_FRAMES[finger, :, 2]
        )
        end = section_centre(vertices, faces, end, frame_along(tip - middle, nail))
        if finger == 0:
            # MANO's thumb has a longer last bone and a shorter middle one than the anatomical joints give.
            end = end + 4 * MM * unit(middle - end)
            middle = section_centre(
                vertices, faces, (middle + end) / 2, frame_along(end - middle, nail)
            )
            middle = end + 30 * MM * unit(middle - end)
            base = BASE_JOINTS[0] + MM * np.array(
                [0.0, -2.0, 2.0]
            )  # Moving it back out fills the thumb's ball.
        else:
            middle = section_centre(vertices, faces, middle, frame_along(end - base, nail))
            base = base - KNUCKLE_SETBACKS[finger - 1] * unit(base) - 4 * MM * nail
        joints += [base, middle, end, tip]
        nails.append(nail)
    return np.array(joints), np.array(nails)


def _nail_direction(vertices: np.ndarray, joint: np.ndarray, tip: np.ndarray) -> np.ndarray:
    """The direction in which the thumb's last bone is thinnest."""
    frame = frame_along(tip - joint, UP)
    local = (vertices - joint) @ frame
    outline = local[local[:, 0] > 0.4 * np.linalg.norm(tip - joint), 1:]
    turns = np.radians(np.arange(0, 180))
    directions = np.stack([np.sin(turns), np.cos(turns)])
    return frame[:, 1:] @ directions[:, np.ptp(outline @ directions, axis=0).argmin()]


def peoples_joints(arms: Arms, joints: np.ndarray) -> np.ndarray:
    """Each joint moves from person to person as the skin around it does."""
    mean = arms.vertices.mean(axis=0)
    distances = np.linalg.norm(mean - joints[:, None], axis=-1)
    pull = np.exp(-((distances / (distances.min(axis=1, keepdims=True) + 3 * MM)) ** 2))
    return joints + (pull / pull.sum(axis=1, keepdims=True)) @ (arms.vertices - mean)


def flat_skeletons(joints: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """MANO's mean skeleton, varied as MakeHuman's people vary, and further by finger and by bone."""
    people = len(joints)
    lengths = np.linalg.norm(np.diff(joints[:, 1:].reshape(people, 5, 4, 3), axis=2), axis=-1)
    lengths **= 0.35  # MakeHuman's finger-length slider goes far beyond real people.
    lengths *= 1 + random.normal(0, 0.025, (people, 5, 1)) + random.normal(0, 0.025, (people, 1, 3))
    bases = joints[:, BASES] - joints[:, :1] + random.normal(0, 0.8 * MM, (people, 5, 3))
    bases[:, :, 1] *= 1 + random.normal(0, 0.03, (people, 1))
    bases += BASE_JOINTS - bases.mean(axis=0)
    bases[:, 2, 1:] = bases[:, 1, 2] = 0.0  # The wrist frame is defined by these.
    lengths *= BONE_LENGTHS / lengths.mean(axis=0)
    return np.array([flat_joints(*person) for person in zip(bases, lengths, strict=True)])


def flattened(
    vertices: np.ndarray,
    joints: np.ndarray,
    nails: np.ndarray,
    flat: np.ndarray,
    weights: np.ndarray,
) -> np.ndarray:
    """Carries the skin from one skeleton onto the other: straight fingers, and a forearm along -x."""
    anchors = [0, *BASES]
    slide = RBFInterpolator(
        joints[anchors], flat[anchors] - joints[anchors], kernel="linear", degree=0
    )
    elbow = vertices[-30:].mean(axis=0)
    forearm = (vertices - joints[0]) @ frame_along(joints[0] - elbow, UP)
    on_forearm = weights[:, FOREARM_BONE] + weights[:, HALF_WRIST_BONE] / 2
    result, on_palm = on_forearm[:, None] * forearm, 1.0 - on_forearm

    # A half-way bone's weight is shared between the bones on either side of it.
    shares = np.zeros((HINGES, 3))
    for bone, half in enumerate((BASE_HALF, MIDDLE_HALF, END_HALF)):
        shares[half:] = np.eye(3)[bone]
        shares[half] = (shares[half] + shares[max(half - 1, ARCH)]) / 2
    on_bones = weights[:, FIRST_HINGE_BONE:].reshape(-1, 5, HINGES) @ shares
    for finger, bone in np.ndindex(5, 3):
        joint = BASES[finger] + bone
        source, target = joints[joint + 1] - joints[joint], flat[joint + 1] - flat[joint]
        local = (vertices - joints[joint]) @ frame_along(source, nails[finger])
        local[:, 0] *= np.linalg.norm(target) / np.linalg.norm(source)
        result += on_bones[:, finger, bone, None] * (local @ FINGER_FRAMES[finger].T + flat[joint])
        on_palm -= on_bones[:, finger, bone]
    return result + on_palm[:, None] * (vertices + slide(vertices))


def shape_space(
    vertices: np.ndarray, joints: np.ndarray, hand_vertex_count: int
) -> dict[str, np.ndarray]:
    """Principal components of skin and joints together, so that the two always move as one."""
    points = np.concatenate([joints, vertices], axis=1)
    mean, split = points.mean(axis=0), joints.shape[1]
    importance = np.repeat(
        [6.0, 1.0, 0.4], [split, hand_vertex_count, vertices.shape[1] - hand_vertex_count]
    )
    scores = np.linalg.svd(
        ((points - mean) * importance[:, None]).reshape(len(points), -1), full_matrices=False
    )[0]
    scores = scores[:, :SHAPES] * np.sqrt(len(points))
    shapes = np.tensordot(scores.T, points - mean, 1) / len(points)
    shapes *= np.sign(shapes[:, :, 0].sum(axis=1))[:, None, None]
    return {
        "mean_joints": mean[:split],
        "joint_shapes": shapes[:, :split],
        "mean_vertices": mean[split:].astype(np.float32),
        "vertex_shapes": shapes[:, split:].astype(np.float32),
    }


def fleshed_out(
    arms: Arms, joints: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Everyone's vertices and joints; the fingertips stay on the skin."""
    mean, people = arms.vertices.mean(axis=0), len(arms.vertices)
    # Along normals that are smoothed, or the skin would tear at the nails' folds.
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
    joints[:, 4::4] += (all_over + FINGER_FLESH + 0.5 * MM)[..., None] * unit(
        joints[:, 4::4] - joints[:, 3::4]
    )
    return relaxation(arms.faces, 0.6 * in_web, 4) @ vertices, joints


def bake(sampled: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    random, arms = np.random.default_rng(0), aligned_arms(sampled)
    mean_joints, nails = locate_joints(arms)
    vertices, joints = fleshed_out(arms, peoples_joints(arms, mean_joints), random)
    mean = vertices.mean(axis=0)
    weights = skin_weights(mean, mean_joints, arms.on_finger)
    flat = flat_skeletons(joints, random)
    people = zip(vertices, joints, flat, strict=True)
    vertices = np.array(
        [flattened(skin, relaxed, nails, straight, weights) for skin, relaxed, straight in people]
    )

    elbow = [start for start, _ in rim(arms.faces)]
    vertices[:, elbow, 0] = vertices[:, elbow, 0].min(
        axis=1, keepdims=True
    )  # A flat end, for a clean cap.

    scales = (1 + arms.sizes * LENGTH_DEVIATION / HAND_LENGTH)[:, None, None]
    hand_vertex_count = int((arms.vertices[:, :, 0].mean(axis=0) > HAND_ENDS_AT).sum())
    return {
        **rig_arrays(),
        **sparse(weights),
        **shape_space(vertices * scales, flat * scales, hand_vertex_count),
        "faces": closed(arms.faces[(arms.faces < hand_vertex_count).all(axis=1)]).astype(np.int32),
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
