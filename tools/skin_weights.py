"""Skin weights about MANO's joint centres; MakeHuman's own are painted for other pivots."""

import numpy as np
from arm_geometry import distance_to_path, smoothstep
from hand_rig import ARCH, BASE_ABDUCTION, BASE_HALF, CARRIERS, END_HALF, HINGES, MIDDLE_HALF, MM

from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.model import FIRST_HINGE_BONE, FOREARM_BONE, HALF_WRIST_BONE, PALM_BONE

BONE_COUNT = FIRST_HINGE_BONE + 5 * HINGES
INFLUENCES = 6  # bones that a vertex may follow
LEAST_WEIGHT = 0.01
THUMB, INDEX, MIDDLE = range(3)
# For each joint, the span along its bone over which the skin passes to that bone, in mm from it.
FINGER_BLENDS = ((-19, 14), (-9, 9), (-7, 7))
THUMB_BLENDS = ((-22, 12), (-14, 14), (-10, 10))
WRIST_BLEND = (-24, 20)


def hinge_bone(finger: int, hinge: int) -> int:
    return FIRST_HINGE_BONE + finger * HINGES + hinge


def skin_weights(vertices: np.ndarray, joints: np.ndarray, on_finger: np.ndarray) -> np.ndarray:
    """Returns the weights (V, bones) for vertices (V, 3) about joints (21, 3).

    `on_finger` (V, 5) marks the free part of each finger, which no neighbouring finger may pull.
    """
    fingers = joints[1:].reshape(5, 4, 3)
    weights = np.zeros((len(vertices), BONE_COUNT))
    for finger, share in enumerate(_finger_shares(vertices, fingers, on_finger).T):
        blends = THUMB_BLENDS if finger == THUMB else FINGER_BLENDS
        past_base, past_middle, past_end = _past_joints(vertices, fingers[finger], blends)
        first, second, third = (hinge_bone(finger, hinge) for hinge in CARRIERS[:3])
        if finger == THUMB:
            # The ball and the web swing with the thumb, but neither twist nor bend with it.
            swing = share * past_base
            weights[:, hinge_bone(THUMB, BASE_ABDUCTION)] = swing * (1 - swing**2)
            weights[:, first] = swing**3
            past_middle *= swing**2
        else:
            metacarpal = hinge_bone(finger, ARCH)
            weights[:, metacarpal] = share * smoothstep(vertices[:, 0], 5 * MM, 55 * MM)
            _pass_weight(weights, metacarpal, hinge_bone(finger, BASE_HALF), first, past_base)
        _pass_weight(weights, first, hinge_bone(finger, MIDDLE_HALF), second, past_middle)
        _pass_weight(weights, second, hinge_bone(finger, END_HALF), third, past_end)

    # These two metacarpals do not move, so they are part of the palm.
    weights[:, [hinge_bone(INDEX, ARCH), hinge_bone(MIDDLE, ARCH)]] = 0.0
    weights[:, PALM_BONE] = 1.0 - weights.sum(axis=1)
    on_forearm = 1.0 - smoothstep(vertices[:, 0], *(MM * np.array(WRIST_BLEND)))
    _pass_weight(weights, PALM_BONE, HALF_WRIST_BONE, FOREARM_BONE, on_forearm)
    return weights


def sparse(weights: np.ndarray) -> dict[str, np.ndarray]:
    """Returns each vertex's strongest `bones`, and their `weights`, both (V, INFLUENCES)."""
    bones = np.argsort(-weights, axis=1, kind="stable")[:, :INFLUENCES]
    kept = np.take_along_axis(weights, bones, axis=1)
    kept[kept < LEAST_WEIGHT] = 0.0
    return {
        "bones": bones.astype(np.int64),
        "weights": (kept / kept.sum(axis=1, keepdims=True)).astype(np.float32),
    }


def _past_joints(
    vertices: np.ndarray, finger: np.ndarray, blends: tuple[tuple[int, int], ...]
) -> list[np.ndarray]:
    """Returns how far past each of a finger's three joints each vertex is: (V,), from 0 to 1."""
    progress = []
    for joint, next_joint, (start, end) in zip(finger[:-1], finger[1:], blends, strict=True):
        along_bone = (vertices - joint) @ unit(next_joint - joint)
        progress.append(smoothstep(along_bone, start * MM, end * MM))
    return progress


def _finger_shares(vertices: np.ndarray, fingers: np.ndarray, on_finger: np.ndarray) -> np.ndarray:
    """Returns how much each vertex belongs to each finger (V, 5), its metacarpal included."""
    # The four fingers share by a soft minimum of the distance to a line from near the wrist.
    paths = [np.vstack([finger[0] * [0.15, 0.35, 0.35], finger]) for finger in fingers[INDEX:]]
    distances = np.stack([distance_to_path(vertices, path) for path in paths], axis=1)
    nearest = distances.min(axis=1)
    closeness = np.exp((nearest[:, None] - distances) / (3 * MM))
    nearer_to_thumb = nearest - distance_to_path(vertices, fingers[THUMB])
    thumb = smoothstep(nearer_to_thumb, -22 * MM, 26 * MM)[:, None]
    others = (1 - thumb) * closeness / closeness.sum(axis=1, keepdims=True)
    by_distance = np.hstack([thumb, others])

    # The free part of a finger is its own. The thumb's starts beyond its web.
    _, thumb_mcp, thumb_ip, _ = fingers[THUMB]
    beyond_web = (vertices - thumb_mcp) @ unit(thumb_ip - thumb_mcp)
    owned = on_finger.copy()
    owned[:, THUMB] *= smoothstep(beyond_web, 0.0, 25 * MM)
    return owned + (1.0 - owned.sum(axis=1, keepdims=True)) * by_distance


def _pass_weight(
    weights: np.ndarray, parent: int, half: int, child: int, progress: np.ndarray
) -> None:
    """Passes the parent's weight through the half-way bone to the child, as `progress` nears 1."""
    total = weights[:, parent].copy()
    weights[:, parent] = total * (1 - progress) ** 2
    weights[:, half] += total * 2 * progress * (1 - progress)
    weights[:, child] += total * progress**2
