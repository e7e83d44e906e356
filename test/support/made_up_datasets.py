"""Small copies of each data set's layout, filled by the simulator.

They share no table with the readers.
"""

import json
import pickle
from functools import cache

import cv2
import numpy as np
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.objects.models import load_object
from ipnet_ros.simulation.sequence import Sequence

NYU = Intrinsics(588.03, 587.07, 320, 240, 640, 480)
SMALL = Intrinsics(241.42, 241.42, 160, 120, 320, 240)
ICVL = Intrinsics(240.99, 240.96, 160, 120, 320, 240)
SERIALS = [836212060125, 839512060362, 840412060917, 841412060263]
SERIALS += [932122060857, 932122060861, 932122061900, 932122062010]
# Our index of each of a set's joints.
MSRA_ORDER = [0, *range(5, 21), 1, 2, 3, 4]
HO3D_ORDER = [0, 5, 6, 7, 9, 10, 11, 17, 18, 19, 13, 14, 15, 1, 2, 3, 4, 8, 12, 16, 20]
INTERHAND_ORDER = [4, 3, 2, 1, 8, 7, 6, 5, 12, 11, 10, 9, 16, 15, 14, 13, 20, 19, 18, 17, 0]
NYU_ORDER = [
    20,
    19,
    19,
    18,
    18,
    17,
    16,
    15,
    15,
    14,
    14,
    13,
    12,
    11,
    11,
    10,
    10,
    9,
    8,
    7,
    7,
    6,
    6,
    5,
    4,
    3,
    3,
    2,
    1,
    1,
]
FLIP = np.array([1, -1, -1])
COUNT = 3


@cache
def shots(lens=SMALL, side="right"):
    sequence = Sequence(1, "gestures", (side,), intrinsics=lens)
    return [sequence.frame(seconds) for seconds in (0.0, 2.2, 4.4)]


@cache
def pair_shots():
    """With the hands right, then left, and the object's pose."""
    sequence = Sequence(1, "handover", intrinsics=SMALL, object_name="mustard_bottle")
    return [
        (*sequence.frame(seconds), sequence.object_at(seconds).pose) for seconds in (0.2, 0.7, 1.2)
    ]


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = cv2.imencode(path.suffix, content)[1].tobytes()
    path.write_bytes(content.encode() if isinstance(content, str) else content)


def uvd(lens, points):
    return np.column_stack([lens.project(points), 1000 * points[:, 2]])


def text(numbers):
    return " ".join(f"{number:.4f}" for number in np.ravel(numbers))


def shaded(depth):
    return cv2.applyColorMap((depth // 4).astype(np.uint8), cv2.COLORMAP_JET)


def nyu_points(joints):
    across, palm = (joints[5] - joints[17]) / 3, joints[[0, 9]].mean(axis=0)
    return np.vstack([joints[NYU_ORDER], joints[0] + across, joints[0] - across, [palm] * 4])


def icvl_points(joints):
    return np.vstack(
        [joints[[0, 9]].mean(axis=0), joints[[2, 3, 4, 5, 6, 8, 9, 10, 12, 13, 14, 16, 17, 18, 20]]]
    )


def write_nyu(root):
    for split in ("train", "test"):
        for number, (depth, _) in enumerate(shots(NYU), 1):
            blue_green_red = np.dstack([depth % 256, depth // 256, depth * 0]).astype(np.uint8)
            save(root / "dataset" / split / f"depth_1_{number:07}.png", blue_green_red)
        front = np.array([uvd(NYU, nyu_points(hands[0].joints)) for _, hands in shots(NYU)])
        savemat(
            root / "dataset" / split / "joint_data.mat",
            {"joint_uvd": np.stack([front, front + 9, front - 9])},
        )


def write_icvl(root):
    def lines(part, folder, frames):
        for number, (depth, hands) in enumerate(frames):
            name = f"{folder}/image_{number:04}.png"
            save(root / part / "Depth" / name, np.where(depth > 0, depth, 32001).astype(np.uint16))
            yield f"{name} {text(uvd(ICVL, icvl_points(hands[0].joints)))} \r\r\n"

    frames = shots(ICVL, "left")
    save(root / "Testing/test_seq_1.txt", "".join(lines("Testing", "test_seq_1", frames[:2])))
    save(root / "Testing/test_seq_2.txt", "".join(lines("Testing", "test_seq_2", frames[2:])))
    training = [
        *lines("Training", "201403121135", frames),
        *lines("Training", "-112-5/201403121135", frames),
    ]
    save(root / "Training/labels.txt", "".join(training))


def write_msra(root):
    for person in range(9):
        folder = root / "cvpr15_MSRAHandGestureDB" / f"P{person}" / "IP"
        rows = [text(1000 * hands[0].joints[MSRA_ORDER] * FLIP) for _, hands in shots()]
        save(folder / "joint.txt", "\r\n".join([str(COUNT), *rows]))
        for number, (depth, _) in enumerate(shots()):
            header = np.array([320, 240, 10, 20, 300, 230], "<u4")
            save(
                folder / f"{number:06}_depth.bin",
                header.tobytes() + depth[20:230, 10:300].astype("<f4").tobytes(),
            )


def write_dexycb(root):
    """Five sequences of subject 3, seen by one camera.

    The first and the last are of a left hand, and start without it.
    """
    colour = f"color:\n  fx: {SMALL.fx}\n  fy: {SMALL.fy}\n  ppx: {SMALL.cx}\n  ppy: {SMALL.cy}\n"
    save(
        root / f"calibration/intrinsics/{SERIALS[0]}_640x480.yml",
        colour + "extrinsics: !!python/tuple\n- 1.0\n",
    )
    save(
        root / "calibration/mano_20200820_091522_subject-03_right/mano.yml", f"betas: {[0.5] * 10}"
    )
    for sequence, side in enumerate(("left", "right", "right", "right", "left")):
        folder = root / "20200820-subject-03" / f"20200820_13550{sequence}"
        meta = f"num_frames: {COUNT + 1}\nmano_sides:\n- {side}\n"
        meta += "mano_calib:\n- 20200820_091522_subject-03_right\n"
        save(folder / "meta.yml", meta)
        for number, (depth, hands) in enumerate([(shots()[0].depth * 0, ()), *shots(SMALL, side)]):
            save(folder / f"{SERIALS[0]}/aligned_depth_to_color_{number:06}.png", depth)
            joints, pose = (
                (hands[0].joints, np.full(51, 0.1)) if hands else (-np.ones((21, 3)), np.zeros(51))
            )
            np.savez(
                folder / f"{SERIALS[0]}/labels_{number:06}.npz",
                joint_3d=joints[None],
                pose_m=pose[None],
            )


def write_ho3d(root, prefixes=("hand",), colour=".png"):
    lens = np.array([[SMALL.fx, 0, SMALL.cx], [0, SMALL.fy, SMALL.cy], [0, 0, 1]])
    for part in ("train", "evaluation"):
        save(root / f"{part}.txt", "".join(f"SM1/{number:04}\n" for number in range(COUNT)))
        for number, (depth, hands, pose) in enumerate(pair_shots()):
            meta = {"camMat": lens, "objName": "006_mustard_bottle", "objTrans": pose[:3, 3] * FLIP}
            meta["objRot"] = Rotation.from_matrix(FLIP[:, None] * pose[:3, :3]).as_rotvec()[:, None]
            meta["objCorners3DRest"] = load_object("mustard_bottle").corners
            for prefix, hand in zip(prefixes, hands, strict=False):
                joints, pixels = hand.joints[HO3D_ORDER] * FLIP, SMALL.project(hand.joints)
                meta[f"{prefix}Joints3D"] = joints if part == "train" else joints[0]
                if part == "evaluation":
                    meta[f"{prefix}BoundingBox"] = [*pixels.min(axis=0), *pixels.max(axis=0)]
            folder, units = root / part / "SM1", np.rint(depth / 0.12498664727900177)
            save(folder / f"meta/{number:04}.pkl", pickle.dumps(meta, 2))
            save(
                folder / f"depth/{number:04}.png",
                np.dstack([units * 0, units // 256, units % 256]).astype(np.uint8),
            )
            save(folder / f"rgb/{number:04}{colour}", shaded(depth))
            mask, corners = (
                np.zeros((120, 160, 3), np.uint8),
                meta["objCorners3DRest"] @ pose[:3, :3].T + pose[:3, 3],
            )
            cv2.fillConvexPoly(
                mask, cv2.convexHull((SMALL.project(corners) / 2).astype(np.int32)), (0, 255, 0)
            )
            save(folder / f"segr/{number:04}.png", mask)


def write_ho3d_truth(root):
    joints = [(hands[0].joints[HO3D_ORDER] * FLIP).tolist() for _, hands, _ in pair_shots()]
    save(root / "evaluation_xyz.json", json.dumps(joints))


def write_h2o3d(root):
    write_ho3d(root, ("rightHand", "leftHand"), ".jpg")


def write_interhand(root):
    """The last frame is labelled as a right hand alone, without its thumb's tip."""
    rotation, position = (
        Rotation.from_rotvec([0.3, -0.5, 0.2]).as_matrix(),
        np.array([40.0, -70.0, 300.0]),
    )
    camera = {
        "campos": position.tolist(),
        "camrot": rotation.tolist(),
        "focal": [SMALL.fx] * 2,
        "princpt": [160, 120],
    }
    for split in ("train", "val", "test"):
        images, notes, poses = [], [], {}
        for number, (depth, hands, _) in enumerate(pair_shots()):
            name, is_last = f"Capture0/0001_hands/cam400002/image{number}.jpg", number == COUNT - 1
            save(root / "images" / split / name, shaded(depth))
            joints = np.vstack([hand.joints[INTERHAND_ORDER] for hand in hands])
            poses[number + 7] = {"world_coord": (1000 * joints @ rotation + position).tolist()}
            images.append(
                {
                    "id": number,
                    "file_name": name,
                    "capture": 0,
                    "camera": "400002",
                    "frame_idx": number + 7,
                }
            )
            pixels, valid = (
                SMALL.project(joints),
                [[int(not is_last or 0 < joint < 21)] for joint in range(42)],
            )
            note = {
                "image_id": number,
                "bbox": [*pixels.min(axis=0), *np.ptp(pixels, axis=0)],
                "joint_valid": valid,
            }
            notes.append(note | {"hand_type": "right" if is_last else "interacting"})
        cameras = {0: {field: {"400002": value} for field, value in camera.items()}}
        files = {
            "data": {"images": images, "annotations": notes},
            "camera": cameras,
            "joint_3d": {0: poses},
        }
        for ending, content in files.items():
            save(
                root / "annotations" / split / f"InterHand2.6M_{split}_{ending}.json",
                json.dumps(content),
            )


WRITERS = {
    "nyu": write_nyu,
    "icvl": write_icvl,
    "msra": write_msra,
    "dexycb": write_dexycb,
    "ho3d": write_ho3d,
    "h2o3d": write_h2o3d,
    "interhand": write_interhand,
}


def made_up(name, root):
    WRITERS[name](root)
    return root
