"""Times one tracker that is fed by several cameras."""

import time

from ipnet_ros.evaluation.speed.clips import FPS
from ipnet_ros.evaluation.speed.timing import Rows, percentiles_ms
from ipnet_ros.simulation.motion.cameras import in_an_arc
from ipnet_ros.simulation.rig import RigCamera, RigFrame, film
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.tracking.tracker import HandTracker

CAMERA_COUNTS = (1, 2, 4)
_SEED, _FILMED_STEPS, _SETTLING_STEPS = 11, 8, 6


def time_cameras(device: str, seconds: float) -> Rows:
    """A row for each number of cameras, with the time for one frame from each, of one hand."""
    poses = in_an_arc(max(CAMERA_COUNTS))
    cameras = [RigCamera(str(number), pose) for number, pose in enumerate(poses)]
    frames = list(film(Sequence(_SEED, "wave"), cameras, _FILMED_STEPS / FPS))
    steps = [frames[first : first + len(cameras)] for first in range(0, len(frames), len(cameras))]
    tracker = HandTracker(device=device)
    return [
        {"device": device, "cameras": count}
        | _play(tracker, [step[:count] for step in steps], seconds)
        for count in CAMERA_COUNTS
    ]


def _play(tracker: HandTracker, steps: list[list[RigFrame]], seconds: float) -> dict[str, float]:
    """Plays the steps forwards and backwards, so that the hand never jumps, for so many seconds."""
    tracker.reset()
    there_and_back = steps + steps[::-1]
    times: list[float] = []
    hands_found = 0
    while len(times) < 2 * _SETTLING_STEPS or sum(times) < seconds:
        stamp = len(times) / FPS
        started = time.perf_counter()
        for frame in there_and_back[len(times) % len(there_and_back)]:
            hands = tracker.track(
                frame.depth,
                frame.intrinsics,
                stamp,
                world_from_camera=frame.world_from_camera,
                camera=frame.camera,
            )
        times.append(time.perf_counter() - started)
        hands_found += len(hands)
    return percentiles_ms(times[_SETTLING_STEPS:]) | {"hands_found": hands_found / len(times)}
