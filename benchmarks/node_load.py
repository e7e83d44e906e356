"""Times the tracking node under load: flooded with 1280 x 720, and at 30 Hz VGA with every output subscribed.

python benchmarks/node_load.py [--mano-path PATH]
"""

import argparse
import json
import statistics
import sys
import time
from itertools import cycle
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from support.camera_node import Camera, Controls, nanoseconds
from support.drivers import calibration
from support.ros import NodeProcess, Probe, isolated_ros
from support.scenes import HD, VGA, images

from ipnet_ros.messages.encoder import TOPIC_TYPES
from ipnet_ros.ros.outputs import message_class


def measure(lens, rate_hz, topics, seconds, **parameters):
    frames = images(lens, sides=("left", "right"))
    with NodeProcess("hand_pose_node", device="cpu", **parameters) as node, Probe() as probe:
        camera, controls, process = Camera(probe, calibration(lens)), Controls(probe), psutil.Process(node.process.pid)
        sent_at, delays = {}, []

        def on_hands(answer):
            if (sent := sent_at.pop(nanoseconds(answer), None)) is not None:
                delays.append(time.monotonic() - sent)

        probe.node.create_subscription(message_class(TOPIC_TYPES["hands"]), "hands", on_hands, 100)
        for topic in topics:
            probe.node.create_subscription(message_class(TOPIC_TYPES[topic]), topic, lambda _: None, 1, raw=True)
        camera.play(frames)
        count, started, cpu_before = round(seconds * rate_hz), time.monotonic(), sum(process.cpu_times()[:2])
        for index, image in zip(range(1, count + 1), cycle(frames[::-1] + frames)):
            now = time.monotonic()
            camera.send(image)
            sent_at[camera.stamp_ns] = now
            probe.spin_until(lambda: False, max(started + index / rate_hz - time.monotonic(), 0.0005))
        elapsed, cpu = time.monotonic() - started, sum(process.cpu_times()[:2]) - cpu_before
        probe.spin_until(lambda: len(delays) == count, 0.1)
        figures = {
            "sent_hz": count / elapsed,
            "answered_share": len(delays) / count,
            "hands": controls.figure("hands"),
            "processing_ms": controls.figure("processing_ms"),
            "latency_in_node_ms": controls.figure("latency_ms"),
            "publish_to_receive_ms": 1000 * statistics.median(delays),
            "cpu_ms_per_answer": 1000 * cpu / len(delays),
            "memory_mb": process.memory_info().rss / 1e6,
        }
        return {name: round(value, 2) for name, value in figures.items()}


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--mano-path")
parser.add_argument("--seconds", type=float, default=10)
arguments = parser.parse_args()
mano = {"mano_path": arguments.mano_path} if arguments.mano_path else {}
with isolated_ros():
    results = {
        "flooded_720p": measure(HD, 200, [], arguments.seconds),
        "every_output_vga": measure(VGA, 30, TOPIC_TYPES, arguments.seconds, **mano),
    }
print(json.dumps(results, indent=2))
