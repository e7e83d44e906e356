"""DexYCB (Chao et al., 2021)."""

from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.datasets.public.dataset import Dataset, Labels, ManoLabel, Poses, zeros_as_missed
from ipnet_ros.datasets.public.files import parse_rows, read_16_bits, read_lines, reading
from ipnet_ros.errors import InputError

CAMERAS = (
    *("836212060125", "839512060362", "840412060917", "841412060263"),
    *("932122060857", "932122060861", "932122061900", "932122062010"),
)
SUBJECTS, SEQUENCES = range(1, 11), 100


def split_of(setup: str, subject: int, sequence: int, camera: int) -> str:
    """`sequence` counts a subject's sorted folders from 0; each five of them share an object."""
    if setup == "s0":
        return "train" if sequence % 5 != 4 else "val" if subject <= 2 else "test"
    if setup == "s1":
        return {7: "val", 8: "test", 9: "test"}.get(subject, "train")
    if setup == "s2":
        return {6: "val", 7: "test"}.get(camera, "train")
    return {3: "val", 19: "val", 7: "test", 11: "test", 15: "test"}.get(sequence // 5, "train")


class DexYcb(Dataset):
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
        self._meta: dict[str, Any] = {}
        names, missing = [], []
        for subject in SUBJECTS:
            folders = sorted(self._folder.glob(f"*-subject-{subject:02}/[!.]*"))
            sequences = [folder for folder in folders if folder.is_dir()]
            is_needed = any(self._serials(subject, number) for number in range(SEQUENCES))
            if is_needed and len(sequences) != SEQUENCES:
                missing.append(f"{'sequences of ' * bool(sequences)}subject {subject}")
            for number, sequence in enumerate(sequences):
                serials = self._serials(subject, number)
                here = [serial for serial in serials if (sequence / serial).is_dir()]
                if here != serials:
                    missing.append(f"cameras of {sequence.name}")
                if here:
                    names += self._frames(sequence, here)
        self.note_missing(missing)
        return names

    def _serials(self, subject: int, sequence: int) -> list[str]:
        return [
            name
            for at, name in enumerate(CAMERAS)
            if split_of(self.setup, subject, sequence, at) == self.split
        ]

    def _frames(self, sequence: Path, serials: list[str]) -> list[bytes]:
        name = f"{sequence.parent.name}/{sequence.name}"
        with reading(sequence / "meta.yml"):
            meta = _read_yaml(sequence / "meta.yml")
            count, self._meta[name] = (
                int(meta["num_frames"]),
                (meta["mano_sides"][0], meta.get("mano_calib")),
            )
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

    def labels(self, index: int) -> Labels:
        sequence, serial, _ = self.name(index).rsplit("/", 2)
        if serial not in self._cameras:
            path = self._folder / "calibration" / "intrinsics" / f"{serial}_640x480.yml"
            with reading(path):
                colour = _read_yaml(path)["color"]
                self._cameras[serial] = Intrinsics(
                    *(colour[name] for name in ("fx", "fy", "ppx", "ppy"))
                )
        joints = self._label(index, "joint_3d", (1, 21, 3))
        present = not (joints == -1).all()
        return Labels(
            self._cameras[serial],
            joints if present else joints * np.nan,
            self._meta[sequence][:1],
            (present,),
        )

    def depth(self, index: int) -> np.ndarray:
        return read_16_bits(self._path(index, "aligned_depth_to_color_{}.png"))

    def mano(self, index: int) -> ManoLabel | None:
        pose = self._label(index, "pose_m", (51,))
        _, calibrations = self._meta[self.name(index).rsplit("/", 2)[0]]
        if not (pose.any() and calibrations):
            return None
        path = self._folder / "calibration" / f"mano_{calibrations[0]}" / "mano.yml"
        with reading(path):
            return ManoLabel(
                pose[:3], pose[3:48], "pca", np.array(_read_yaml(path)["betas"], np.float64)
            )

    def read_results(self, path: Path) -> Poses:
        rows = parse_rows(path, read_lines(path), 64)
        frames, counts = np.unique(rows[:, 0], return_counts=True)
        if (strange := frames[~np.isin(frames, range(len(self))) | (counts > 1)]).size:
            raise InputError(
                f"{path}: frame {strange[0]:g} is repeated, or is not among the {len(self)} of {self.description}"
            )
        joints = np.full((len(self), 1, 21, 3), np.nan)
        joints[rows[:, 0].astype(int), 0] = rows[:, 1:].reshape(-1, 21, 3) / 1000
        return Poses(zeros_as_missed(joints))

    def write_results(self, path: Path, poses: Poses) -> None:
        # The toolkit wants a line for each labelled frame, so one without an answer gets zeros.
        millimetres = 1000 * np.nan_to_num(poses.joints).reshape(len(self), 63)
        np.savetxt(
            path,
            np.column_stack([range(len(self)), millimetres]),
            ["%d"] + 63 * ["%.4f"],
            delimiter=",",
        )


def _read_yaml(path: Path) -> Any:
    """Every value as text: the files hold Python tags, which a safe loader refuses, and ids that look like numbers."""
    return yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
