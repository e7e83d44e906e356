"""Skin weights about MANO's joint centres; MakeHuman's own are painted for other pivots."""

import numpy as np
from arm_geometry import distance_to_path, smoothstep
from hand_rig import ARCH, BASE_ABDUCTION, BASE_HALF, CARRIERS, END_HALF, HINGES, MIDDLE_HALF, MM

from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.model import FIRST_HINGE_BONE, FOREARM_BONE, HALF_WRIST_BONE, PALM_BONE

BONE_COUNT = FIRST_HINGE_BONE + 5 * HINGES
INFLUENCES = 6
# Where along its bone a joint starts and ends to carry the skin, in mm from the joint.
FINGER_BLENDS = ((-19, 14), (-9, 9), (-7, 7))
THUMB_BLENDS = ((-22, 12), (-14, 14), (-10, 10))
WRIST_BLEND = (-24, 20)


def hinge_bone(finger: int, hinge: int) -> int:
    return FIRST_HINGE_BONE + finger * HINGES + hinge


def skin_weights(vertices: np.ndarray, joints: np.ndarray, on_finger: np.ndarray) -> np.ndarray:
    """(V, bones). `on_finger` (V, 5) marks the free part of each finger, which no neighbour may pull."""
    fingers = joints[1:].reshape(5, 4, 3)
    weights = np.zeros((len(vertices), BONE_COUNT))
    for finger, share in enumerate(_territories(vertices, fingers, on_finger).T):
        blends = FINGER_BLENDS if finger else THUMB_BLENDS
        bend = [
            smoothstep((vertices - joint) @ unit(following - joint), start * MM, end * MM)
            for joint, following, (start, end) in zip(
                fingers[finger, :3], fingers[finger, 1:], blends, strict=True
            )
        ]
        if finger == 0:
            # The ball and the web swing with the thumb, but neither twist nor bend with it.
            swing = share * bend[0]
            weights[:, hinge_bone(0, BASE_ABDUCTION)] = swing * (1 - swing**2)
            weights[:, hinge_bone(0, CARRIERS[0])] = swing**3
            bend[1] *= swing**2
        else:
            metacarpal = hinge_bone(finger, ARCH)
            weights[:, metacarpal] = share * smoothstep(vertices[:, 0], 5 * MM, 55 * MM)
            _hand_on(
                weights,
                metacarpal,
                hinge_bone(finger, BASE_HALF),
                hinge_bone(finger, CARRIERS[0]),
                bend[0],
            )
        for joint, half in ((1, MIDDLE_HALF), (2, END_HALF)):
            chain = (
                hinge_bone(finger, hinge) for hinge in (CARRIERS[joint - 1], half, CARRIERS[joint])
            )
            _hand_on(weights, *chain, bend[joint])

    weights[:, [hinge_bone(1, ARCH), hinge_bone(2, ARCH)]] = (
        0.0  # These metacarpals are part of the palm.
    )
    weights[:, PALM_BONE] = 1.0 - weights.sum(axis=1)
    on_forearm = 1.0 - smoothstep(vertices[:, 0], *(MM * np.array(WRIST_BLEND)))
    _hand_on(weights, PALM_BONE, HALF_WRIST_BONE, FOREARM_BONE, on_forearm)
    return weights


def sparse(weights: np.ndarray) -> dict[str, np.ndarray]:
    bones = np.argsort(-weights, axis=1, kind="stable")[:, :INFLUENCES]
    kept = np.take_along_axis(weights, bones, axis=1)
    kept[kept < 0.01] = 0.0
    return {
        "bones": bones.astype(np.int64),
        "weights": (kept / kept.sum(axis=1, keepdims=True)).astype(np.float32),
    }


def _territories(vertices: np.ndarray, fingers: np.ndarray, on_finger: np.ndarray) -> np.ndarray:
    """(V, 5): how far each vertex belongs to each finger, metacarpal included."""
    rays = [np.vstack([finger[0] * [0.15, 0.35, 0.35], finger]) for finger in fingers[1:]]
    distances = np.stack([distance_to_path(vertices, ray) for ray in rays], axis=1)
    nearest = distances.min(axis=1)
    shares = np.exp((nearest[:, None] - distances) / (3 * MM))
    thumb = smoothstep(nearest - distance_to_path(vertices, fingers[0]), -22 * MM, 26 * MM)[:, None]
    by_distance = np.hstack([thumb, (1 - thumb) * shares / shares.sum(axis=1, keepdims=True)])
    beyond_web = (vertices - fingers[0, 1]) @ unit(fingers[0, 2] - fingers[0, 1])
    on_finger = np.column_stack(
        [on_finger[:, 0] * smoothstep(beyond_web, 0.0, 25 * MM), on_finger[:, 1:]]
    )
    return on_finger + (1.0 - on_finger.sum(axis=1, keepdims=True)) * by_distance


def _hand_on(weights: np.ndarray, parent: int, half: int, child: int, progress: np.ndarray) -> None:
    """Passes the parent's weight through the half-way bone to the child."""
    held = weights[:, parent].copy()
    weights[:, parent] = held * (1 - progress) ** 2
    weights[:, half] += held * 2 * progress * (1 - progress)
    weights[:, child] += held * progress**2
