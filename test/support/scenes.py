"""Simulated frames, rendered once for all the tests that send them."""

from functools import cache

import numpy as np
from support.drivers import calibration, raw

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.simulation.sequence import Sequence

SMALL = Intrinsics(240, 240, 159.5, 119.5, 320, 240)
VGA = Intrinsics(480, 480, 319.5, 239.5, 640, 480)
HD = Intrinsics(720, 720, 639.5, 359.5, 1280, 720)
SMALL_INFO = calibration(SMALL)
BARE_WALL = raw(np.full((SMALL.height, SMALL.width), 2000, np.uint16))


@cache
def scene(lens=SMALL, count=30, sides=("right",), script="wave", seed=1):
    sequence = Sequence(seed, script=script, sides=sides, intrinsics=lens)
    return [sequence.frame(index / 30) for index in range(count)]


def images(*arguments, **options):
    return [raw(frame.depth) for frame in scene(*arguments, **options)]


def mean_distance(first, second):
    return np.linalg.norm(np.subtract(first, second), axis=-1).mean()
