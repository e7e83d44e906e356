"""The arm's target: the wrist's motion since engagement, added to the tool's pose at engagement."""

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.signals import Pose, ToolPose, Unsafe

# The target never leads by more than the limit on its own, so beyond this multiple something else moves the arm.
_STRAY_LEADS = 2.0


class ArmTarget:
    """Lives for one engagement."""

    def __init__(self, tool: ToolPose, wrist: Pose, options: TeleopOptions) -> None:
        self._options = options
        self._low, self._high = np.reshape(options.box or (-np.inf,) * 3 + (np.inf,) * 3, (2, 3))
        # An arm that was driven to the box's wall settles a little to either side of it.
        if (
            np.linalg.norm(self._into_box(tool.pose.position) - tool.pose.position)
            > options.max_lead / 5
        ):
            raise Unsafe("the tool is outside the box")
        self._base_from_camera = Rotation.from_quat(options.base_from_camera)
        self._first_tool, self._first_wrist = tool.pose, wrist
        self.frame_id = tool.frame_id
        self.pose = tool.pose

    def follow(self, wrist: Pose, tool: ToolPose, seconds: float) -> None:
        options = self._options
        if tool.frame_id != self.frame_id:
            raise Unsafe(
                f"the tool pose's frame changed from {self.frame_id!r} to {tool.frame_id!r}"
            )
        lead, lead_turn = _difference(tool.pose, self.pose)
        leads = max(
            np.linalg.norm(lead) / options.max_lead,
            np.linalg.norm(lead_turn) / options.max_lead_angle,
        )
        if leads > _STRAY_LEADS:
            raise Unsafe("the tool moved away from its target")
        goal = _towards(tool.pose, self._goal(wrist), options.max_lead, options.max_lead_angle)
        goal = goal._replace(position=self._into_box(goal.position))
        self.pose = _towards(
            self.pose, goal, options.max_speed * seconds, options.max_turn_rate * seconds
        )

    def twist(self, tool: ToolPose) -> np.ndarray:
        """Steers the measured tool to the target, so that a velocity-driven arm neither drifts nor leaves the box."""
        options = self._options
        lead, lead_turn = _difference(tool.pose, self.pose)
        linear = _shortened(options.twist_gain * lead, options.max_speed)
        return np.concatenate(
            [linear, _shortened(options.twist_gain * lead_turn, options.max_turn_rate)]
        )

    def _goal(self, wrist: Pose) -> Pose:
        shift, turn = self._base_from_camera.apply(np.array(_difference(self._first_wrist, wrist)))
        position = self._into_box(self._first_tool.position + self._options.scale * shift)
        if self._options.position_only:
            return Pose(position, self._first_tool.rotation)
        return Pose(position, Rotation.from_rotvec(turn) * self._first_tool.rotation)

    def _into_box(self, position: np.ndarray) -> np.ndarray:
        return np.clip(position, self._low, self._high)


class Gripper:
    """Lives across engagements, so that each continues from the last opening that was sent."""

    def __init__(self, options: TeleopOptions) -> None:
        self._options = options
        self._opening: float | None = None

    def follow(self, pinch: float, seconds: float) -> float:
        goal = float(
            np.interp(pinch, (self._options.gripper_closed, self._options.gripper_open), (0, 1))
        )
        start = goal if self._opening is None else self._opening
        step = self._options.max_gripper_speed * seconds
        self._opening = min(max(goal, start - step), start + step)
        return self._opening


def _difference(start: Pose, end: Pose) -> tuple[np.ndarray, np.ndarray]:
    """The shift and the rotation vector from one pose to the other, in the frame that both are given in."""
    return end.position - start.position, (end.rotation * start.rotation.inv()).as_rotvec()


def _towards(start: Pose, end: Pose, distance: float, angle: float) -> Pose:
    shift, turn = _difference(start, end)
    rotation = Rotation.from_rotvec(_shortened(turn, angle)) * start.rotation
    return Pose(start.position + _shortened(shift, distance), rotation)


def _shortened(vector: np.ndarray, limit: float) -> np.ndarray:
    length = np.linalg.norm(vector)
    return vector if length <= limit else vector * (limit / length)
