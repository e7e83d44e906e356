"""Finds the depth images and the calibration in a folder, as data sets and tools lay them out."""

from collections import Counter
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from ipnet_ros.errors import InputError
from ipnet_ros.sources.file_names import mixes_sequences, names_other_image, series
from ipnet_ros.sources.image_file import IMAGE_SUFFIXES, ImageFile, one_channel_images
from ipnet_ros.sources.options import ReadOptions

CALIBRATION_NAME = "camera_info.yaml"
# In lower case. The first that matches is used.
_CALIBRATION_PATTERNS = (
    CALIBRATION_NAME,
    "scene_camera.json",  # BOP
    "cam_k.txt",  # FoundationPose
    "*intrinsic*",  # ScanNet, Open3D and RealSense
    "_info.txt",  # ScanNet's raw scans
    "*camchain*",  # Kalibr
    "*calib*",
    "camera*",
    "k.*",
)
_CALIBRATION_SUFFIXES = (".yaml", ".yml", ".json", ".txt", ".xml", ".npy", ".npz")
_NOT_DEPTH_CALIBRATION = ("color", "colour", "rgb", "extrinsic", "pose", "traject", ".meta.json")


def find_depth_images(path: Path, options: ReadOptions) -> list[ImageFile]:
    """The one sequence of depth images in an array file, or in a folder and its depth folders."""
    images = _candidates(path, options.pattern)
    wide = [image for image in images if image.bits != 8]
    # 8-bit images are usually masks or previews, so they need a unit and nothing better.
    if wide or not options.depth_scale:
        images = wide
    # A damaged file among depth images keeps its place in time, and is reported in its turn.
    if readable := {series(image.name) for image in images if image.bits}:
        images = [image for image in images if series(image.name) in readable]
    if not images:
        matching = f" that match {options.pattern}" if options.pattern else ""
        raise InputError(
            f"{path} has no depth images (16-bit PNG, PGM or TIFF, NPY or NPZ){matching}; "
            "colour or 8-bit images are not depth"
        )
    return images if options.pattern else _one_sequence(path, images)


def dataset_folders(path: Path) -> list[Path]:
    """The folders that may describe a recording: its own and, for a depth folder, the parent."""
    folder = path if path.is_dir() else path.parent
    is_depth_folder = "depth" in folder.resolve().name.lower()
    return [folder, folder.resolve().parent] if is_depth_folder else [folder]


def find_calibration(path: Path, images: list[ImageFile]) -> Path:
    """The calibration file that lies beside a recording's images."""
    image_paths = {image.path for image in images}
    own, *parents = dataset_folders(path)
    for folder in (own, images[0].path.parent, *parents):
        files = [
            file
            for file in (*folder.glob("*"), *folder.glob("intrinsic*/*"))
            if file not in image_paths and _may_be_calibration(file)
        ]
        for pattern in _CALIBRATION_PATTERNS:
            found = [file for file in files if fnmatch(file.name.lower(), pattern)]
            found = [file for file in found if "depth" in file.name.lower()] or found
            if len(found) > 1:
                names = _listed(file.name for file in found)
                raise InputError(
                    f"{folder} has several calibrations ({names}); choose with --camera-info"
                )
            if found:
                return found[0]
    raise InputError(
        f"{own} has no calibration file, such as {CALIBRATION_NAME}; give one with --camera-info"
    )


def _may_be_calibration(file: Path) -> bool:
    name = file.name.lower()
    is_other = name.startswith(".") or any(word in name for word in _NOT_DEPTH_CALIBRATION)
    return name.endswith(_CALIBRATION_SUFFIXES) and not is_other


def _candidates(path: Path, pattern: str | None) -> list[ImageFile]:
    """Every one-channel image that matches the pattern."""
    if path.is_file():
        arrays = one_channel_images(path, path.name)
        return [array for array in arrays if fnmatch(array.name, pattern or "*")]
    # A pattern may end in the name of an NPZ's array, after a colon.
    file_pattern, colon, _ = (pattern or "*").partition(":")
    subfolders = [each for each in path.iterdir() if each.is_dir()]
    if "/" not in file_pattern:
        subfolders = [each for each in subfolders if "depth" in each.name.lower()]

    images: list[ImageFile] = []
    for folder in (path, *subfolders):
        for file in folder.iterdir():
            name = file.relative_to(path).as_posix()
            is_image = file.suffix.lower() in IMAGE_SUFFIXES and not file.name.startswith(".")
            if is_image and fnmatch(name if "/" in file_pattern else file.name, file_pattern):
                images += one_channel_images(file, name)
    if pattern and colon:
        images = [image for image in images if fnmatch(image.name, pattern)]
    if pattern and len({image.path.parent for image in images}) > 1:
        folders = _listed({f"{image.path.parent}/" for image in images})
        raise InputError(f"--pattern {pattern} matches images in several folders: {folders}")
    return images


def _one_sequence(path: Path, images: list[ImageFile]) -> list[ImageFile]:
    """Leave out infrared and stray images, and refuse to guess between the sequences that stay."""
    frame_counts: Counter[str] = Counter()
    for image in images:
        frame_counts[series(image.name)] += image.frame_count
    choices = [name for name in frame_counts if not names_other_image(name)]
    if not choices:
        raise InputError(
            f"the images in {path} ({_listed(frame_counts)}) are not named as depth; "
            "if they are depth, name them with --pattern"
        )
    choices = [name for name in choices if frame_counts[name] > 1] or choices
    choices = [name for name in choices if "depth" in name] or choices
    chosen = [image for image in images if series(image.name) in choices]
    names = [image.name for image in chosen]
    if len(choices) > 1 or mixes_sequences(names):
        examples = _listed(choices) if len(choices) > 1 else f"{min(names)} to {max(names)}"
        raise InputError(f"{path} has several series of images ({examples}); choose with --pattern")
    return chosen


def _listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(names)[:8])
