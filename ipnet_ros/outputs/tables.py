"""Hands as JSON Lines and CSV. Each frame is flushed, so even a killed run leaves whole lines."""

import csv
import json
from typing import Any, TextIO

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.hand.angles import ANGLE_NAMES
from ipnet_ros.hand.skeleton import JOINT_NAMES, WRIST
from ipnet_ros.objects.box import Box
from ipnet_ros.outputs.messages.hands import HandPoser, PosedHand
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.tracking.hand import Hand

_DECIMALS = 6
_BOX_FIELDS = ("centre", "size", "pose")
_BOX_COLUMNS = (
    *(f"held_{axis}" for axis in "xyz"),
    *(f"held_q{axis}" for axis in "xyzw"),
    *(f"held_size_{axis}" for axis in "xyz"),
)


class JsonLinesWriter:
    def __init__(self, file: TextIO) -> None:
        self._file = file

    def write(self, tracked: TrackedFrame) -> None:
        frame = tracked.frame
        origin = {"camera": frame.camera} if frame.camera else {}
        if frame.file_name:
            origin["file"] = frame.file_name
        if frame.placement.target_frame or not frame.file_name:
            origin["frame_id"] = frame.world_frame_id
        boxes = tracked.held_boxes()
        hands = [_as_json(hand, boxes.get(hand.track_id)) for hand in tracked.hands]
        line = {"stamp": frame.stamp, **origin, "hands": hands}
        if tracked.objects is not None:
            line["objects"] = [
                {
                    "name": held.name,
                    "confidence": _rounded(held.confidence),
                    "pose": _rounded(held.pose),
                }
                for held in tracked.objects
            ]
        self._file.write(json.dumps(line, separators=(",", ":")) + "\n")
        self._file.flush()


class CsvWriter:
    """A row for each hand; a frame without any gets a row with its stamp alone."""

    COLUMNS = (
        *("stamp", "track_id", "side", "side_is_sure", "confidence", "pinch", "pinching"),
        *(f"{point}_{axis}" for point in (*JOINT_NAMES, "grasp") for axis in "xyz"),
        *(f"{pose}_q{axis}" for pose in ("wrist", "grasp") for axis in "xyzw"),
        *(f"wrist_{velocity}{axis}" for velocity in "vw" for axis in "xyz"),
        *ANGLE_NAMES,
        # New columns go last, for readers that count them.
        *("holding", "grip_width", *_BOX_COLUMNS),
    )

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._rows = csv.writer(file)
        self._rows.writerow(self.COLUMNS)
        self._poser = HandPoser()

    def write(self, tracked: TrackedFrame) -> None:
        stamp = tracked.frame.stamp
        boxes = tracked.held_boxes()
        rows = [
            [stamp, *_as_row(self._poser.pose(hand)), *_box_cells(boxes.get(hand.track_id))]
            for hand in tracked.hands
        ]
        self._rows.writerows(rows or [[stamp, *[""] * (len(self.COLUMNS) - 1)]])
        self._file.flush()


def _as_json(hand: Hand, box: Box | None) -> dict[str, Any]:
    arrays = (
        "joints",
        "joint_errors",
        "rotations",
        "keypoints",
        "grasp_pose",
        "linear_velocity",
        "angular_velocity",
    )
    fields = {
        "track_id": hand.track_id,
        "side": hand.side,
        "side_is_sure": bool(hand.side_is_sure),
        "confidence": _rounded(hand.confidence),
        **{name: _rounded(getattr(hand, name)) for name in arrays},
        "angles": dict(zip(hand.angles, _rounded(list(hand.angles.values())), strict=True)),
        "pinch": _rounded(hand.pinch),
        "pinching": bool(hand.pinching),
        "holding": bool(hand.holding),
        "grip_width": _rounded(hand.grip_width),
        "held_box": box and {name: _rounded(getattr(box, name)) for name in _BOX_FIELDS},
    }
    if hand.mano:
        fields["mano"] = {
            name: _rounded(getattr(hand.mano, name)) for name in ("pose", "shape", "translation")
        }
    return fields


def _as_row(posed: PosedHand) -> list[Any]:
    hand = posed.hand
    numbers = (
        posed.positions,
        posed.quaternions[[WRIST, -1]],
        hand.linear_velocity,
        hand.angular_velocity,
    )
    return [
        *(hand.track_id, hand.side, int(hand.side_is_sure)),
        *(_rounded(hand.confidence), _rounded(hand.pinch), int(hand.pinching)),
        *_rounded(
            np.concatenate([*map(np.ravel, numbers), [hand.angles[name] for name in ANGLE_NAMES]])
        ),
        *(int(hand.holding), _rounded(hand.grip_width)),
    ]


def _box_cells(box: Box | None) -> list[Any]:
    if box is None:
        return [""] * len(_BOX_COLUMNS)
    quaternion = Rotation.from_matrix(box.pose[:3, :3]).as_quat()
    return _rounded([*box.centre, *quaternion, *box.size])


def _rounded(values: Any) -> Any:
    return np.round(np.asarray(values, np.float64), _DECIMALS).tolist()
