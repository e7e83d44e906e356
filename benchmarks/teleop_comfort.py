"""Measures how often teleoperation gets in the way of ordinary reaching, turning and pinching.

A simulated hand is rendered by each sensor and tracked. It drives a `Teleoperator` at its defaults,
with an arm that lags behind its target. After a stop, the operator presses the button again.
"""

from collections import Counter
from typing import NamedTuple

import numpy as np
import typer

from ipnet_ros import HandTracker, Intrinsics
from ipnet_ros.cli.options import AsJson, print_figures
from ipnet_ros.evaluation.suite import SENSORS
from ipnet_ros.geometry.rotations import turn
from ipnet_ros.hand.angles import angles_from_degrees
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import SIDES, Side
from ipnet_ros.simulation.hands.poses import pinched
from ipnet_ros.simulation.scenes.people import Clothes, body, forearm_frame, make_arm
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.sensors.camera import SimulatedCamera
from ipnet_ros.simulation.sensors.models import make_sensor
from ipnet_ros.teleop import Teleoperator, TeleopOptions

FPS = 30
CAMERA = Intrinsics(fx=300, fy=300, cx=159.5, cy=119.5, width=320, height=240)
VIEWPOINT = Viewpoint.looking_at(np.array([0.38, 0.0, 0.04]), np.array([0.98, 0.0, 0.08]))
SENSOR_SEVERITY = 0.3
# Where the wrist goes, in metres from between the shoulders: forwards, to the left, and up.
WRIST_BOX = ([0.25, -0.2, -0.1], [0.41, 0.02, 0.03])
# The forearm's roll, and the wrist's flexion and deviation, in radians.
WRIST_ANGLES = ([-1.6, -0.7, -0.25], [0.0, 0.1, 0.25])
MOVE_SECONDS = (0.7, 2.0)
RELEASE_FRAMES = 15
ARM_LAG_S = 0.1


class Posture(NamedTuple):
    wrist: np.ndarray  # (3,)
    wrist_angles: np.ndarray  # (3,)
    finger_angles: np.ndarray


def operator_frames(sensor: str, side: Side, seed: int):
    """Yields depth images for ever, of a hand that moves smoothly between random postures."""
    rng = np.random.default_rng(seed)
    camera = SimulatedCamera(CAMERA, make_sensor(sensor, rng, SENSOR_SEVERITY))
    shape = 0.7 * rng.standard_normal(load_hand_model().shape_count)
    clothes = Clothes.random(rng)
    open_hand = angles_from_degrees(thumb_cmc_abduction=20, index_mcp_flexion=10)
    near_pinch = angles_from_degrees(
        thumb_cmc_flexion=17, thumb_cmc_abduction=31, index_mcp_flexion=44, index_pip_flexion=52
    )
    pinch = pinched(load_hand_model().rest_joints(shape), near_pinch, 1, 0.005)

    def random_posture() -> Posture:
        fingers = pinch if rng.random() < 0.5 else open_hand
        return Posture(rng.uniform(*WRIST_BOX), rng.uniform(*WRIST_ANGLES), fingers)

    def render(posture: Posture) -> np.ndarray:
        roll, flexion, deviation = posture.wrist_angles
        forearm = forearm_frame(posture.wrist, 0.35) @ turn(0, roll)
        arm = make_arm(side, posture.wrist, forearm, (flexion, deviation), shape, 1.0, clothes)
        scene = Scene((arm.posed(posture.finger_angles),), body(seed))
        return camera.capture(camera.render(scene, VIEWPOINT), rng)

    start = random_posture()
    while True:
        end = random_posture()
        for time in np.linspace(0, 1, round(FPS * rng.uniform(*MOVE_SECONDS))):
            share = time**3 * (10 - 15 * time + 6 * time**2)  # minimum jerk, as people reach
            yield render(Posture(*(a + share * (b - a) for a, b in zip(start, end, strict=True))))
        start = end


def measure(tracker: HandTracker, sensor: str, side: Side, seconds: float, seed: int) -> dict:
    """Returns the figures of one sensor. Shares are of the time since the first engagement."""
    tracker.reset()
    teleoperator = Teleoperator(TeleopOptions(base_from_camera=(0, 0, 0, 1), operator_side=side))
    tool = np.eye(4)
    tool[:3, 3] = (0.4, 0.0, 0.3)
    target = tool.copy()
    statuses, stops = [], Counter()
    stopped_frames = 0
    frames = operator_frames(sensor, side, seed)
    for number in range(round(seconds * FPS)):
        was_stopped = teleoperator.status.state == "stopped"
        stopped_frames = stopped_frames + 1 if was_stopped else 0
        is_held = stopped_frames % RELEASE_FRAMES == 0
        hands = tracker.track(next(frames), CAMERA, number / FPS)
        commands = teleoperator.step(number / FPS, hands, tool, is_held)

        if commands.pose is not None:
            target = commands.pose
        tool[:3, :3] = target[:3, :3]
        tool[:3, 3] += (target[:3, 3] - tool[:3, 3]) / (ARM_LAG_S * FPS)

        status = teleoperator.status
        if status.state == "stopped" and not was_stopped:
            stops[status.reason] += 1
        if statuses or status.state != "stopped":
            statuses.append(status)

    if not statuses:
        raise SystemExit(f"{sensor}: never engaged; {teleoperator.status}")
    pauses = Counter(status.reason for status in statuses if status.state == "paused")
    for reason, count in stops.items():
        typer.echo(f"{sensor}: {count} stops: {reason}", err=True)
    for reason, count in pauses.items():
        typer.echo(f"{sensor}: paused for {count / FPS:.1f} s: {reason}", err=True)
    grip_held = sum("gripper holds" in status.reason for status in statuses)
    return {
        "stops": stops.total(),
        "paused_percent": 100 * pauses.total() / len(statuses),
        "gripper_held_percent": 100 * grip_held / len(statuses),
    }


def main(seconds: float = 600, seed: int = 0, as_json: AsJson = False) -> None:
    """Simulates so many seconds on each sensor, each with another person, left or right in turn."""
    tracker = HandTracker(device="cpu")
    rows = {
        sensor: measure(tracker, sensor, SIDES[number % 2], seconds, seed * len(SENSORS) + number)
        for number, sensor in enumerate(SENSORS)
    }
    print_figures(rows, as_json)


if __name__ == "__main__":
    typer.run(main)
