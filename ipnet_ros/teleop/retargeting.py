"""Keypoints to a robot hand's joints, with the dex-retargeting library."""

import logging
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from ipnet_ros.errors import OptionError

# Each of the library's answers is drawn towards its last, which acts as a lag; asking again takes over half of it out.
_MOST_PASSES, _SETTLED = 2, 0.005


class Retargeter:
    """Arrays are in the order of `joint_names`: all the URDF's moving joints, without a config's free-floating base."""

    def __init__(self, config: str, urdf_dir: str = "") -> None:
        self._library = _build(_find_config(config), urdf_dir)
        optimizer = self._library.optimizer
        self._is_position = optimizer.retargeting_type == "POSITION"
        if self._is_position:
            # At the library's 1e-5 this solver gives up after its first small step, and fingers take seconds to arrive.
            optimizer.opt.set_ftol_abs(1e-7)
        names: list[str] = self._library.joint_names
        self._kept = [index for index, name in enumerate(names) if not name.startswith("dummy_")]
        self.joint_names = [names[index] for index in self._kept]
        self.driven_joint_names = [
            name for name in optimizer.target_joint_names if name in self.joint_names
        ]
        limits = optimizer.robot.joint_limits
        self.lower, self.upper = limits[self._kept].T
        speeds = np.array(optimizer.robot.model.velocityLimit)[self._kept]
        self.max_speeds = np.where(speeds > 0, speeds, np.inf)
        self._rest = np.clip(0.0, *limits.T)
        self(np.linspace(0, 0.1, 21 * 3).reshape(21, 3))  # torch's first backward pass is slow.

    def __call__(self, keypoints: np.ndarray) -> np.ndarray:
        optimizer = self._library.optimizer
        indices = optimizer.target_link_human_indices
        reference = (
            keypoints[indices]
            if self._is_position
            else keypoints[indices[1]] - keypoints[indices[0]]
        )
        for _ in range(_MOST_PASSES):
            before = self._library.last_qpos
            positions = self._library.retarget(
                reference, fixed_qpos=self._rest[optimizer.idx_pin2fixed]
            )
            if np.abs(self._library.last_qpos - before).max() < _SETTLED:
                break
        return positions[self._kept]

    def start_from(self, indices: list[int], positions: np.ndarray) -> None:
        """The library stays near its last answer, which after a stop is not where the robot is."""
        start = self._rest.copy()
        start[np.take(self._kept, indices)] = positions
        self._library.set_qpos(start)


def _find_config(config: str) -> Path:
    library = find_spec("dex_retargeting")
    if library is None or library.origin is None:
        raise OptionError(
            "retargeting needs the extra [teleop]: `ros2 run ipnet_ros install_dependencies teleop`"
        )
    shipped = Path(library.origin).parent / "configs"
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


def _build(config_path: Path, urdf_dir: str) -> Any:
    import torch
    from dex_retargeting.retargeting_config import RetargetingConfig

    torch.set_num_threads(1)
    logging.getLogger("dex_retargeting").setLevel(
        logging.ERROR
    )  # It warns of each missing mesh, and uses none.
    try:
        config = yaml.safe_load(config_path.read_bytes())["retargeting"]
        urdf = (Path(urdf_dir).expanduser() if urdf_dir else config_path.parent) / config[
            "urdf_path"
        ]
    except (yaml.YAMLError, KeyError, TypeError) as error:
        raise OptionError(
            f"{config_path} has no retargeting: urdf_path ({_one_line(error)})"
        ) from error
    if not urdf.is_file():
        raise OptionError(
            f"there is no {urdf}; set urdf_dir to the folder that holds {config['urdf_path']}"
        )
    # The hand is filtered already, and the library's low-pass would add its own lag.
    overrides = {"urdf_path": str(urdf.absolute()), "low_pass_alpha": 1.0}
    try:
        return RetargetingConfig.from_dict(config, overrides).build()
    except Exception as error:  # The library, lxml and Pinocchio each raise their own kinds.
        raise OptionError(
            f"dex-retargeting cannot use {config_path} with {urdf}: {_one_line(error)}"
        ) from error


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
