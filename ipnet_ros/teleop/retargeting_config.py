"""Finds a dex-retargeting config, checks that it suits our keypoints, and builds its solver."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ipnet_ros.errors import OptionError
from ipnet_ros.extras import needs_extra
from ipnet_ros.hand.skeleton import JOINT_COUNT, TIPS, Side, opposite


def build_retargeting(config: str, urdf_dir: str, side: Side) -> Any:
    """Returns the library's `SeqRetargeting` for a config's file or name."""
    with needs_extra("teleop", "retargeting"):
        import dex_retargeting
        import torch
        from dex_retargeting.retargeting_config import RetargetingConfig

    torch.set_num_threads(1)
    # The library warns of each missing mesh, although it uses none.
    logging.getLogger("dex_retargeting").setLevel(logging.ERROR)
    path = _find_config(config, shipped=Path(dex_retargeting.__file__).parent / "configs")
    section = _read_section(path, side)
    urdf = (Path(urdf_dir).expanduser() if urdf_dir else path.parent) / section["urdf_path"]
    if not urdf.is_file():
        raise OptionError(
            f"there is no {urdf}; set urdf_dir to the folder that holds {section['urdf_path']}"
        )
    # The hand is filtered already, and the library's low-pass would add its own lag.
    overrides = {"urdf_path": str(urdf.absolute()), "low_pass_alpha": 1.0}
    try:
        with _passing_temporary_folder():
            retargeting = RetargetingConfig.from_dict(section, overrides).build()
    except Exception as error:  # The library, lxml and Pinocchio each raise their own kinds.
        raise OptionError(
            f"dex-retargeting cannot use {path} with {urdf}: {_one_line(error)}"
        ) from error
    _check_keypoints(path, *targets_of(retargeting.optimizer))
    return retargeting


def targets_of(optimizer: Any) -> tuple[list[str], np.ndarray]:
    """The robot's links that a solver places, and the index of the keypoint that each follows."""
    keypoints = np.ravel(optimizer.target_link_human_indices)
    if optimizer.retargeting_type == "POSITION":
        return optimizer.body_names, keypoints
    return [*optimizer.origin_link_names, *optimizer.task_link_names], keypoints


def _find_config(config: str, shipped: Path) -> Path:
    """Returns the file of that name, or else the library's own config of that name."""
    for path in (
        Path(config).expanduser(),
        shipped / "teleop" / f"{config}.yml",
        shipped / f"{config}.yml",
    ):
        if path.is_file():
            return path
    names = ", ".join(sorted(path.stem for path in shipped.glob("teleop/*.yml")))
    raise OptionError(
        f"retarget {config!r} is neither a file nor one of dex-retargeting's configs: {names}"
    )


def _read_section(path: Path, side: Side) -> dict[str, Any]:
    """The settings under `retargeting:`, or under `side` in a file for both hands."""
    try:
        section = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise OptionError(f"{path} is not valid YAML: {_one_line(error)}") from error
    for key in ("retargeting", side):
        if isinstance(section, dict):
            section = section.get(key, section)
    if isinstance(section, dict) and opposite(side) in section:
        raise OptionError(
            f"{path} has a section for the {opposite(side)} hand only; set operator_side to that"
        )
    if not (isinstance(section, dict) and isinstance(section.get("urdf_path"), str)):
        raise OptionError(f"{path} has no urdf_path under retargeting: or {side}:")
    return section


def _check_keypoints(path: Path, links: list[str], keypoints: np.ndarray) -> None:
    """Refuses a config for another skeleton. Its axes may differ too, so it is not renumbered."""
    for link, keypoint in zip(links, keypoints.tolist(), strict=True):
        is_misplaced_tip = link.lower().endswith("tip") and keypoint not in TIPS
        if is_misplaced_tip or keypoint not in range(JOINT_COUNT):
            raise OptionError(
                f"{path} is for other keypoints than these {JOINT_COUNT}, as {link} follows number "
                f"{keypoint}; in target_link_human_indices, the wrist must be 0 and the fingertips "
                f"{', '.join(map(str, TIPS))}, and the URDF needs z along the fingers and x out of "
                "the palm"
            )


@contextmanager
def _passing_temporary_folder() -> Iterator[None]:
    """The library copies each URDF into a temporary folder, which it never removes."""
    usual = tempfile.tempdir
    with tempfile.TemporaryDirectory() as tempfile.tempdir:
        try:
            yield
        finally:
            tempfile.tempdir = usual


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
