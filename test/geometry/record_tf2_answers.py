"""Asks the real tf2 about a made-up robot, and saves its answers for test_transform_buffer.py.

Run it with a Python that has ROS 1's tf2_py, such as Debian's with python3-tf2 and python3-rospy.
"""

import json
import math
import random
from pathlib import Path

import rospy
import tf2_py
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3

START_S = 1_700_000_000
# Parent, child, and the seconds between samples, or None for a static transform.
LINKS = [
    ("world", "base", 0.4),
    ("base", "shoulder", None),
    ("shoulder", "tool", 0.25),
    ("tool", "camera", None),
    ("base", "head", 0.3),
    ("elsewhere", "island", None),
]


def time_of(seconds):
    return rospy.Time(START_S) + rospy.Duration(nsecs=round(seconds * 1e9))


def main():
    rng = random.Random(0)
    buffer, transforms, lookups = tf2_py.BufferCore(), [], []
    for parent, child, period in LINKS:
        for stamp in [round(period * number, 2) for number in range(5)] if period else [None]:
            translation = [round(rng.uniform(-1, 1), 3) for _ in range(3)]
            direction = [rng.gauss(0, 1) for _ in range(4)]
            rotation = [value / math.hypot(*direction) for value in direction]
            transforms.append([parent, child, translation, rotation, stamp])
    rng.shuffle(transforms)
    transforms.sort(key=lambda each: (each[-1] or 0) // 0.5)  # Still out of order, but not by much.
    for parent, child, translation, rotation, stamp in transforms:
        message = TransformStamped(child_frame_id=child)
        message.header.frame_id = parent
        message.header.stamp = time_of(stamp or 0)
        message.transform.translation = Vector3(*translation)
        message.transform.rotation = Quaternion(*rotation)
        add = buffer.set_transform_static if stamp is None else buffer.set_transform
        add(message, "test")

    frames = sorted({frame for link in LINKS[:-1] for frame in link[:2]})
    questions = [("world", "island", 0.5), ("world", "unknown", 0.5), ("tool", "tool", 9.0)]
    questions += [("base", "camera", stamp) for stamp in (-0.001, 0.0, 0.25, 1.0, 1.001)]
    questions += [(*rng.sample(frames, 2), round(rng.uniform(-0.1, 1.4), 3)) for _ in range(50)]
    for target, source, stamp in questions:
        try:
            found = buffer.lookup_transform_core(target, source, time_of(stamp)).transform
            answer = [round(getattr(found.translation, axis), 9) for axis in "xyz"]
            answer += [round(getattr(found.rotation, axis), 9) for axis in "xyzw"]
        except tf2_py.TransformException:
            answer = None
        lookups.append([target, source, stamp, answer])

    lines = [json.dumps({"version": 1, "start": START_S})]
    lines += [json.dumps({"transform": each}) for each in transforms]
    lines += [json.dumps({"lookup": each}) for each in lookups]
    Path(__file__).with_name("tf2_answers.jsonl").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
