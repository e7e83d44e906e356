"""A camera that keeps going wrong, and a judge of what the node makes of it."""

import time
from collections import defaultdict
from dataclasses import replace
from itertools import cycle

import numpy as np
import psutil
from support.camera_node import BEST_EFFORT, PERIOD_NS, RELIABLE, Camera, nanoseconds, xyz
from support.drivers import calibration, raw
from support.scenes import BARE_WALL, SMALL, SMALL_INFO, mean_distance, scene

RECOVERY_FRAMES = 10
MEMORY_GROWTH = 0.05
_WRONG_M = 0.05
_FAULT_FRAMES = 10
_WIDE = replace(SMALL, cx=211.5, width=424)


class Soak:
    """Plays frames and faults to the node, and checks its answers.

    In `real_time`, frames go out at 30 Hz. Otherwise each waits for its answer, so that the
    machine's load cannot change the count.
    """

    def __init__(self, probe, node, frames_between_faults, real_time):
        self._probe, self._node, self._calm_frames, self._real_time = (
            probe,
            node,
            frames_between_faults,
            real_time,
        )
        self._camera = Camera(probe, SMALL_INFO)
        self._lenses, self._qos = cycle([_WIDE, SMALL]), cycle([BEST_EFFORT, RELIABLE, RELIABLE])
        self._films = {
            lens: [(raw(each.depth), each.hands[0].joints) for each in scene(lens)]
            for lens in (SMALL, _WIDE)
        }
        self._lens, self._positions = SMALL, cycle([*range(29), *range(29, 0, -1)])
        # By stamp, in the order sent: the joints, or None where no hand may be published.
        self._truth = {}
        self._due = 0.0
        self.frames = self.frames_with_hand = 0
        self.recoveries, self.memory_mb, self.wrong = defaultdict(list), [], []

    def run(self, frames=0, rounds=0):
        self._camera.connect(BARE_WALL)
        self._camera.answers.clear()
        self._due = time.monotonic()
        self._calm("start")
        while (self.frames < frames or len(self.memory_mb) < rounds) and self._node.is_alive:
            for name, fault in self._faults().items():
                fault()
                self._calm(name)
            self.memory_mb.append(psutil.Process(self._node.process.pid).memory_info().rss / 1e6)

    def figures(self):
        return {
            "alive": self._node.is_alive,
            "frames": self.frames,
            "frames_with_hand": self.frames_with_hand,
            "faults": sum(map(len, self.recoveries.values())) - 1,
            "memory_mb": {
                "first": self.memory_mb[0],
                "largest": max(self.memory_mb),
                "last": self.memory_mb[-1],
            },
            "bad_poses": len(self.wrong),
            "slowest_recovery_frames": {
                name: max(counts) for name, counts in self.recoveries.items()
            },
        }

    def failures(self):
        failures = self.wrong[:10] + ["the node died"] * (not self._node.is_alive)
        if max(self.memory_mb) > self.memory_mb[0] * (1 + MEMORY_GROWTH):
            failures.append(
                f"memory grew from {self.memory_mb[0]:.0f} to {max(self.memory_mb):.0f} MB"
            )
        for name, counts in self.recoveries.items():
            if late := [count for count in counts if count > RECOVERY_FRAMES]:
                failures.append(
                    f"after {len(late)} of {len(counts)} times {name}, the hand took {late} frames"
                )
        return failures

    def _faults(self):
        """One round of faults. With three restarts and two resizes, it ends as it began."""
        return {
            "short data": lambda: self._send_bad(BARE_WALL | {"data": BARE_WALL["data"][:99]}),
            "colour": lambda: self._send_bad(raw(np.zeros((240, 320, 3), np.uint8), "bgr8")),
            "restart best-effort": self._restart,
            "all NaN": lambda: self._send_bad(raw(np.full((240, 320), np.nan, np.float32))),
            "larger": self._resize,
            "time back": lambda: self._jump(-1000),
            "stale camera_info": lambda: self._send_bad(BARE_WALL),
            "restart reliable": self._restart,
            "smaller": self._resize,
            "time forward": lambda: self._jump(5000),
            "empty camera_info": lambda: self._send_bad(
                self._films[SMALL][0][0], k=[0.0] * 9, p=[0.0] * 12
            ),
            "restart alike": self._restart,
        }

    def _send_bad(self, image, **info_changes):
        self._camera.info = calibration(self._lens, **info_changes)
        for _ in range(_FAULT_FRAMES):
            self._camera.send(image)
            self._sent(None)
        self._camera.info = calibration(self._lens)

    def _restart(self):
        self._camera.unplug()
        for _ in range(_FAULT_FRAMES):
            self._camera.stamp_ns += PERIOD_NS
            self._sent(None)
        self._camera.plug_in(next(self._qos))

    def _resize(self):
        self._lens = next(self._lenses)
        self._camera.info = calibration(self._lens)

    def _jump(self, seconds):
        self._camera.stamp_ns += seconds * 10**9

    def _calm(self, after):
        stamps = []
        for _ in range(self._calm_frames):
            image, joints = self._films[self._lens][next(self._positions)]
            before = self._camera.stamp_ns
            (self._camera.send if self._real_time else self._camera.show)(image)
            # A frame that had to be sent again went out under stamps a nanosecond apart.
            self._truth |= dict.fromkeys(range(before + PERIOD_NS, self._camera.stamp_ns), joints)
            stamps.append(self._camera.stamp_ns)
            self._sent(joints)
        with_hand = self._judge()
        first = next(
            (count for count, stamp in enumerate(stamps, 1) if stamp in with_hand), len(stamps) + 1
        )
        self.recoveries[after].append(first)

    def _sent(self, joints):
        self._truth[self._camera.stamp_ns] = joints
        self.frames += 1
        if self._real_time:
            # A camera that falls behind skips frames; it does not send a burst.
            self._due = max(self._due + PERIOD_NS * 1e-9, time.monotonic() + 0.005)
            self._probe.spin_until(lambda: False, self._due - time.monotonic())

    def _judge(self):
        """The stamps of the answers that had a hand.

        A pose that is repeated or out of order finds that its stamp has been used up.
        """
        with_hand = set()
        for answer in (answer for answer in self._camera.answers if answer.hands):
            stamp, truth = nanoseconds(answer), None
            while stamp in self._truth:
                truth = self._truth.pop(next(iter(self._truth)))
            with_hand.add(stamp)
            self.wrong += filter(None, (_fault_of(hand, truth, stamp) for hand in answer.hands))
        self._camera.answers.clear()
        self.frames_with_hand += len(with_hand)
        return with_hand


def _fault_of(hand, truth, stamp):
    poses = [*hand.joints, *hand.keypoints, hand.grasp_pose.position, hand.wrist_velocity.linear]
    numbers = [
        *xyz([*poses, *hand.rotations]).ravel(),
        *hand.angles,
        *hand.joint_errors,
        hand.pinch,
        hand.confidence,
    ]
    if not np.isfinite(numbers).all():
        return f"a pose at {stamp} is not finite"
    if truth is None:
        return f"a pose at {stamp} is stale: repeated, out of order, or for a frame with no hand"
    if (distance := mean_distance(xyz(hand.joints), truth)) > _WRONG_M:
        return f"a pose at {stamp} is {1000 * distance:.0f} mm from that frame's hand"
    return None
