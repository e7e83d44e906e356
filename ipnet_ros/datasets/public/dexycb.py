"""DexYCB (Chao et al., 2021)."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.dataset import Dataset, Labels, ManoLabel, Poses, zeros_as_missed
from ipnet_ros.datasets.public.files import parse_rows, read_16_bits, read_lines, reading
from ipnet_ros.errors import InputError
from ipnet_ros.hand.skeleton import JOINT_COUNT, Side

CAMERAS = (
    "836212060125",
    "839512060362",
    "840412060917",
    "841412060263",
    "932122060857",
    "932122060861",
    "932122061900",
    "932122062010",
)
SUBJECTS = range(1, 11)
SEQUENCES = 100  # of each subject
_SEQUENCES_PER_OBJECT = 5
_NO_JOINT = -1


def split_of(setup: str, subject: int, sequence: int, camera: int) -> str:
    """Returns the split that a recording is in. `sequence` and `camera` count from 0, as sorted."""
    grasped_object, take = divmod(sequence, _SEQUENCES_PER_OBJECT)
    if setup == "s0":  # Each object's last take is held out.
        if take < _SEQUENCES_PER_OBJECT - 1:
            return "train"
        return "val" if subject <= 2 else "test"
    if setup == "s1":  # unseen subjects
        return {7: "val", 8: "test", 9: "test"}.get(subject, "train")
    if setup == "s2":  # unseen views
        return {6: "val", 7: "test"}.get(camera, "train")
    # s3: unseen objects
    return {3: "val", 19: "val", 7: "test", 11: "test", 15: "test"}.get(grasped_object, "train")


class _SequenceMeta(NamedTuple):
    side: Side
    mano_calibrations: list[str] | None


class DexYcb(Dataset):
    """A frame is named SUBJECT/SEQUENCE/SERIAL/NUMBER."""

    title = "DexYCB"
    layout = (
        "20200709-subject-01/SEQUENCE/meta.yml ..., SEQUENCE/SERIAL/{labels_000000.npz,"
        "aligned_depth_to_color_000000.png} ..., and calibration/intrinsics/SERIAL_640x480.yml"
    )
    splits = ("train", "val", "test")
    setups = ("s0", "s1", "s2", "s3")

    def _index(self) -> list[bytes]:
        self._folder = self.find("calibration/intrinsics")
        self._cameras: dict[str, Intrinsics] = {}
        self._meta: dict[str, _SequenceMeta] = {}
        names, missing = [], []
        for subject in SUBJECTS:
            entries = sorted(self._folder.glob(f"*-subject-{subject:02}/[!.]*"))
            sequences = [entry for entry in entries if entry.is_dir()]
            is_in_split = any(self._serials(subject, number) for number in range(SEQUENCES))
            if is_in_split and len(sequences) != SEQUENCES:
                whole = f"subject {subject}"
                missing.append(f"sequences of {whole}" if sequences else whole)
            for number, sequence in enumerate(sequences):
                wanted = self._serials(subject, number)
                found = [serial for serial in wanted if (sequence / serial).is_dir()]
                if found != wanted:
                    missing.append(f"cameras of {sequence.name}")
                if found:
                    names += self._read_sequence(sequence, found)
        self.note_missing(missing)
        return names

    def _serials(self, subject: int, sequence: int) -> list[str]:
        """Returns the cameras whose view of this sequence is in our split."""
        return [
            serial
            for camera, serial in enumerate(CAMERAS)
            if split_of(self.setup, subject, sequence, camera) == self.split
        ]

    def _read_sequence(self, sequence: Path, serials: list[str]) -> list[bytes]:
        """Keeps what the sequence's meta.yml says, and returns its frames' names."""
        name = f"{sequence.parent.name}/{sequence.name}"
        with reading(sequence / "meta.yml"):
            meta = _read_yaml(sequence / "meta.yml")
            count = int(meta["num_frames"])
            self._meta[name] = _SequenceMeta(meta["mano_sides"][0], meta.get("mano_calib"))
        return [
            f"{name}/{serial}/{frame:06}".encode() for serial in serials for frame in range(count)
        ]

    def _path(self, index: int, pattern: str) -> Path:
        folder, _, frame = self.name(index).rpartition("/")
        return self._folder / folder / pattern.format(frame)

    def _label(self, index: int, field: str, shape: tuple[int, ...]) -> np.ndarray:
        path = self._path(index, "labels_{}.npz")
        with reading(path), np.load(path) as arrays:
            return arrays[field].astype(np.float64).reshape(shape)

    def _intrinsics(self, serial: str) -> Intrinsics:
        """Returns those of the colour camera, which the depth is aligned to."""
        if serial not in self._cameras:
            path = self._folder / "calibration" / "intrinsics" / f"{serial}_640x480.yml"
            with reading(path):
                colour = _read_yaml(path)["color"]
                intrinsics = Intrinsics(colour["fx"], colour["fy"], colour["ppx"], colour["ppy"])
            self._cameras[serial] = intrinsics
        return self._cameras[serial]

    def labels(self, index: int) -> Labels:
        sequence, serial, _ = self.name(index).rsplit("/", 2)
        intrinsics = self._intrinsics(serial)
        joints = self._label(index, "joint_3d", (1, JOINT_COUNT, 3))
        is_present = not (joints == _NO_JOINT).all()
        if not is_present:
            joints[:] = np.nan
        return Labels(intrinsics, joints, (self._meta[sequence].side,), (is_present,))

    def depth(self, index: int) -> np.ndarray:
        return read_16_bits(self._path(index, "aligned_depth_to_color_{}.png"))

    def mano(self, index: int) -> ManoLabel | None:
        sequence, _, _ = self.name(index).rsplit("/", 2)
        calibrations = self._meta[sequence].mano_calibrations
        pose = self._label(index, "pose_m", (51,))
        if not (pose.any() and calibrations):
            return None
        turn, components, _translation = np.split(pose, [3, 48])
        path = self._folder / "calibration" / f"mano_{calibrations[0]}" / "mano.yml"
        with reading(path):
            shape = np.array(_read_yaml(path)["betas"], np.float64)
        return ManoLabel(turn, components, "pca", shape)

    def read_results(self, path: Path) -> Poses:
        """Each line has a frame's index in the split, then its joints in millimetres."""
        rows = parse_rows(path, read_lines(path), 1 + 3 * JOINT_COUNT)
        row_frames, millimetres = rows[:, 0], rows[:, 1:]
        frames, counts = np.unique(row_frames, return_counts=True)
        bad_frames = frames[~np.isin(frames, range(len(self))) | (counts > 1)]
        if bad_frames.size:
            raise InputError(
                f"{path}: frame {bad_frames[0]:g} is repeated, or is not among the {len(self)} of "
                f"{self.description}"
            )
        joints = np.full((len(self), 1, JOINT_COUNT, 3), np.nan)
        joints[row_frames.astype(int), 0] = millimetres.reshape(-1, JOINT_COUNT, 3) / 1000
        return Poses(zeros_as_missed(joints))

    def write_results(self, path: Path, poses: Poses) -> None:
        # The toolkit wants a line for each labelled frame, so one without an answer gets zeros.
        millimetres = 1000 * np.nan_to_num(poses.joints).reshape(len(self), 3 * JOINT_COUNT)
        rows = np.column_stack([range(len(self)), millimetres])
        formats = ["%d"] + ["%.4f"] * (3 * JOINT_COUNT)
        np.savetxt(path, rows, formats, delimiter=",")


def _read_yaml(path: Path) -> Any:
    """Reads every value as text.

    The files hold Python tags, which a safe loader refuses, and ids that look like numbers.
    """
    return yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
