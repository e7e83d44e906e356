"""MANO as torch operations that export and replay, which smplx's do not. A test holds the two together."""

import numpy as np
import torch
from torch import Tensor, nn

from ipnet_ros.hand.mano import MANO_JOINTS, TIP_VERTICES, spread_mano_vertices
from ipnet_ros.hand.mano_file import ARRAY_SIZES, PARENTS
from ipnet_ros.hand.skeleton import TIPS

POSE_SIZE, SHAPE_SIZE = 48, 10
_ARRAYS = ("v_template", "shapedirs", "posedirs", "weights", "J_regressor")


class ManoHand(nn.Module):
    """Rotation vectors (B, 48) and shape (B, 10) to our 21 joints and some vertices (B, 21 + V, 3), in MANO's frame.

    It is empty until `load` or a checkpoint fills it. Its arrays are flat, as weights files keep only vectors whole.
    """

    rows: Tensor
    generators: Tensor
    identity: Tensor

    def __init__(self, vertices: int) -> None:
        super().__init__()
        for name in _ARRAYS:
            self.register_buffer(name, torch.zeros(ARRAY_SIZES[name]).flatten())
        bones = len(MANO_JOINTS)
        joints = np.array([*range(bones), *(bones + tip for tip in TIP_VERTICES)])[
            np.argsort([*MANO_JOINTS, *TIPS])
        ]
        self.register_buffer(
            "rows", torch.tensor([*joints, *(bones + spread_mano_vertices(vertices))]), False
        )
        generators = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)
        self.register_buffer("generators", torch.tensor(generators, dtype=torch.float32), False)
        self.register_buffer("identity", torch.eye(3), False)

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        self.load_state_dict({name: torch.tensor(arrays[name].ravel()) for name in _ARRAYS})

    def forward(self, pose: Tensor, shape: Tensor) -> Tensor:
        template, shapes, poses, weights, regressor = (
            self.get_buffer(name).view(ARRAY_SIZES[name]) for name in _ARRAYS
        )
        local = self._rotations(pose.reshape(-1, len(MANO_JOINTS), 3))
        rest = template + (shape @ shapes.flatten(0, 1).T).view(-1, *template.shape)
        pivots = regressor @ rest
        rest = rest + ((local[:, 1:] - self.identity).flatten(1) @ poses.flatten(0, 1).T).view(
            -1, *template.shape
        )

        turns, places = [local[:, 0]], [pivots[:, 0]]
        for joint, parent in enumerate(PARENTS, 1):
            places.append(
                places[parent] + _turned(turns[parent], pivots[:, joint] - pivots[:, parent])
            )
            turns.append(turns[parent] @ local[:, joint])
        rotations, joints = torch.stack(turns, 1), torch.stack(places, 1)
        blended = (weights @ rotations.flatten(2)).view(-1, len(template), 3, 3)
        vertices = _turned(blended, rest) + weights @ (joints - _turned(rotations, pivots))
        return torch.cat([joints, vertices], 1).index_select(1, self.rows)

    def _rotations(self, vectors: Tensor) -> Tensor:
        angles = ((vectors * vectors).sum(-1, keepdim=True) + 1e-10).sqrt()
        cross = ((vectors / angles) @ self.generators).view(-1, vectors.shape[1], 3, 3)
        return (
            self.identity
            + angles.sin()[..., None] * cross
            + (1 - angles.cos())[..., None] * (cross @ cross)
        )


def _turned(rotations: Tensor, points: Tensor) -> Tensor:
    return (rotations * points.unsqueeze(-2)).sum(-1)
