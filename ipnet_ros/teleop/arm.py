"""The arm's target pose, which moves as the wrist does, within the box and the limits."""

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.teleop.inputs import ToolReport
from ipnet_ros.teleop.options import TeleopOptions
from ipnet_ros.teleop.pose import Pose, difference, limited, moved, separation, towards
from ipnet_ros.teleop.status import Unsafe
from ipnet_ros.teleop.twist_guard import TwistGuard

# The target may finish this many seconds of motion after the hand stops; the rest is dropped.
# With none, the speed limit would clip noise and uneven frame times, and the arm would drift.
_CATCH_UP_S = 0.1
# An arm that was driven to the box's wall settles a little to either side. In units of max_lead.
_BOX_TOLERANCE = 0.2
# A measured pose is implausible if it is this many leads from the target, or if it leaves the
# target faster than this many times the speed limits, give or take the noise in metres and radians.
_STRAY_LEADS, _STRAY_SPEEDS = 2.0, 2.0
_TOOL_NOISE = np.array([0.01, 0.05])
_ROUNDING = 1e-9


class ImplausibleTool(Unsafe):
    """A measured pose that the arm cannot have reached by following its target."""


class Arm:
    """The target and the twist for one engagement, in the frame of the tool's measured pose."""

    def __init__(
        self, tool: ToolReport, base_from_hands: Rotation, now: float, options: TeleopOptions
    ) -> None:
        self._options = options
        self._base_from_hands = base_from_hands
        self._speed_limits = options.speed_limits
        self._lead_limits = options.lead_limits
        self._twist_guard = TwistGuard(tool.pose, options)
        self.frame_id = tool.frame_id

        self._tool = tool.pose  # the last plausible measurement
        self._measured_at = now - tool.age
        if self._distance_outside_box() > _BOX_TOLERANCE * options.max_lead:
            raise Unsafe("the tool is outside the box")
        self.target = self._into_box(tool.pose)
        self._goal = self.target  # where the hand asks for the target to be
        self._wrist: Pose | None = None  # as of the last call of `follow`
        self._is_halted = False

    def measure(self, tool: ToolReport, now: float) -> None:
        """Takes in the tool's measured pose, or raises `Unsafe` if it cannot be believed."""
        if tool.frame_id != self.frame_id:
            raise Unsafe(
                f"the tool pose's frame changed from {self.frame_id!r} to {tool.frame_id!r}"
            )
        measured_at = now - tool.age
        elapsed = max(measured_at - self._measured_at, 0.0)
        lead = separation(tool.pose, self.target)
        growth = lead - separation(self._tool, self.target)
        if (growth > _TOOL_NOISE + _STRAY_SPEEDS * self._speed_limits * elapsed).any():
            raise ImplausibleTool("the tool pose jumped, or the tool moved away from its target")
        if (lead > _STRAY_LEADS * self._lead_limits).any():
            raise ImplausibleTool("the tool moved away from its target")
        self._tool = tool.pose
        self._measured_at = measured_at

    def follow(self, wrist: Pose, seconds: float) -> np.ndarray:
        """Moves `target` by the wrist's motion since the last call, over `seconds`.

        Returns the (6,) twist, in m/s and then rad/s, that steers the measured tool to the target.
        An arm driven by that twist neither drifts nor leaves the box.
        """
        if self._is_halted:
            self.halt()  # The tool may have coasted since.
        if self._wrist is None:
            self._goal = self.target
        else:
            self._goal = moved(self._goal, self._tool_motion(self._wrist, wrist))
        goal = self._within_reach(self._goal)
        target = towards(self.target, goal, self._speed_limits * seconds)
        if (separation(self._tool, target) > self._lead_limits + _ROUNDING).any():
            raise Unsafe("the tool moved away from its target")
        self.target = target
        self._goal = towards(target, goal, self._speed_limits * _CATCH_UP_S)
        self._wrist = wrist
        self._is_halted = False

        lead = difference(self._tool, target)
        twist = limited(self._options.twist_gain * lead, self._speed_limits)
        return self._twist_guard.checked(twist, self._tool, seconds).ravel()

    def halt(self) -> None:
        """Brings `target` back to the tool. Left ahead of it, the target would draw the arm on."""
        self.target = self._into_box(self._tool)
        self._is_halted = True

    def forget_wrist(self) -> None:
        """Drops all the hand's motion from now until the next call of `follow`."""
        self._wrist = None

    def _tool_motion(self, wrist_before: Pose, wrist_after: Pose) -> np.ndarray:
        """Returns the (2, 3) shift and turn, in the base frame, that a wrist motion asks for."""
        shift, turn = self._base_from_hands.apply(difference(wrist_before, wrist_after))
        if self._options.position_only:
            turn = np.zeros(3)
        return np.array([self._options.scale * shift, turn])

    def _within_reach(self, pose: Pose) -> Pose:
        """Moves a pose into the box, and to within the lead limits of the tool."""
        # Every point between two points of the box is in the box too, so the step starts inside.
        max_lead = max(self._options.max_lead - self._distance_outside_box(), 0.0)
        limits = np.array([max_lead, self._options.max_lead_angle])
        return towards(self._into_box(self._tool), self._into_box(pose), limits)

    def _distance_outside_box(self) -> float:
        return float(np.linalg.norm(self._into_box(self._tool).position - self._tool.position))

    def _into_box(self, pose: Pose) -> Pose:
        box = self._options.box
        return Pose(np.clip(pose.position, box[:3], box[3:]), pose.rotation) if box else pose
