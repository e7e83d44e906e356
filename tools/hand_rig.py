"""The baked hand's skeleton: joint centres, hinge axes, and which angle turns which hinge.

Every finger is a chain of the same ten hinges. Each flexion is split between two of them, so that
the skin at a joint can follow a bone that has turned half-way.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.hand.angles import ANGLE_INDEX
from ipnet_ros.hand.skeleton import FINGERS

MM = 1e-3
# MANO's mean joint centres over DexYCB's ten subjects, thumb to little finger.
BASE_JOINTS = MM * np.array([[24, 29, -11], [90, 24, 0], [97, 0, 0], [84, -23, -6], [72, -39, -15]])
BONE_LENGTHS = MM * np.array(
    [
        [31.6, 27.9, 36.1],
        [34.2, 23.1, 24.2],
        [32.9, 24.1, 27.1],
        [30.2, 25.9, 24.7],
        [21.7, 19.7, 21.0],
    ]
)
HAND_LENGTH = BASE_JOINTS[2, 0] + BONE_LENGTHS[2].sum()

# Each straight finger's axes, from its spread, dip and roll. The rolls make closing fingers
# converge on the thumb's base.
FINGER_FRAMES = Rotation.from_euler(
    "ZYX", [[40, 8, -55], [0, 0, 0], [0, 0, 5], [0, 0, 11], [0, 0, 18]], degrees=True
).as_matrix()

# A finger's hinges, from the palm outwards.
ARCH, BASE_HALF, BASE_FLEXION, BASE_ABDUCTION, BASE_TWIST = range(5)
MIDDLE_HALF, MIDDLE_FLEXION, MIDDLE_ABDUCTION, END_HALF, END_FLEXION = range(5, 10)
HINGES = 10
# For each of a finger's four joints, the last hinge that moves it.
CARRIERS = np.array([BASE_TWIST, MIDDLE_ABDUCTION, END_FLEXION, END_FLEXION])

# Through the wrist, so that arching the palm changes no bone's length.
ARCH_AXIS = np.array([0.8, 0.6, 0.0])
ARCH_SHARES = {"ring": 0.45, "little": 1.0}
# The thumb's saddle joint turns the pad towards the fingers as it swings.
THUMB_PRONATION = 0.5
THUMB = FINGERS.index("thumb")


def flat_joints(bases: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Returns a flat hand's joints (21, 3) from its base joints and bone lengths, both (5, 3)."""
    reach = np.cumsum(np.pad(lengths, ((0, 0), (1, 0))), axis=1)
    fingers = bases[:, None] + reach[..., None] * FINGER_FRAMES[:, None, :, 0]
    return np.vstack([np.zeros(3), fingers.reshape(-1, 3)])


def rig_arrays() -> dict[str, np.ndarray]:
    """Returns the asset's arrays that describe the hinges."""
    axes = np.zeros((5, HINGES, 3))
    coupling = np.zeros((5, HINGES, len(ANGLE_INDEX)))  # each hinge's turn for each angle
    for index, finger in enumerate(FINGERS):
        along, across, back = FINGER_FRAMES[index].T
        axes[index] = [ARCH_AXIS, across, across, back, along, across, across, back, across, across]
        base, middle, end = ("cmc", "mcp", "ip") if finger == "thumb" else ("mcp", "pip", "dip")
        for joint, half in ((base, BASE_HALF), (middle, MIDDLE_HALF), (end, END_HALF)):
            coupling[index, half : half + 2, ANGLE_INDEX[f"{finger}_{joint}_flexion"]] = 0.5
        coupling[index, BASE_ABDUCTION, ANGLE_INDEX[f"{finger}_{base}_abduction"]] = 1.0
        coupling[index, BASE_TWIST, ANGLE_INDEX[f"{finger}_{base}_twist"]] = 1.0
        coupling[index, ARCH, ANGLE_INDEX["palm_arch"]] = ARCH_SHARES.get(finger, 0.0)

    # The thumb's base flexes across the palm, and abducts out of it.
    along = FINGER_FRAMES[THUMB, :, 0]
    down = np.array([0.0, 0.0, -1.0])
    out_of_palm = np.cross(along, down)
    axes[THUMB, [BASE_HALF, BASE_FLEXION]] = down
    axes[THUMB, BASE_ABDUCTION] = out_of_palm / np.linalg.norm(out_of_palm)
    axes[THUMB, BASE_TWIST] = -along
    for swing in ("thumb_cmc_flexion", "thumb_cmc_abduction"):
        coupling[THUMB, BASE_TWIST, ANGLE_INDEX[swing]] = THUMB_PRONATION
    coupling[THUMB, MIDDLE_ABDUCTION, ANGLE_INDEX["thumb_mcp_abduction"]] = 1.0

    # The joint that each hinge passes through. The arch's is the wrist.
    base_joints = 1 + 4 * np.arange(5)
    pivots = base_joints[:, None] + np.array([0, 0, 0, 0, 0, 1, 1, 1, 2, 2])
    pivots[:, ARCH] = 0
    frames = np.concatenate([np.eye(3)[None], np.repeat(FINGER_FRAMES, 4, axis=0)])
    return {
        "axes": axes,
        "pivots": pivots,
        "coupling": coupling,
        "carriers": CARRIERS,
        "frames": frames,
    }
