"""Finds the arm's joint positions for a pose of its tool, with mink."""

from collections.abc import Sequence

import mink
import mujoco
import numpy as np

_MAX_JOINT_SPEED = 2.0  # rad/s, or m/s for a sliding joint
_ORIENTATION_COST = 0.3  # metres of position error that weigh as much as a radian
_POSTURE_COST = 0.003  # draws a redundant arm towards its home posture
_SOLVING_STEPS, _SOLVING_STEP_S = 100, 0.1
_REACHED_M, _REACHED_RAD = 0.002, 0.02


class InverseKinematics:
    """Holds a posture of the arm, and moves it towards targets within the joints' limits."""

    def __init__(
        self, model: mujoco.MjModel, home: np.ndarray, tool: str, joints: Sequence[str]
    ) -> None:
        """`home` is the model's whole qpos, and `tool` names a site. Only `joints` move."""
        self._configuration = mink.Configuration(model, home)
        self._addresses = [model.joint(name).qposadr.item() for name in joints]
        self._tool_task = mink.FrameTask(tool, "site", 1.0, _ORIENTATION_COST, lm_damping=1.0)
        self._posture_task = mink.PostureTask(model, _POSTURE_COST)
        self._posture_task.set_target(home)
        self._limits = [
            mink.ConfigurationLimit(model),
            mink.VelocityLimit(model, dict.fromkeys(joints, _MAX_JOINT_SPEED)),
        ]
        moving = {model.joint(name).dofadr.item() for name in joints}
        fixed = [dof for dof in range(model.nv) if dof not in moving]
        self._constraints = [mink.DofFreezingTask(model, fixed)] if fixed else []

    @property
    def positions(self) -> np.ndarray:
        """The arm's joints in the present posture."""
        return self._configuration.q[self._addresses]

    def step(self, base_from_tool: np.ndarray, seconds: float) -> np.ndarray:
        """Moves towards a 4 x 4 pose for `seconds`, and returns the new `positions`."""
        self._tool_task.set_target(mink.SE3.from_matrix(base_from_tool))
        velocity = mink.solve_ik(
            self._configuration,
            [self._tool_task, self._posture_task],
            seconds,
            "daqp",
            limits=self._limits,
            constraints=self._constraints,
        )
        self._configuration.integrate_inplace(velocity, seconds)
        return self.positions

    def solve(self, base_from_tool: np.ndarray) -> bool:
        """Moves all the way to a pose, and returns whether the tool got there."""
        for _ in range(_SOLVING_STEPS):
            self.step(base_from_tool, _SOLVING_STEP_S)
            error = self._tool_task.compute_error(self._configuration)
            if np.linalg.norm(error[:3]) < _REACHED_M and np.linalg.norm(error[3:]) < _REACHED_RAD:
                return True
        return False
