"""Reading a hand off one frame: looking again where the first look was off, and as the other side where in doubt."""

import math

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.observation import Estimator, Observation, Region
from ipnet_ros.hand.skeleton import opposite

LEAST_PRESENCE = 0.4
_WORTH_A_SECOND_LOOK = 0.1
_OFF_CENTRE_M = 0.025
_OFF_DIRECTION_COSINE = math.cos(math.radians(35))
# A hand that points this nearly along the line of sight has no direction in the image.
_END_ON_M = 0.04


def read_hands(estimator: Estimator, frame: DepthFrame, regions: list[Region]) -> list[Observation]:
    observations = estimator.estimate(frame, regions)
    again = [i for i, seen in enumerate(observations) if seen.presence > _WORTH_A_SECOND_LOOK and _is_off(seen)]
    for i, closer in zip(again, estimator.estimate(frame, [observations[i].region for i in again]), strict=True):
        observations[i] = closer
    return observations


def read_as_other_side(estimator: Estimator, frame: DepthFrame, observation: Observation) -> Observation:
    region = observation.region._replace(side=opposite(observation.side))
    return estimator.estimate(frame, [region])[0]


def _is_off(observation: Observation) -> bool:
    region, crop = observation.region, observation.crop
    x, y, _ = region.up @ crop.camera_from_cube
    across = math.hypot(x, y)
    is_turned = across > _END_ON_M and -y < _OFF_DIRECTION_COSINE * across
    return is_turned or math.dist(region.centre, crop.centre) > _OFF_CENTRE_M
