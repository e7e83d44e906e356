"""Step 4, assign: the one place that decides which measurement belongs to which track."""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment

from ipnet_ros.hand.skeleton import centre_of, length_of_bones, mean_joint_distance
from ipnet_ros.tracking.config import CONFIG
from ipnet_ros.tracking.measurement import Measurement
from ipnet_ros.tracking.track import Track


def assign(tracks: list[Track], measurements: list[Measurement]) -> dict[Measurement, Track]:
    """The track of each measurement that has one. When in doubt, a measurement has none."""
    if not tracks or not measurements:
        return {}
    # A pair outside its gate costs as much as leaving both unmatched, which is 0.
    costs = np.array([[min(_cost(track, each), 0.0) for each in measurements] for track in tracks])
    rows, columns = linear_sum_assignment(costs)
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return {measurements[column]: tracks[row] for row, column in pairs if costs[row, column] < 0}


def _cost(track: Track, measurement: Measurement) -> float:
    """Negative inside the gate, which is narrower if the hand has gone unseen for two frames."""
    frames_since_seen = (measurement.time - track.seen_at) / measurement.camera.period
    gate = CONFIG.gate if frames_since_seen < 2.5 else CONFIG.rejoin_gate
    cost = squared_distance(track, measurement) - gate
    # A confirmed track has the first claim, so that a duplicate of it cannot take its hand.
    return cost if track.is_confirmed else cost / 10


def squared_distance(track: Track, measurement: Measurement) -> float:
    """How unlike the track's hand a measurement is in place, pose, size and side, in variances."""
    reading = measurement.reading_as(track.side)
    predicted = track.predict(measurement.time)
    travel = track.speed * abs(measurement.time - track.seen_at)
    reading_errors = (reading.error + track.error) / 2
    # A prediction is less sure the farther it carries the hand, and a fast hand turns fast too.
    sigma = CONFIG.position_sigma + reading_errors + travel / 2

    shift = reading.centre - centre_of(predicted)
    place = math.hypot(*shift) / sigma
    pose = mean_joint_distance(reading.joints - shift, predicted) / sigma
    size_ratio = length_of_bones(reading.joints) / length_of_bones(predicted)
    size = math.log(size_ratio) / CONFIG.size_sigma * CONFIG.position_sigma / sigma
    evidence_for_side = measurement.right_log_odds * (1 if track.side == "right" else -1)
    side = max(-evidence_for_side, 0.0) if track.side_is_sure else 0.0
    return place**2 + pose**2 + size**2 + side
