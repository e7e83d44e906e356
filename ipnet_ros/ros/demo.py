"""Runs the tracking node on the simulated camera, prints its hands and saves its debug images."""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from subprocess import Popen

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from sensor_msgs.msg import Image

from ipnet_ros.camera.image_message import stamp_seconds
from ipnet_ros.errors import Error
from ipnet_ros.msg import Hand, HandArray
from ipnet_ros.outputs.video import VideoWriter
from ipnet_ros.ros.processes import isolate, start_node, stop_node

_WATCH_S = 6.0
_ANIMATION_FPS = 10
_FIRST_HAND_TIMEOUT_S = 180  # The first start compiles the simulator and the tracker.


def watch(processes: list[Popen]) -> tuple[list[HandArray], list[np.ndarray]]:
    """What the node publishes for some seconds from its first hand on."""
    arrays: list[HandArray] = []
    pictures: list[np.ndarray] = []

    def on_hands(array: HandArray) -> None:
        if arrays or array.hands:
            arrays.append(array)
        if len(arrays) % 15 == 1:
            for hand in array.hands:
                print(f"{_elapsed(arrays):4.1f} s  {_describe(hand)}", flush=True)

    def on_picture(image: Image) -> None:
        if arrays and len(pictures) <= _elapsed(arrays) * _ANIMATION_FPS:
            pictures.append(np.asarray(image.data).reshape(image.height, image.width, 3))

    node, executor = rclpy.create_node("demo"), SingleThreadedExecutor()
    node.create_subscription(HandArray, "hands", on_hands, 10)
    node.create_subscription(Image, "hands/debug_image", on_picture, 1)
    executor.add_node(node)
    give_up_at = time.monotonic() + _FIRST_HAND_TIMEOUT_S
    while not (pictures and _elapsed(arrays) >= _WATCH_S):
        has_crashed = any(process.poll() is not None for process in processes)
        if has_crashed or time.monotonic() > give_up_at:
            raise Error("no hands came; the nodes' log above says why")
        executor.spin_once(timeout_sec=0.2)
    return arrays, pictures


def _elapsed(arrays: list[HandArray]) -> float:
    return stamp_seconds(arrays[-1].header.stamp) - stamp_seconds(arrays[0].header.stamp)


def _describe(hand: Hand) -> str:
    wrist = hand.joints[Hand.WRIST]
    return (
        f"{hand.side} hand #{hand.track_id}  confidence {hand.confidence:.2f}  "
        f"wrist ({wrist.x:+.3f}, {wrist.y:+.3f}, {wrist.z:.3f}) m  "
        f"pinch {1000 * hand.pinch:3.0f} mm"
    )


def main(animation: Path) -> None:
    isolate()
    print(
        "Starting simulated_camera_node and hand_pose_node; the first start compiles for a while.",
        flush=True,
    )
    with ExitStack() as stack:
        processes = [start_node("simulated_camera_node"), start_node("hand_pose_node")]
        for process in processes:
            stack.callback(stop_node, process)
        rclpy.init()
        stack.callback(rclpy.try_shutdown)
        arrays, pictures = watch(processes)
    with_a_hand = sum(bool(array.hands) for array in arrays)
    print(f"Received {len(arrays)} messages on /hands, {with_a_hand} with a hand.")
    animation.parent.mkdir(parents=True, exist_ok=True)
    with VideoWriter(animation, _ANIMATION_FPS) as video:
        for picture in pictures:
            video.write(picture)
    print(f"Saved /hands/debug_image as {animation}")


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except Error as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
