"""The tracker's tuned numbers, in metres, seconds and log odds. They were set on simulation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrackingConfig:
    # Proposing
    runs_per_hand: int = 5  # a frame's budget of pose network runs, for each of at least two hands
    search_interval: float = 0.22  # between detector runs while a hand is tracked
    detection_threshold: float = -1.4  # the detector's logit from which a place is read
    retry_interval: float = 1.0  # in which one place is read twice at most, while it looks the same

    # Assigning
    min_presence: float = -0.5  # a reading with lower log odds of a hand is no measurement
    max_error: float = 0.04  # nor is one that expects to be farther off than this
    duplicate_distance: float = 0.07  # between the centres of two readings of one hand
    position_sigma: float = 0.015  # how far a still hand's centre or pose moves between frames
    size_sigma: float = 0.06  # by what share two readings of one hand differ in size
    gate: float = 14.0  # the largest squared Mahalanobis distance from a track to its measurement
    rejoin_gate: float = 4.0  # the same, after the hand went unseen

    # Deciding. The first four give a frame's log odds of a hand, by logistic regression.
    presence_weight: float = 0.6  # of the pose network's presence
    detector_weight: float = 2.0  # of the detector's logit
    error_weight: float = -1.1  # of the logarithm of the expected error over half_confidence_error
    existence_bias: float = -2.15
    forgetting_factor: float = 0.6  # the share of a track's log odds that the next frame keeps
    confirmation_threshold: float = 4.0  # a confirmed track ends below the negative of this
    max_age: float = 0.2  # for which a track waits for its hand, or to be confirmed
    side_threshold: float = 10.0  # the log odds from which a side is sure
    half_confidence_error: float = 0.022  # the mean joint error at which confidence is halved

    # Estimating
    view_lifetime: float = 0.1  # for which one camera's measurement counts in the fused pose
    depth_error_ratio: float = 2.0  # a joint's error along the line of sight, over that across it
    min_cutoff: float = 0.8  # Hz, of the one euro filter while the hand is still
    derivative_cutoff: float = 5.0  # Hz, of every velocity's low-pass filter
    rigid_doubling_speed: float = 3.4  # in expected errors a second; the cutoff has then doubled
    finger_doubling_speed: float = 11.5  # the same, for a joint's motion within the hand
    max_filter_lag: float = 0.008  # how far a filtered joint may be from the measured one


CONFIG = TrackingConfig()
