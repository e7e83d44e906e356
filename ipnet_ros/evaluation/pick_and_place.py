"""The benchmark of the whole chain: operator, camera, tracker, teleoperation, robot and physics."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.hand.measures import is_pinching, pinch_distance
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.hand.state import HandState
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.simulation.motion.operator import Intent, Operator, Phase, Sight, Task
from ipnet_ros.simulation.motion.operator_studio import INTRINSICS, START, OperatorStudio
from ipnet_ros.sources.source import Frame
from ipnet_ros.teleop.robot import ControlLoop, RobotDescription, SimulatedRobot, TableObject
from ipnet_ros.teleop.robot.scene import GOAL_RADIUS_M, TABLE
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.tracker import HandTracker

FPS = 30
TIME_LIMIT_S = 20.0
HIDDEN_S = 1.0  # In every trial the fingertips are hidden for so long, as the carrying begins.

# Objects, and where they and their goals are, in metres from under the tool's home.
_WIDTHS_M, _HEIGHTS_M, _MASSES_KG = (0.04, 0.065), (0.05, 0.12), (0.05, 0.3)
_PLACES_M = ((-0.08, -0.15), (0.08, 0.15))
_SHORTEST_CARRY_M = 0.12
_CALIBRATION_ERROR_RAD = math.radians(2)  # about each axis of base_from_camera
_LIFTED_M = 0.03  # An object that never rises so far was pushed.
_DROPPED_M = 0.02  # An object that falls farther was dropped.
_AFTERMATH_S = 1.0  # A drop so soon after the fingertips were hidden is put down to that.


@dataclass
class Outcome:
    """How a trial went."""

    seconds: float = 0.0
    cpu_seconds: float = 0.0
    miss: float = math.inf  # metres from the object's centre to where it should stand
    was_lifted: bool = False
    is_let_go: bool = False
    dropped_at: float | None = None
    hidden_at: float = math.inf
    stops: list[str] = field(default_factory=list)  # the reason for each

    @property
    def failure(self) -> str:
        """Why the trial failed. Empty if it succeeded."""
        if self.dropped_at is not None:
            was_hidden = 0 <= self.dropped_at - self.hidden_at <= HIDDEN_S + _AFTERMATH_S
            return "dropped_while_hidden" if was_hidden else "dropped"
        if not self.was_lifted:
            return "not_lifted"
        if not self.is_let_go:
            return "out_of_time"
        return "misplaced" if self.miss > GOAL_RADIUS_M else ""


class Trial:
    """One operator, camera, object and goal, all drawn from the seed and the trial's number."""

    def __init__(self, robot: RobotDescription, seed: int, number: int, **options: Any) -> None:
        """`options` are keywords of `TeleopOptions`, over the robot's own."""
        task_rng, studio_rng, operator_rng = np.random.default_rng([30, seed, number]).spawn(3)
        home = SimulatedRobot(robot, objects=()).tool_pose[:2, 3]
        self.item, self.task = _random_task(task_rng, home)
        self.robot = SimulatedRobot(robot, [self.item], self.task.goal)

        chosen = robot.teleop_options(**options)
        is_bound = bool(chosen.retarget) or chosen.operator_side != "auto"
        side = chosen.followed_side if is_bound else None
        self.studio = OperatorStudio(studio_rng, side, whole_hand=bool(chosen.retarget))
        self.operator = Operator(self.task, START, operator_rng)

        error = Rotation.from_rotvec(task_rng.normal(0, _CALIBRATION_ERROR_RAD, 3))
        base_from_camera = error * Rotation.from_matrix(self.studio.viewpoint.world_from_camera)
        set_up = {"operator_side": self.studio.side, "base_from_camera": base_from_camera.as_quat()}
        self.loop = ControlLoop(self.robot, robot.teleop_options(**options | set_up))
        self.outcome = Outcome()
        self._last_held_height = 0.0
        self._intent = Intent(START, np.zeros(3), closure=0.0, button=False)

    def run(
        self, tracker: HandTracker | None, may_drive: Callable[[], bool] = lambda: True
    ) -> Iterator[TrackedFrame | None]:
        """Plays the trial, and yields each frame once the robot has been commanded.

        Without a `tracker`, the true joints take its place, and there are no frames to yield.
        While `may_drive` is false the operator lets go of the button, and the time limit waits.
        """
        if tracker:
            tracker.reset()
        driven_frames = count()
        for number in count():
            began = time.process_time()
            if may_drive():
                self._operate(next(driven_frames) / FPS)
            else:
                self._intent = self._intent._replace(button=False)
            tracked = self._drive(number / FPS, tracker)
            self.outcome.cpu_seconds += time.process_time() - began
            yield tracked
            is_over = self.outcome.seconds >= TIME_LIMIT_S or self.outcome.dropped_at is not None
            if is_over or self.operator.phase is Phase.DONE:
                return

    def _operate(self, seconds: float) -> None:
        sight = sight_of(self.robot, self.item.name, self.loop.status.state)
        self._judge(seconds, sight)
        self._intent = self.operator.act(seconds, sight)
        if self.operator.phase is Phase.CARRY:
            self.outcome.hidden_at = min(self.outcome.hidden_at, seconds)

    def _drive(self, now: float, tracker: HandTracker | None) -> TrackedFrame | None:
        """Takes the operator's hand through the chain, as far as the robot's commands."""
        outcome, intent, state = self.outcome, self._intent, self.loop.status.state
        arm = self.studio.arm(intent, now)
        tracked = None
        if tracker:
            is_hidden = 0 <= outcome.seconds - outcome.hidden_at < HIDDEN_S
            depth = self.studio.depth(arm, hides_fingertips=is_hidden)
            hands = tracker.track(depth, INTRINSICS, now)
            tracked = TrackedFrame(Frame(DepthFrame(depth, INTRINSICS), round(now * 1e9)), hands)
        else:
            hands = [_perfectly_tracked(self.studio.true_hand(arm))]
        self.loop.step(now, hands, intent.button, grip_button=intent.closure > 0.5)
        if state != "stopped" and self.loop.status.state == "stopped":
            outcome.stops.append(self.loop.status.reason)
        return tracked

    def _judge(self, now: float, sight: Sight) -> None:
        outcome, centre = self.outcome, sight.item[:3, 3]
        height = centre[2] - self.item.height / 2
        if sight.contacts:
            self._last_held_height = height
        elif max(self._last_held_height, 0.0) - max(height, 0.0) > _DROPPED_M:
            outcome.dropped_at = now
        outcome.seconds = now
        outcome.was_lifted |= bool(height > _LIFTED_M)
        outcome.is_let_go = self.robot.touching(self.item.name) == {TABLE}
        outcome.miss = math.dist(centre, (*self.task.goal, self.item.height / 2))


def sight_of(robot: SimulatedRobot, item: str, state: str) -> Sight:
    """What an operator sees of a robot, of the object of that name, and of teleoperation."""
    contacts = len(robot.touching(item) - {TABLE})
    return Sight(robot.tool_pose, robot.body_pose(item), contacts, state)


def summarise(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """The benchmark's figures. Times and misses are medians over the trials that succeeded."""
    successes = [outcome for outcome in outcomes if not outcome.failure]
    failures = Counter(outcome.failure for outcome in outcomes)
    kinds = ("not_lifted", "dropped", "dropped_while_hidden", "misplaced", "out_of_time")

    def median(values: list[float]) -> float | None:
        return round(float(np.median(values)), 1) if values else None

    return {
        "trials": len(outcomes),
        "success": len(successes) / len(outcomes),
        **{kind: failures[kind] for kind in kinds},
        "seconds": median([outcome.seconds for outcome in successes]),
        "miss_mm": median([1000 * outcome.miss for outcome in successes]),
        "stops": sum(len(outcome.stops) for outcome in outcomes),
        "mean_cpu_seconds": round(sum(each.cpu_seconds for each in outcomes) / len(outcomes), 1),
        "most_cpu_seconds": round(max(outcome.cpu_seconds for outcome in outcomes), 1),
    }


def _random_task(rng: np.random.Generator, home: np.ndarray) -> tuple[TableObject, Task]:
    while True:
        place, goal = (home + rng.uniform(*_PLACES_M, (2, 2))).tolist()
        if math.dist(place, goal) >= _SHORTEST_CARRY_M:
            break
    is_round = rng.random() < 0.5
    width, length = rng.uniform(*_WIDTHS_M, 2)
    height = rng.uniform(*_HEIGHTS_M)
    item = TableObject(
        name="object",
        shape="cylinder" if is_round else "box",
        size=(width, length, height),
        place=tuple(place),
        yaw=rng.uniform(0, 2 * math.pi),
        mass=rng.uniform(*_MASSES_KG),
    )
    return item, Task(height, is_round, tuple(goal))


def _perfectly_tracked(state: HandState) -> Hand:
    return Hand(
        track_id=1,
        state=state,
        confidence=1.0,
        joint_errors=np.zeros(JOINT_COUNT),
        side_is_sure=True,
        pinching=is_pinching(pinch_distance(state), was_pinching=False),
        linear_velocity=np.zeros(3),
        angular_velocity=np.zeros(3),
    )
