"""MANO as a layer of a network.

smplx's layer cannot be exported to ONNX or replayed as a CUDA graph. A test checks that both agree.
"""

import numpy as np
import torch
from torch import Tensor, nn

from ipnet_ros.hand.mano import MANO_JOINTS, TIP_VERTICES, spread_mano_vertices
from ipnet_ros.hand.mano_file import ARRAY_SIZES, PARENTS
from ipnet_ros.hand.skeleton import TIPS
from ipnet_ros.networks.layers import register_constants

POSE_SIZE = 48
SHAPE_SIZE = 10
_ARRAYS = ("v_template", "shapedirs", "posedirs", "weights", "J_regressor")


class ManoHand(nn.Module):
    """Poses MANO by linear blend skinning.

    It maps rotation vectors (B, 48) and shape (B, 10) to our 21 joints followed by a spread of
    `vertices`: (B, 21 + V, 3) metres in MANO's frame. Its arrays are zeros until `load` or a
    checkpoint fills them. They are flat, because weights files round matrices to 16 bits.
    """

    rows: Tensor  # which of MANO's joints and vertices, counted together, are returned
    generators: Tensor  # (3, 9): maps a vector to its flattened cross-product matrix
    identity: Tensor

    def __init__(self, vertices: int) -> None:
        super().__init__()
        for name in _ARRAYS:
            self.register_buffer(name, torch.zeros(ARRAY_SIZES[name]).flatten())
        # MANO has no joints for the fingertips, so five of its vertices stand in.
        first_vertex = len(MANO_JOINTS)
        joint_rows = np.array([*range(first_vertex), *(first_vertex + tip for tip in TIP_VERTICES)])
        our_order = np.argsort([*MANO_JOINTS, *TIPS])
        vertex_rows = first_vertex + spread_mano_vertices(vertices)
        rows = torch.tensor([*joint_rows[our_order], *vertex_rows])
        self.register_buffer("rows", rows, persistent=False)
        generators = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)
        register_constants(self, generators=generators, identity=np.eye(3))

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        """Fills the model with the arrays of the user's MANO file."""
        self.load_state_dict({name: torch.tensor(arrays[name].ravel()) for name in _ARRAYS})

    def forward(self, pose: Tensor, shape: Tensor) -> Tensor:
        template, shape_directions, pose_directions, skin_weights, joint_regressor = (
            self.get_buffer(name).view(ARRAY_SIZES[name]) for name in _ARRAYS
        )
        local_rotations = self._rodrigues(pose.reshape(-1, len(MANO_JOINTS), 3))
        shape_offsets = shape @ shape_directions.flatten(0, 1).T
        rest = template + shape_offsets.view(-1, *template.shape)
        rest_joints = joint_regressor @ rest
        pose_features = (local_rotations[:, 1:] - self.identity).flatten(1)
        pose_offsets = pose_features @ pose_directions.flatten(0, 1).T
        rest = rest + pose_offsets.view(-1, *template.shape)

        # Forward kinematics, from the wrist outwards.
        rotation_of = [local_rotations[:, 0]]
        position_of = [rest_joints[:, 0]]
        for joint, parent in enumerate(PARENTS, 1):
            bone = rest_joints[:, joint] - rest_joints[:, parent]
            position_of.append(position_of[parent] + _rotate(rotation_of[parent], bone))
            rotation_of.append(rotation_of[parent] @ local_rotations[:, joint])
        rotations = torch.stack(rotation_of, 1)
        joints = torch.stack(position_of, 1)

        blended_rotations = (skin_weights @ rotations.flatten(2)).view(-1, len(template), 3, 3)
        blended_translations = skin_weights @ (joints - _rotate(rotations, rest_joints))
        vertices = _rotate(blended_rotations, rest) + blended_translations
        return torch.cat([joints, vertices], 1).index_select(1, self.rows)

    def _rodrigues(self, vectors: Tensor) -> Tensor:
        """Maps rotation vectors (B, N, 3) to matrices (B, N, 3, 3)."""
        angles = ((vectors * vectors).sum(-1, keepdim=True) + 1e-10).sqrt()
        cross = ((vectors / angles) @ self.generators).view(-1, vectors.shape[1], 3, 3)
        return (
            self.identity
            + angles.sin()[..., None] * cross
            + (1 - angles.cos())[..., None] * (cross @ cross)
        )


def _rotate(rotations: Tensor, points: Tensor) -> Tensor:
    """Applies each rotation (..., 3, 3) to its own point (..., 3)."""
    return (rotations * points.unsqueeze(-2)).sum(-1)
