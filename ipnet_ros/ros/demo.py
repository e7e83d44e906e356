"""A simulated operator has the real nodes pick up a block. Saves an animation of it.

This process is the operator and their camera. It talks to hand_pose_node, teleop_node and
simulated_robot_node over their topics, as a real camera and a real pedal would.
"""

import math
import sys
import time
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from subprocess import Popen
from typing import Any, NamedTuple

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import CameraInfo, Image, JointState
from std_msgs.msg import Bool, String
from tf2_msgs.msg import TFMessage

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.cdr import serialise
from ipnet_ros.errors import Error
from ipnet_ros.evaluation.pick_and_place import FPS, sight_of
from ipnet_ros.msg import Hand, HandArray
from ipnet_ros.outputs.messages.geometry import make_header
from ipnet_ros.outputs.messages.sensors import make_camera_info, make_image
from ipnet_ros.outputs.small_gif import write_small_gif
from ipnet_ros.ros.poses import pose_matrix
from ipnet_ros.ros.processes import isolate, start_node, stop_node
from ipnet_ros.ros.running import steady_timer
from ipnet_ros.ros.simulated_robot_node import FRAME_PREFIX
from ipnet_ros.simulation.motion.operator import Intent, Operator, Phase, Task
from ipnet_ros.simulation.motion.operator_studio import START, OperatorStudio
from ipnet_ros.teleop.robot import Renderer, SimulatedRobot
from ipnet_ros.teleop.robot.scene import DEFAULT_OBJECTS, GOAL_RADIUS_M

_BLOCK, _GOAL = DEFAULT_OBJECTS[0], (0.38, 0.03)
_SEED = 7
_WIDTH, _HEIGHT = 400, 300
_CAMERA = Intrinsics(fx=460, fy=460, cx=199.5, cy=149.5, width=_WIDTH, height=_HEIGHT)
_ANIMATION_FPS = 12.5
_MOST_PICTURES = 400
_LONGEST_STEP_S = 0.1  # On a busy machine, the operator slows down.
_TIMEOUT_S = 300  # The first start compiles the simulator and the tracker.
_WATCHED: dict[str, tuple[type, QoSProfile | int]] = {
    "hands": (HandArray, 1),
    "hands/debug_image": (Image, 1),
    "teleop/state": (String, QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)),
    "joint_states": (JointState, 1),
    "/tf": (TFMessage, 1),  # Only the robot publishes there.
}


class Moment(NamedTuple):
    """What one picture of the animation shows."""

    debug_image: Image
    joints: dict[str, float]
    objects: dict[str, np.ndarray]
    state: str


class OperatorNode(Node):
    """Publishes depth images and the dead man's switch, and watches the robot."""

    def __init__(self, studio: OperatorStudio) -> None:
        super().__init__("demo")
        self._studio = studio
        task = Task(_BLOCK.height, is_round=False, goal=_GOAL)
        self.operator = Operator(task, START, np.random.default_rng(_SEED))
        self.robot = SimulatedRobot("panda", goal=_GOAL)  # It only mirrors the node's.
        self.moments: list[Moment] = []
        self._pictured_tick = -1
        self._intent = Intent(START, np.zeros(3), closure=0.0, button=False)
        self._seconds, self._stepped_at = 0.0, time.monotonic()
        self._newest: dict[str, Any] = {}

        self._images = self.create_publisher(Image, "depth/image", 2)
        self._infos = self.create_publisher(CameraInfo, "depth/camera_info", 2)
        self._button = self.create_publisher(Bool, "teleop/enable", 1)
        for topic, (kind, qos) in _WATCHED.items():
            self.create_subscription(kind, topic, partial(self._keep, topic), qos)
        steady_timer(self, 1 / FPS, self._step)

    def _keep(self, topic: str, message: Any) -> None:
        self._newest[topic] = message

    def _step(self) -> None:
        now = time.monotonic()
        if moment := self._look():
            self._seconds += min(now - self._stepped_at, _LONGEST_STEP_S)
            self._operate(moment)
        self._stepped_at = now

        depth = self._studio.depth(self._studio.arm(self._intent, self._seconds))
        header = make_header(self.get_clock().now().nanoseconds, "camera_optical_frame")
        self._infos.publish(serialise(make_camera_info(header, _CAMERA)))
        self._images.publish(serialise(make_image(header, depth, "16UC1")))
        self._button.publish(Bool(data=self._intent.button))

    def _look(self) -> Moment | None:
        """How things stand, or None until all three nodes have been heard."""
        newest = self._newest
        if newest.keys() != _WATCHED.keys():
            return None
        states = newest["joint_states"]
        joints = dict(zip(states.name, states.position, strict=True))
        bodies = {each.child_frame_id: each.transform for each in newest["/tf"].transforms}
        objects = {}
        for item in DEFAULT_OBJECTS:
            body = bodies[FRAME_PREFIX + item.name]
            objects[item.name] = pose_matrix(body.translation, body.rotation)
        return Moment(newest["hands/debug_image"], joints, objects, newest["teleop/state"].data)

    def _operate(self, moment: Moment) -> None:
        self.robot.mirror(moment.joints, moment.objects)
        sight = sight_of(self.robot, _BLOCK.name, moment.state.partition(":")[0])
        phase = self.operator.phase
        self._intent = self.operator.act(self._seconds, sight)
        if self.operator.phase is not phase:
            hands = self._newest["hands"].hands
            seen = _describe(hands[0]) if hands else "no hand"
            print(
                f"{self._seconds:4.1f} s  {self.operator.phase.name.lower():8} {seen}", flush=True
            )
        is_due = int(self._seconds * _ANIMATION_FPS) > self._pictured_tick
        has_begun = self.moments or sight.state == "engaged"
        if is_due and has_begun and len(self.moments) < _MOST_PICTURES:
            self._pictured_tick = int(self._seconds * _ANIMATION_FPS)
            self.moments.append(moment)


def _describe(hand: Hand) -> str:
    wrist = hand.joints[Hand.WRIST]
    return (
        f"{hand.side} hand #{hand.track_id}  confidence {hand.confidence:.2f}  "
        f"wrist ({wrist.x:+.3f}, {wrist.y:+.3f}, {wrist.z:.3f}) m  "
        f"pinch {1000 * hand.pinch:3.0f} mm"
    )


def _start_nodes(studio: OperatorStudio, stack: ExitStack) -> list[Popen]:
    rotation = Rotation.from_matrix(studio.viewpoint.world_from_camera).as_quat().tolist()
    arguments = {
        "hand_pose_node": ["-p", "publish_tf:=false"],
        "teleop_node": ["-p", "robot:=panda", "-p", f"base_from_camera:={rotation}"],
        "simulated_robot_node": ["-p", f"goal:={list(_GOAL)}"],
    }
    print(f"Starting {', '.join(arguments)}; the first start compiles for a while.", flush=True)
    processes = []
    for executable, own in arguments.items():
        processes.append(start_node(executable, own))
        stack.callback(stop_node, processes[-1])
    return processes


def _spin_until_done(node: OperatorNode, processes: list[Popen]) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    give_up_at = time.monotonic() + _TIMEOUT_S
    while node.operator.phase is not Phase.DONE:
        if any(process.poll() is not None for process in processes):
            raise Error("a node has ended; its log above says why")
        if time.monotonic() > give_up_at:
            raise Error(f"the block was not put down in {_TIMEOUT_S} s; see the nodes' log above")
        executor.spin_once(timeout_sec=0.2)


def _pictures(robot: SimulatedRobot, moments: list[Moment]) -> list[np.ndarray]:
    pictures = []
    with closing(Renderer(robot, _WIDTH, _HEIGHT)) as renderer:
        renderer.camera.lookat, renderer.camera.distance = (0.45, 0.0, 0.16), 0.7
        for image, joints, objects, state in moments:
            robot.mirror(joints, objects)
            depth = np.asarray(image.data).reshape(image.height, image.width, 3)
            pictures.append(renderer.beside(depth, state))
    return pictures


def main(animation: Path) -> None:
    isolate()
    studio = OperatorStudio(np.random.default_rng(_SEED), "right", intrinsics=_CAMERA)
    with ExitStack() as stack:
        processes = _start_nodes(studio, stack)
        rclpy.init()
        stack.callback(rclpy.try_shutdown)
        node = OperatorNode(studio)
        _spin_until_done(node, processes)
    miss = math.dist(node.robot.body_pose(_BLOCK.name)[:2, 3], _GOAL)
    print(f"The robot put the block down {1000 * miss:.0f} mm from its goal.", flush=True)
    write_small_gif(animation, _pictures(node.robot, node.moments), _ANIMATION_FPS)
    print(f"Saved the animation as {animation}")
    if miss > GOAL_RADIUS_M:
        raise Error("that is a miss; teleoperation needs a machine that is not busy")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except Error as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
