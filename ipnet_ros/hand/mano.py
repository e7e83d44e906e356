"""The user's own MANO model, fitted to a tracked hand and skinned by smplx."""

import contextlib
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.errors import OptionError
from ipnet_ros.geometry.rotations import align, frame_along
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.mano_file import PARENTS, VERTICES, ManoError, read_mano_arrays
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import MIDDLE_KNUCKLE, TIPS, WRIST, Side
from ipnet_ros.hand.state import HandState, Mesh, wound_for

# Our index of each of MANO's 16 joints, and the vertices that stand for the fingertips, thumb first.
MANO_JOINTS = [0, 5, 6, 7, 9, 10, 11, 17, 18, 19, 13, 14, 15, 1, 2, 3]
TIP_VERTICES = [744, 320, 443, 554, 671]
# A unit of shape is spent only to mend more than this of a bone's length. Metres.
SHAPE_COST = 0.0015
MAX_CHECK_ERROR = 0.006

# MANO's left hand is its right hand with x negated.
_MANO_MIRROR = {"right": np.array([1.0, 1.0, 1.0]), "left": np.array([-1.0, 1.0, 1.0])}
_BASES = np.array([1, 5, 9, 13, 17])
_PALM = np.array([WRIST, *_BASES])
_BONES = (_BASES + np.arange(3)[:, None]).ravel()  # The joint that each finger bone starts at.


class ManoParameters(NamedTuple):
    """For `smplx.MANO(use_pca=False, flat_hand_mean=True)` of the hand's side, giving camera-frame vertices."""

    pose: np.ndarray  # (48,) rotation vectors: global_orient, then hand_pose
    shape: np.ndarray  # (10,) betas
    translation: np.ndarray  # (3,) transl


class ManoModel:
    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        try:
            import smplx
        except ImportError as error:
            raise OptionError(
                f"mano_path needs smplx ({error}): pip install 'ipnet_ros[mano]'"
            ) from error
        with contextlib.redirect_stdout(
            io.StringIO()
        ):  # smplx warns that MANO has only the shapes that it has.
            self._layer = smplx.MANO(
                "", data_struct=smplx.utils.Struct(**arrays), use_pca=False, flat_hand_mean=True
            )
        self.faces = arrays["f"].astype(np.int32)
        self._components, self._mean_fingers = arrays["hands_components"], arrays["hands_mean"]

        regressor = np.zeros((len(MANO_JOINTS) + len(TIPS), len(arrays["v_template"])))
        regressor[MANO_JOINTS] = arrays["J_regressor"]
        regressor[TIPS, TIP_VERTICES] = 1.0
        self._mean_joints = regressor @ arrays["v_template"]
        self._joint_shapes = np.tensordot(regressor, arrays["shapedirs"], 1)

        middle, index = self._mean_joints[[MIDDLE_KNUCKLE, 5]] - self._mean_joints[WRIST]
        self._rest_from_wrist = frame_along(middle, np.cross(middle, index))
        self._backs = load_hand_model().rig.frames[_BONES, :, 2] @ self._rest_from_wrist.T
        self._mean_sizes = _sizes(self._mean_joints)
        self._shape_from_sizes = self._size_solver()

    @property
    def is_right_hand(self) -> bool:
        """The thumb's base and the little finger's knuckle lie on the palm's side of the index and middle knuckles."""
        return bool(
            (
                (self._mean_joints[[1, 17]] - self._mean_joints[WRIST])
                @ self._rest_from_wrist[:, 2]
            ).sum()
            < 0
        )

    def fit(self, state: HandState) -> ManoParameters:
        """In closed form: the shape from the bones' lengths, then each bone aimed at the next joint."""
        mirror = _MANO_MIRROR[state.side]
        own_joints = state.scale * load_hand_model().rest_joints(state.shape)
        shape = self._shape_from_sizes @ (_sizes(own_joints) - self._mean_sizes)
        rest = self._mean_joints + self._joint_shapes @ shape
        targets = state.joints * mirror
        rotation, shift = align(rest[_PALM], targets[_PALM], np.ones(len(_PALM)))

        bones = rest[_BONES + 1] - rest[_BONES]
        lengths, backs = (
            np.linalg.norm(bones, axis=1).reshape(3, 5, 1),
            state.rotations[_BONES, :, 2] * mirror,
        )
        reached, directions = rest[_BASES] @ rotation.T + shift, np.empty((3, 5, 3))
        for bone in range(3):
            directions[bone] = unit(targets[_BASES + bone + 1] - reached)
            reached = reached + lengths[bone] * directions[bone]
        turns = np.tile(rotation, (len(targets), 1, 1))
        turns[_BONES] = frame_along(directions.reshape(-1, 3), backs) @ frame_along(
            bones, self._backs
        ).swapaxes(1, 2)
        turns = turns[MANO_JOINTS]
        turns[1:] = turns[list(PARENTS)].swapaxes(1, 2) @ turns[1:]

        pose = Rotation.from_matrix(turns).as_rotvec() * mirror * mirror.prod()
        translation = (
            rotation @ rest[WRIST] + shift - rest[WRIST]
        )  # MANO turns about its wrist, not its origin.
        return ManoParameters(pose.ravel(), shape, translation * mirror)

    def flat_fingers(self, fingers: np.ndarray, basis: str, side: Side) -> np.ndarray:
        """The 45 finger values of `ManoParameters`, from those, from offsets to the "mean" pose, or from its "pca"."""
        mirror = np.tile(_MANO_MIRROR[side] * _MANO_MIRROR[side].prod(), len(PARENTS))
        offsets = fingers @ self._components * mirror if basis == "pca" else fingers
        return offsets if basis == "flat" else offsets + self._mean_fingers * mirror

    def mesh(self, parameters: ManoParameters, side: Side) -> Mesh:
        return Mesh(self.skin(parameters, side)[0], wound_for(side, self.faces))

    def skin(self, parameters: ManoParameters, side: Side) -> tuple[np.ndarray, np.ndarray]:
        """Vertices (778, 3), and joints (21, 3) in MediaPipe order."""
        import torch

        mirror = _MANO_MIRROR[side]
        right = (
            parameters.pose.reshape(-1, 3) * mirror * mirror.prod(),
            parameters.shape,
            np.zeros(3),
        )
        pose, shape, origin = (
            torch.tensor(values, dtype=torch.float32).reshape(1, -1) for values in right
        )
        with torch.inference_mode():
            output = self._layer(
                betas=shape, global_orient=pose[:, :3], hand_pose=pose[:, 3:], transl=origin
            )
        vertices, joints = output.vertices[0].numpy(), np.empty_like(self._mean_joints)
        joints[MANO_JOINTS], joints[list(TIPS)] = (
            output.joints[0, : len(MANO_JOINTS)].numpy(),
            vertices[TIP_VERTICES],
        )
        return vertices * mirror + parameters.translation, joints * mirror + parameters.translation

    def _size_solver(self) -> np.ndarray:
        """Ridge regression from a change in `_sizes` to the shape; sizes are all but linear in it."""
        shaped = (self._mean_joints + change for change in np.moveaxis(self._joint_shapes, 2, 0))
        slopes = np.array([_sizes(joints) - self._mean_sizes for joints in shaped])
        return np.linalg.solve(slopes @ slopes.T + SHAPE_COST**2 * np.eye(len(slopes)), slopes)


def spread_mano_vertices(count: int) -> np.ndarray:
    return np.linspace(0, VERTICES - 1, count).round().astype(np.int64)


def _sizes(joints: np.ndarray) -> np.ndarray:
    """What no pose changes: each bone's length, and the distances between neighbouring base joints."""
    starts, ends = (
        np.r_[_BONES, np.zeros(5, int), _BASES[:-1]],
        np.r_[_BONES + 1, _BASES, _BASES[1:]],
    )
    return np.linalg.norm(joints[ends] - joints[starts], axis=1)


def load_mano(path: str | Path) -> ManoModel:
    """From MANO_RIGHT.pkl, or the folder or zip that it came in. Checks the model by fitting a half-closed hand."""
    path = Path(path).expanduser()
    arrays = read_mano_arrays(path)
    known = HandState(
        "right",
        np.eye(3),
        np.zeros(3),
        (LOWER + UPPER) / 2,
        np.zeros(load_hand_model().shape_count),
    )
    try:
        with np.errstate(divide="raise", invalid="raise"):
            model = ManoModel(arrays)
            if not model.is_right_hand:
                raise ManoError(
                    path, "it is a left hand, and both sides are made from the right one"
                )
            error = np.linalg.norm(
                model.skin(model.fit(known), "right")[1] - known.joints, axis=1
            ).mean()
    except (FloatingPointError, np.linalg.LinAlgError) as failure:
        raise ManoError(path, "its joints do not form a hand") from failure
    if not error < MAX_CHECK_ERROR:
        raise ManoError(path, f"it misses a known pose by {1000 * error:.0f} mm")
    return model
