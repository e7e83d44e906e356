"""Where simulated cameras stand and how they move, as 4 x 4 world_from_camera.

The world's origin is between the person's shoulders, with x forwards, y to their left and z up.
"""

import math

import numpy as np

from ipnet_ros.geometry.rotations import look_along, turn
from ipnet_ros.geometry.transforms import rigid_transform
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.simulation.scenes.scene import UP

TURN_RATE = math.radians(90)  # a second
SPEED = 0.5  # metres a second

_RIGHT_HAND = np.array([0.38, -0.12, 0.07])
_SWING_S = 0.4  # from one end to the other
# Towards the hand and upwards, so that the travel does not undo the turn in the image.
_TRAVEL = unit(np.array([-1.0, 0.0, 1.0]))


def facing_the_hand(azimuth: float, elevation: float = 15.0, distance: float = 0.65) -> np.ndarray:
    """A camera aimed at the right hand's usual place, from `distance` metres.

    `azimuth` is in degrees from straight ahead of the person towards their left, and `elevation`
    in degrees above the hand.
    """
    outwards = (turn(2, math.radians(azimuth)) @ turn(1, -math.radians(elevation)))[:, 0]
    return rigid_transform(look_along(-outwards, UP), _RIGHT_HAND + distance * outwards)


def in_an_arc(count: int) -> list[np.ndarray]:
    """Cameras spread over a right angle in front of the person, alternately low and high."""
    azimuths = np.linspace(-45, 45, count) if count > 1 else [0.0]
    return [
        facing_the_hand(azimuth, elevation=35 if number % 2 and count > 2 else 15)
        for number, azimuth in enumerate(azimuths)
    ]


def swinging(seconds: float) -> np.ndarray:
    """A camera that pans at `TURN_RATE` and travels at `SPEED`, and reverses at each end."""
    from_middle_s = abs(seconds % (2 * _SWING_S) - _SWING_S) - _SWING_S / 2
    middle = facing_the_hand(0.0)
    rotation = turn(2, TURN_RATE * from_middle_s) @ middle[:3, :3]
    return rigid_transform(rotation, middle[:3, 3] + SPEED * from_middle_s * _TRAVEL)
