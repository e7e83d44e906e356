"""The hand model as torch operations; `hand.model` evaluates the same asset with numba."""

import numpy as np
import torch
from torch import Tensor, nn

from ipnet_ros.hand.model import FIRST_HINGE_BONE, HandModel
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.networks.layers import register_constants


class SkinnedHand(nn.Module):
    """Poses the hand model by linear blend skinning.

    It maps angles (B, A) and shape (B, S) to the 21 joints followed by the chosen `vertices`:
    (B, 21 + V, 3) metres in the wrist frame.
    """

    weights: Tensor  # (21 + V, hinges): how much each point follows each hinge
    coupling: Tensor  # (A, hinges): how far each angle turns each hinge
    identity: Tensor

    def __init__(self, model: HandModel, vertices: np.ndarray) -> None:
        super().__init__()
        rig = model.rig
        surface = model.surface
        self.fingers, self.hinges = rig.pivots.shape

        # A joint is skinned like a vertex that follows one bone.
        weights = np.zeros((JOINT_COUNT + len(vertices), FIRST_HINGE_BONE + rig.pivots.size))
        first_bones = FIRST_HINGE_BONE + self.hinges * np.arange(self.fingers)[:, None]
        weights[np.arange(1, JOINT_COUNT), (first_bones + rig.carriers).ravel()] = 1
        vertex_rows = np.arange(JOINT_COUNT, len(weights))[:, None]
        np.add.at(weights, (vertex_rows, surface.bones[vertices]), surface.weights[vertices])

        # The flat hand's points, as the S shape directions followed by the mean.
        mean = np.concatenate([rig.mean_joints, surface.mean_vertices[vertices]])
        directions = np.concatenate([rig.joint_shapes, surface.vertex_shapes[:, vertices]], 1)
        rest = np.concatenate([directions, mean[None]])
        homogeneous = np.concatenate([rest, np.zeros_like(rest[..., :1])], -1)
        homogeneous[-1, :, 3] = 1

        # A hinge's transform is I + sin(angle) T + (1 - cos(angle)) T T, for its 4 x 4 twist T.
        # The shape moves only the pivot, so T and T T are both affine in the shape.
        twists = np.zeros((len(rest), self.fingers, self.hinges, 4, 4))
        twists[-1, ..., :3, :3] = np.cross(np.eye(3), rig.axes[:, :, None])
        twists[..., :3, 3] = np.cross(rest[:, rig.pivots], rig.axes)

        self.rest = _AffineInShape(homogeneous)
        self.twists = _AffineInShape(twists)
        self.squared_twists = _AffineInShape(twists[-1] @ twists)
        register_constants(
            self,
            weights=weights[:, FIRST_HINGE_BONE:],
            identity=np.eye(4),
            coupling=rig.coupling.reshape(rig.pivots.size, -1).T,
        )

    def forward(self, angles: Tensor, shape: Tensor) -> Tensor:
        hinge_angles = (angles @ self.coupling).view(-1, self.fingers, self.hinges, 1, 1)
        parent_from_hinge = (
            self.identity
            + hinge_angles.sin() * self.twists(shape)
            + (1 - hinge_angles.cos()) * self.squared_twists(shape)
        )
        first, *others = parent_from_hinge.split(1, 2)
        wrist_from_hinge = [first]
        for transform in others:
            wrist_from_hinge.append(wrist_from_hinge[-1] @ transform)

        # Differences from the identity are blended, so that bones which never move drop out.
        differences = (torch.cat(wrist_from_hinge, 2) - self.identity).flatten(1, 2).flatten(2)
        blended = (self.weights @ differences).unflatten(2, (4, 4)) + self.identity
        posed = (blended * self.rest(shape)[:, :, None]).sum(-1)
        return posed[..., :3]


class _AffineInShape(nn.Module):
    """Maps shapes (B, S) to arrays (B, ...), from a table of S directions and then a mean."""

    directions: Tensor
    mean: Tensor

    def __init__(self, table: np.ndarray) -> None:
        super().__init__()
        self.size = table.shape[1:]
        flat = table.reshape(len(table), -1)
        register_constants(self, directions=flat[:-1], mean=flat[-1])

    def forward(self, shape: Tensor) -> Tensor:
        return torch.addmm(self.mean, shape, self.directions).view(-1, *self.size)
