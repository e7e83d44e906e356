"""Evidence is summed as log odds, and reported as a probability."""

import math


def probability(log_odds: float) -> float:
    """The logistic function, written so that it cannot overflow."""
    return 0.5 + 0.5 * math.tanh(log_odds / 2)
