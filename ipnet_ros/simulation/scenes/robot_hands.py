"""Robot hands with four or five fingers, on an arm: what a hand tracker must not take for a person's."""

from functools import cache

import numpy as np

from ipnet_ros.geometry.rotations import turn
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.simulation.scenes.solids import BOX, CYLINDER, FURNITURE, ball, moved, rod, solid

ROBOT_HANDS = 400


@cache
def robot_hand(number: int, with_arm: bool = True) -> np.ndarray:
    """Knuckles at the origin, fingers along x, palm towards -z. A slab of a palm and a thick mount give it away."""
    rng = np.random.default_rng([5, number])
    fingers, blocky = int(rng.choice((3, 4, 4))), rng.random() < 0.6
    link, length, gap = rng.uniform((0.009, 0.028, 0.001), (0.013, 0.045, 0.005)).tolist()
    if fingers == 3:  # Servos for links.
        link, length, gap = 1.3 * link, 1.25 * length, gap + 0.005
    wide, long, thick, mount = (
        fingers * (link + gap) - gap,
        *rng.uniform((0.045, 0.017, 0.042), (0.065, 0.026, 0.068)),
    )
    wrist = np.array([-2 * long, 0, 0])
    motors = wrist + rng.uniform(0.08, 0.22) * unit(rng.normal((-1, 0, 0), 0.12))
    elbow = motors + rng.uniform(0.1, 0.3) * unit(rng.normal((-0.6, 0, 0), 0.5))
    parts = [
        solid(BOX, (-long, 0, 0), (long, wide, thick)),
        solid(CYLINDER, tuple(wrist), (0.024, 0.024, 0.026)),
        rod(
            wrist + rng.uniform(0, 0.2) * (motors - wrist),
            motors,
            mount * rng.uniform(0.85, 1),
            mount,
            FURNITURE,
        ),
        ball(motors, 1.1 * mount, FURNITURE),
        rod(motors, elbow, 0.04, 0.045, FURNITURE),
        rod(elbow, elbow + 0.4 * unit(rng.normal((-0.5, 0, 0))), 0.05, 0.06, FURNITURE),
    ]
    if not with_arm:
        parts = parts[:3]
    curl, fan = rng.beta(1, 2) * 1.2, rng.uniform(0, 0.3)
    for across in np.linspace(-1, 1, fingers):
        finger = _finger(rng.normal(curl, 0.2, 3).clip(-0.1, 1.5), link, length, blocky)
        parts.append(moved(finger, turn(2, fan * across), (0, across * (wide - link), 0)))
    thumb = _finger(rng.normal(0.6 * curl, 0.25, 3), 1.1 * link, 1.1 * length, blocky)
    parts.append(
        moved(
            thumb,
            turn(0, -rng.uniform(0, 1.4)) @ turn(2, rng.uniform(0.8, 1.6)),
            (-1.5 * long, wide, -0.01),
        )
    )
    return moved(np.vstack(parts), np.diag([1.0, rng.choice((-1, 1)), 1.0]))


def _finger(bends: np.ndarray, link: float, length: float, blocky: bool) -> np.ndarray:
    """Equal links, with a barrel across each joint."""
    along = np.array([length, 0, 0])
    one = solid(BOX, tuple(along / 2), (0.45 * length, link, link))
    if not blocky:
        one = rod(0.1 * along, along, 0.9 * link, 0.9 * link, FURNITURE)
    axle = np.array([0, 1.1 * link, 0])
    one = np.vstack([one, rod(-axle, axle, 1.05 * link, 1.05 * link, FURNITURE)])
    finger = one[:0]
    for bend in bends[::-1]:
        finger = moved(np.vstack([one, moved(finger, np.eye(3), along)]), turn(1, bend))
    return finger
