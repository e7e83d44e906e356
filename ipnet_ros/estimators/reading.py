"""Reading a hand off one frame: looking again where the first look was off, and as the other side where in doubt."""

import math

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.observation import Estimator, Observation, Region
from ipnet_ros.hand.skeleton import opposite

_WORTH_A_SECOND_LOOK = -2.0
# A reading that expects to be farther off than this may have begun from a wrong guess.
_WELL_READ_M = 0.015
_OFF_CENTRE_M = 0.025
_OFF_DIRECTION_COSINE = math.cos(math.radians(35))
# A hand that points this nearly along the line of sight has no direction in the image.
_END_ON_M = 0.04


def read_hands(estimator: Estimator, frame: DepthFrame, regions: list[Region]) -> list[Observation]:
    return looked_at_again(estimator, frame, estimator.estimate(frame, regions))


def looked_at_again(
    estimator: Estimator, frame: DepthFrame, observations: list[Observation]
) -> list[Observation]:
    again = [
        i
        for i, seen in enumerate(observations)
        if seen.presence > _WORTH_A_SECOND_LOOK and _is_off(seen)
    ]
    for i, closer in zip(
        again, estimator.estimate(frame, [observations[i].region for i in again]), strict=True
    ):
        observations[i] = closer
    return observations


def read_new_hand(
    estimator: Estimator, frame: DepthFrame, starts: list[Region], is_likely: bool
) -> tuple[Observation, Observation] | None:
    """The reading as the likelier side, then as the other. None if it is no hand.

    `starts` are rough guesses at one hand, tried in turn until a reading is good.
    """
    best = None
    for start in starts:
        seen = estimator.estimate(frame, [start])[0]
        if seen.presence > (_WORTH_A_SECOND_LOOK if is_likely else 0):
            seen = looked_at_again(estimator, frame, [seen])[0]
            best = seen if best is None or seen.confidence > best.confidence else best
            if best.error < _WELL_READ_M:
                break
    return None if best is None else _both_sides(estimator, frame, best)


def _both_sides(
    estimator: Estimator, frame: DepthFrame, one: Observation
) -> tuple[Observation, Observation]:
    other = read_as_other_side(estimator, frame, one)
    return (one, other) if one.side_evidence >= other.side_evidence else (other, one)


def read_as_other_side(
    estimator: Estimator, frame: DepthFrame, observation: Observation
) -> Observation:
    region = observation.region._replace(side=opposite(observation.side))
    return read_hands(estimator, frame, [region])[0]


def _is_off(observation: Observation) -> bool:
    if observation.is_settled:
        return False
    region, crop = observation.region, observation.crop
    x, y, _ = region.up @ crop.camera_from_cube
    across = math.hypot(x, y)
    is_turned = across > _END_ON_M and -y < _OFF_DIRECTION_COSINE * across
    return is_turned or math.dist(region.centre, crop.centre) > _OFF_CENTRE_M
