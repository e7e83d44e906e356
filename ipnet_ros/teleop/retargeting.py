"""Turns a hand's keypoints into a robot hand's joints, with the dex-retargeting library."""

import numpy as np

from ipnet_ros.hand.skeleton import WRIST, Side
from ipnet_ros.teleop.retargeting_config import build_retargeting, targets_of

# The library draws each answer towards its last one, which acts as a lag. Asking a second time
# takes over half of that lag out.
_MOST_PASSES = 2
_SETTLED_RAD = 0.005
_JOINTS_PER_FINGER = 4


class Retargeter:
    """One dex-retargeting config and its URDF.

    Arrays are in the order of `joint_names`: all the URDF's moving joints, without the
    free-floating base that a config may add.
    """

    def __init__(self, config: str, urdf_dir: str = "", side: Side = "right") -> None:
        self._library = build_retargeting(config, urdf_dir, side)
        optimizer = self._library.optimizer
        self._is_position = optimizer.retargeting_type == "POSITION"
        if self._is_position:
            # At the library's 1e-5, this solver gives up after its first small step, and the
            # fingers take seconds to arrive.
            optimizer.opt.set_ftol_abs(1e-7)

        # By how much the config enlarges the operator's hand.
        self.scale: float = getattr(optimizer, "scaling", 1.0)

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
        # For each joint, the indices of the keypoints that it follows.
        self.driving_keypoints = self._find_driving_keypoints()

    def __call__(self, keypoints: np.ndarray) -> np.ndarray:
        """Returns the joint positions for (21, 3) keypoints in metres."""
        optimizer = self._library.optimizer
        indices = optimizer.target_link_human_indices
        if self._is_position:
            reference = keypoints[indices]
        else:
            origins, ends = indices
            reference = keypoints[ends] - keypoints[origins]
        fixed = self._rest[optimizer.idx_pin2fixed]
        for _ in range(_MOST_PASSES):
            before = self._library.last_qpos
            positions = self._library.retarget(reference, fixed_qpos=fixed)
            if np.abs(self._library.last_qpos - before).max() < _SETTLED_RAD:
                break
        return positions[self._kept]

    def start_from(self, indices: list[int], positions: np.ndarray) -> None:
        """Makes the next answer start from these joints' positions, and the others at rest."""
        start = self._rest.copy()
        start[[self._kept[index] for index in indices]] = positions
        self._library.set_qpos(start)

    def _find_driving_keypoints(self) -> list[frozenset[int]]:
        """Finds the links that each joint moves, and from them the fingers that it follows."""
        optimizer = self._library.optimizer
        links, keypoints = targets_of(optimizer)
        is_on_finger = keypoints != WRIST
        finger_of_link = (keypoints - 1) // _JOINTS_PER_FINGER

        at_rest = self._link_poses(links, self._rest)
        moves_link = np.zeros((len(self._rest), len(links)), bool)
        for joint, nudge in enumerate(0.1 * np.eye(len(self._rest))):
            nudged = self._link_poses(links, self._rest + nudge)
            moves_link[joint] = ~np.isclose(nudged, at_rest).all(axis=(1, 2))
        if optimizer.adaptor is not None:
            # A mimic joint moves together with its source.
            sources, mimics = optimizer.adaptor.idx_pin2source, optimizer.adaptor.idx_pin2mimic
            np.logical_or.at(moves_link, sources, moves_link[mimics])
            moves_link[mimics] = moves_link[sources]

        driving = []
        for joint in self._kept:
            fingers = finger_of_link[moves_link[joint] & is_on_finger]
            driving.append(frozenset(keypoints[np.isin(finger_of_link, fingers)].tolist()))
        return driving

    def _link_poses(self, links: list[str], positions: np.ndarray) -> np.ndarray:
        """Returns (links, 4, 4), given the positions of all the library's joints."""
        robot = self._library.optimizer.robot
        robot.compute_forward_kinematics(positions)
        return np.array([robot.get_link_pose(robot.get_link_index(link)) for link in links])
