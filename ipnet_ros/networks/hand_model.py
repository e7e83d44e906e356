"""The hand model as torch operations; `hand.model` evaluates the same asset with numba."""

import numpy as np
import torch
from torch import Tensor, nn

from ipnet_ros.hand.model import FIRST_HINGE_BONE, HandModel
from ipnet_ros.hand.skeleton import JOINT_COUNT


class SkinnedHand(nn.Module):
    """Angles (B, A) and shape (B, S) to the joints and the chosen vertices (B, 21 + V, 3), in the wrist frame."""

    def __init__(self, model: HandModel, vertices: np.ndarray) -> None:
        super().__init__()
        rig, surface = model.rig, model.surface
        self.fingers, self.hinges = rig.pivots.shape

        # A joint is skinned like a vertex that follows one bone.
        weights = np.zeros((JOINT_COUNT + len(vertices), FIRST_HINGE_BONE + rig.pivots.size))
        carriers = FIRST_HINGE_BONE + self.hinges * np.arange(self.fingers)[:, None] + rig.carriers
        weights[np.arange(1, JOINT_COUNT), carriers.ravel()] = 1
        rows = np.arange(JOINT_COUNT, len(weights))[:, None]
        np.add.at(weights, (rows, surface.bones[vertices]), surface.weights[vertices])

        mean = np.concatenate([rig.mean_joints, surface.mean_vertices[vertices]])
        shapes = np.concatenate([rig.joint_shapes, surface.vertex_shapes[:, vertices]], 1)
        rest = np.concatenate([shapes, mean[None]])
        homogeneous = np.concatenate([rest, np.zeros_like(rest[..., :1])], -1)
        homogeneous[-1, :, 3] = 1

        # A hinge's transform is I + sin * T + (1 - cos) * T @ T, and its twist T is linear in the shape.
        twists = np.zeros((len(rest), self.fingers, self.hinges, 4, 4))
        twists[-1, ..., :3, :3] = np.cross(np.eye(3), rig.axes[:, :, None])
        twists[..., :3, 3] = np.cross(rest[:, rig.pivots], rig.axes)

        self.rest, self.twists = _AffineMap(homogeneous), _AffineMap(twists)
        self.squared_twists = _AffineMap(twists[-1] @ twists)
        self.weights: Tensor
        self.coupling: Tensor
        self.identity: Tensor
        _keep(self, weights=weights[:, FIRST_HINGE_BONE:], identity=np.eye(4))
        _keep(self, coupling=rig.coupling.reshape(rig.pivots.size, -1).T)

    def forward(self, angles: Tensor, shape: Tensor) -> Tensor:
        turns = (angles @ self.coupling).view(-1, self.fingers, self.hinges, 1, 1)
        local = (
            self.identity
            + turns.sin() * self.twists(shape)
            + (1 - turns.cos()) * self.squared_twists(shape)
        )
        first, *others = local.split(1, 2)
        chain = [first]
        for hinge in others:
            chain.append(chain[-1] @ hinge)
        # As moves away from the flat hand, so that the bones which stay put drop out.
        moves = (torch.cat(chain, 2) - self.identity).flatten(1, 2).flatten(2)
        blended = (self.weights @ moves).unflatten(2, (4, 4)) + self.identity
        return (blended * self.rest(shape)[:, :, None]).sum(-1)[..., :3]


class _AffineMap(nn.Module):
    """A constant array (S + 1, ...): its last entry plus the others weighted by the shape."""

    slopes: Tensor
    intercept: Tensor

    def __init__(self, array: np.ndarray) -> None:
        super().__init__()
        self.size = array.shape[1:]
        _keep(self, slopes=array[:-1].reshape(len(array) - 1, -1), intercept=array[-1].ravel())

    def forward(self, shape: Tensor) -> Tensor:
        return torch.addmm(self.intercept, shape, self.slopes).view(-1, *self.size)


def _keep(module: nn.Module, **arrays: np.ndarray) -> None:
    for name, array in arrays.items():
        module.register_buffer(
            name, torch.tensor(array, dtype=torch.float32).contiguous(), persistent=False
        )
