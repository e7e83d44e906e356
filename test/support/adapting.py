"""A short recording from a small, perfect camera."""

from functools import cache

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.training.adaptation.hand_samples import HandSample, window_about

LENS = Intrinsics(250, 250, 119.5, 79.5, 240, 160)


@cache
def gestures(side="right"):
    """(image, true hand) for each of 24 frames."""
    sequence = Sequence(0, "gestures", (side,), "ideal", LENS)
    return [
        (DepthFrame(depth, LENS), hand)
        for depth, (hand,) in (sequence.frame(n / 30) for n in range(24))
    ]


def true_samples(side="right"):
    return [
        HandSample(number, window_about(image, hand.joints.mean(axis=0)), hand)
        for number, (image, hand) in enumerate(gestures(side)[::2])
    ]
