"""The two-hand part of `ipnet evaluate`."""

from functools import cache
from pathlib import Path
from typing import Any

from ipnet_ros.atomic import write_atomically
from ipnet_ros.cli.options import progress_bar
from ipnet_ros.errors import OptionError
from ipnet_ros.extras import needs_extra

_KIND = "keypoint_transformer"


def score_pairs(
    options: dict[str, Any], scenes: int, noisy_keypoints: str | None = None
) -> dict[str, Any]:
    """Score a tracker with these `options`. The Keypoint Transformer is told each object."""
    from ipnet_ros.evaluation.pair_scoring import score_pair_suite
    from ipnet_ros.evaluation.pair_suite import PAIR_SUITE_VERSION
    from ipnet_ros.evaluation.suite import SENSORS
    from ipnet_ros.tracking.estimator_choice import estimator_kind, weights_path
    from ipnet_ros.tracking.options import TrackerOptions
    from ipnet_ros.tracking.tracker import HandTracker

    checked = TrackerOptions.from_keywords(options)
    noisy = None
    sees_objects = estimator_kind(checked) == _KIND
    if noisy_keypoints is not None:
        if not sees_objects:
            raise OptionError(f"--noisy-keypoints needs --estimator {_KIND}")
        _require_torch()
        from ipnet_ros.evaluation.keypoint_experiments import with_noisy_keypoints

        noisy = with_noisy_keypoints(weights_path(checked.weights, _KIND), noisy_keypoints)

    @cache
    def tracker_for(name: str) -> HandTracker:
        tracker = HandTracker(**options, object=name)
        if noisy is not None:
            tracker.estimator.network = noisy
        return tracker

    with progress_bar(
        f"Two-hand suite version {PAIR_SUITE_VERSION}", 2 * len(SENSORS) * scenes
    ) as advance:
        return score_pair_suite(
            lambda name: tracker_for(name if sees_objects else ""), scenes, advance
        )


def write_attention(weights: Path | None, joint: str, scene: int, output: Path) -> None:
    """`scene` counts the two-hand suite's empty-handed scenes on active stereo, from 0."""
    _require_torch()
    import cv2

    from ipnet_ros.evaluation.keypoint_experiments import attention_picture
    from ipnet_ros.evaluation.pair_suite import pair_cases
    from ipnet_ros.tracking.estimator_choice import weights_path

    if output.suffix.lower() != ".png":
        raise OptionError(
            f"the attention picture is a PNG, so its name must end in .png, not {output.name}"
        )
    *_, case = pair_cases("active_stereo", False, scene + 1)
    picture = attention_picture(weights_path(str(weights or ""), _KIND), joint, case)
    write_atomically(output, cv2.imencode(".png", picture)[1].tobytes())


def _require_torch() -> None:
    with needs_extra("train", "looking inside the network"):
        import torch  # noqa: F401
