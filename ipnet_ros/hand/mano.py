"""The user's own MANO model, fitted to a tracked hand and skinned by smplx."""

import contextlib
import io
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.extras import needs_extra
from ipnet_ros.geometry.rotations import align, frame_along
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import LOWER, UPPER
from ipnet_ros.hand.mano_file import PARENTS, VERTICES, ManoError, read_mano_arrays
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import MIDDLE_KNUCKLE, TIPS, WRIST, Side
from ipnet_ros.hand.state import HandState, Mesh, wound_for

# Our index of each of MANO's 16 joints.
MANO_JOINTS = [0, 5, 6, 7, 9, 10, 11, 17, 18, 19, 13, 14, 15, 1, 2, 3]
# The vertices that stand for the fingertips, thumb first.
TIP_VERTICES = [744, 320, 443, 554, 671]
# The ridge on the shape: one unit of it costs as much as this many metres of error in a bone.
SHAPE_COST = 0.0015
# A model that misses a known pose by more than this many metres is refused.
MAX_CHECK_ERROR = 0.006

# MANO's left hand is its right hand with x negated.
_MANO_MIRROR = {"right": np.array([1.0, 1.0, 1.0]), "left": np.array([-1.0, 1.0, 1.0])}
_BASES = np.array([1, 5, 9, 13, 17])  # Each finger's first joint.
_THUMB_BASE, _INDEX_KNUCKLE, _LITTLE_KNUCKLE = 1, 5, 17
_PALM = np.array([WRIST, *_BASES])
_BONES = (_BASES + np.arange(3)[:, None]).ravel()  # The joint that each finger bone starts at.


class ManoParameters(NamedTuple):
    """The arguments of `smplx.MANO(use_pca=False, flat_hand_mean=True)` for the hand's side.

    They give vertices in the camera frame.
    """

    pose: np.ndarray  # (48,) rotation vectors: global_orient, then hand_pose
    shape: np.ndarray  # (10,) betas
    translation: np.ndarray  # (3,) transl


class ManoModel:
    """MANO for both sides, from the right hand's arrays as `read_mano_arrays` gives them."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        with needs_extra("mano", "mano_path"):
            import smplx
        # smplx prints a warning that MANO has only ten shape components.
        with contextlib.redirect_stdout(io.StringIO()):
            self._layer = smplx.MANO(
                "", data_struct=smplx.utils.Struct(**arrays), use_pca=False, flat_hand_mean=True
            )
        self.faces = arrays["f"].astype(np.int32)
        self._components = arrays["hands_components"]
        self._mean_fingers = arrays["hands_mean"]

        regressor = np.zeros((len(MANO_JOINTS) + len(TIPS), len(arrays["v_template"])))
        regressor[MANO_JOINTS] = arrays["J_regressor"]
        regressor[TIPS, TIP_VERTICES] = 1.0
        self._mean_joints = regressor @ arrays["v_template"]
        self._joint_shapes = np.tensordot(regressor, arrays["shapedirs"], 1)

        middle = self._mean_joints[MIDDLE_KNUCKLE] - self._mean_joints[WRIST]
        index = self._mean_joints[_INDEX_KNUCKLE] - self._mean_joints[WRIST]
        self._rest_from_wrist = frame_along(middle, np.cross(middle, index))
        # For each finger bone of the flat hand, the direction out of its back.
        self._backs = load_hand_model().rig.frames[_BONES, :, 2] @ self._rest_from_wrist.T
        self._mean_sizes = _sizes(self._mean_joints)
        self._shape_from_sizes = self._size_solver()

    @property
    def is_right_hand(self) -> bool:
        """Whether the thumb's base and the little knuckle lie on the palm's side of the hand."""
        offsets = self._mean_joints[[_THUMB_BASE, _LITTLE_KNUCKLE]] - self._mean_joints[WRIST]
        out_of_the_back = self._rest_from_wrist[:, 2]
        return bool((offsets @ out_of_the_back).sum() < 0)

    def fit(self, state: HandState) -> ManoParameters:
        """Fits MANO in closed form: the shape from the bones' lengths, then the bones' aim."""
        mirror = _MANO_MIRROR[state.side]
        own_joints = state.scale * load_hand_model().rest_joints(state.shape)
        shape = self._shape_from_sizes @ (_sizes(own_joints) - self._mean_sizes)
        rest = self._mean_joints + self._joint_shapes @ shape
        targets = state.joints * mirror
        palm_rotation, shift = align(rest[_PALM], targets[_PALM], np.ones(len(_PALM)))

        # From each finger's base outwards, aim each bone at the next target.
        rest_bones = rest[_BONES + 1] - rest[_BONES]
        lengths = np.linalg.norm(rest_bones, axis=1).reshape(3, 5, 1)
        reached = rest[_BASES] @ palm_rotation.T + shift
        directions = np.empty((3, 5, 3))
        for bone in range(3):
            directions[bone] = unit(targets[_BASES + bone + 1] - reached)
            reached = reached + lengths[bone] * directions[bone]

        backs = state.rotations[_BONES, :, 2] * mirror
        posed_frames = frame_along(directions.reshape(-1, 3), backs)
        rest_frames = frame_along(rest_bones, self._backs)
        rotations = np.tile(palm_rotation, (len(targets), 1, 1))
        rotations[_BONES] = posed_frames @ rest_frames.swapaxes(1, 2)
        # MANO takes each joint's rotation relative to its parent.
        rotations = rotations[MANO_JOINTS]
        rotations[1:] = rotations[list(PARENTS)].swapaxes(1, 2) @ rotations[1:]
        pose = Rotation.from_matrix(rotations).as_rotvec() * mirror * mirror.prod()

        # MANO turns about its wrist, not its origin.
        translation = palm_rotation @ rest[WRIST] + shift - rest[WRIST]
        return ManoParameters(pose.ravel(), shape, translation * mirror)

    def flat_fingers(self, fingers: np.ndarray, basis: str, side: Side) -> np.ndarray:
        """Converts a finger pose to the 45 values that `ManoParameters.pose` ends with.

        `basis` is "flat" if they are that already, "mean" for offsets from MANO's mean pose, or
        "pca" for its principal components.
        """
        mirror = np.tile(_MANO_MIRROR[side] * _MANO_MIRROR[side].prod(), len(PARENTS))
        offsets = fingers @ self._components * mirror if basis == "pca" else fingers
        return offsets if basis == "flat" else offsets + self._mean_fingers * mirror

    def mesh(self, parameters: ManoParameters, side: Side) -> Mesh:
        return Mesh(self.skin(parameters, side)[0], wound_for(side, self.faces))

    def skin(self, parameters: ManoParameters, side: Side) -> tuple[np.ndarray, np.ndarray]:
        """Vertices (778, 3), and joints (21, 3) in MediaPipe order."""
        import torch

        mirror = _MANO_MIRROR[side]
        right_pose = parameters.pose.reshape(-1, 3) * mirror * mirror.prod()
        pose = torch.tensor(right_pose, dtype=torch.float32).reshape(1, -1)
        shape = torch.tensor(parameters.shape, dtype=torch.float32).reshape(1, -1)
        origin = torch.zeros(1, 3, dtype=torch.float32)
        with torch.inference_mode():
            output = self._layer(
                betas=shape, global_orient=pose[:, :3], hand_pose=pose[:, 3:], transl=origin
            )
        vertices = output.vertices[0].numpy()
        joints = np.empty_like(self._mean_joints)
        joints[MANO_JOINTS] = output.joints[0, : len(MANO_JOINTS)].numpy()
        joints[list(TIPS)] = vertices[TIP_VERTICES]
        return vertices * mirror + parameters.translation, joints * mirror + parameters.translation

    def _size_solver(self) -> np.ndarray:
        """The matrix from a change in `_sizes` to the shape, by ridge regression."""
        shaped = (self._mean_joints + change for change in np.moveaxis(self._joint_shapes, 2, 0))
        # The sizes are nearly linear in the shape.
        jacobian = np.array([_sizes(joints) - self._mean_sizes for joints in shaped])
        hessian = jacobian @ jacobian.T + SHAPE_COST**2 * np.eye(len(jacobian))
        return np.linalg.solve(hessian, jacobian)


def spread_mano_vertices(count: int) -> np.ndarray:
    """`count` evenly spaced indices of MANO's vertices."""
    return np.linspace(0, VERTICES - 1, count).round().astype(np.int64)


def _sizes(joints: np.ndarray) -> np.ndarray:
    """The lengths that no pose changes: of each bone, and between neighbouring fingers' bases."""
    starts = np.r_[_BONES, np.full(len(_BASES), WRIST), _BASES[:-1]]
    ends = np.r_[_BONES + 1, _BASES, _BASES[1:]]
    return np.linalg.norm(joints[ends] - joints[starts], axis=1)


def load_mano(path: str | Path) -> ManoModel:
    """Loads MANO_RIGHT.pkl, or the folder or zip that holds it, and checks it on a known pose."""
    path = Path(path).expanduser()
    arrays = read_mano_arrays(path)
    half_closed = (LOWER + UPPER) / 2
    mean_shape = np.zeros(load_hand_model().shape_count)
    known = HandState("right", np.eye(3), np.zeros(3), half_closed, mean_shape)
    try:
        with np.errstate(divide="raise", invalid="raise"):
            model = ManoModel(arrays)
            if not model.is_right_hand:
                raise ManoError(
                    path, "it is a left hand, and both sides are made from the right one"
                )
            _, joints = model.skin(model.fit(known), "right")
            error = np.linalg.norm(joints - known.joints, axis=1).mean()
    except (FloatingPointError, np.linalg.LinAlgError) as failure:
        raise ManoError(path, "its joints do not form a hand") from failure
    if not error < MAX_CHECK_ERROR:
        raise ManoError(path, f"it misses a known pose by {1000 * error:.0f} mm")
    return model
