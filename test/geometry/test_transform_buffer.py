import json
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from ipnet_ros.geometry.transform_buffer import Transform, TransformBuffer, TransformError

UPRIGHT = (0, 0, 0, 1)


def at_x(x, stamp=None, parent="base", child="camera"):
    return Transform(parent, child, (x, 0, 0), UPRIGHT, stamp)


def buffer_of(*transforms, **options):
    buffer = TransformBuffer(**options)
    for transform in transforms:
        buffer.add(transform)
    return buffer


def x_at(buffer, stamp):
    return buffer.lookup("base", "camera", stamp)[0, 3]


def test_it_answers_and_refuses_as_tf2_does():
    text = Path(__file__).with_name("tf2_answers.jsonl").read_text()
    head, *lines = map(json.loads, text.splitlines())
    buffer = TransformBuffer()
    for *transform, stamp in (line["transform"] for line in lines if "transform" in line):
        buffer.add(Transform(*transform, None if stamp is None else head["start"] + stamp))
    lookups = [line["lookup"] for line in lines if "lookup" in line]
    assert 10 < sum(answer is None for *_, answer in lookups) < len(lookups) - 30
    for target, source, stamp, answer in lookups:
        if answer is None:
            with pytest.raises(TransformError):
                buffer.lookup(target, source, head["start"] + stamp)
            continue
        found = buffer.lookup(target, source, head["start"] + stamp)
        np.testing.assert_allclose(found[:3, 3], answer[:3], atol=1e-5)
        np.testing.assert_allclose(
            found[:3, :3], Rotation.from_quat(answer[3:]).as_matrix(), atol=1e-5
        )


@pytest.mark.parametrize(
    ("stamp", "words"),
    [
        (0.0, "begins 1.000 s after"),
        (1.6, "gap of 0.90"),
        (2.01, "ends 0.010"),
        (None, "not static"),
    ],
)
def test_it_never_stretches_a_transform_to_another_time(stamp, words):
    buffer = buffer_of(at_x(0, 1.0), at_x(1, 1.1), at_x(2, 2.0))
    assert x_at(buffer, 1.05) == pytest.approx(0.5)
    with pytest.raises(TransformError, match=words):
        x_at(buffer, stamp)


def test_time_that_goes_back_forgets_the_earlier_run():
    buffer = buffer_of(*(at_x(7, stamp) for stamp in np.arange(0, 3, 0.1)), at_x(0, 0.05))
    assert x_at(buffer, 0.05) == 0
    with pytest.raises(TransformError):
        x_at(buffer, 0.1)


def test_history_is_bounded_but_the_users_own_is_kept_and_wins():
    long_run = [at_x(stamp, stamp) for stamp in np.arange(0, 30, 0.25)]
    with pytest.raises(TransformError, match="begins"):
        x_at(buffer_of(*long_run), 1.0)
    assert x_at(buffer_of(at_x(5, parent="camera_link"), pinned=long_run), 1.0) == 1.0


@pytest.mark.parametrize(
    "bad", [at_x(np.nan), at_x(1, child="base"), at_x(1)._replace(rotation=(0, 0, 0, 0))]
)
def test_an_invalid_transform_changes_nothing(bad):
    buffer = buffer_of(at_x(2))
    with pytest.raises(TransformError):
        buffer.add(bad)
    assert x_at(buffer, 0.0) == 2


def test_a_loop_is_an_error_and_no_endless_walk():
    with pytest.raises(TransformError, match="loop"):
        x_at(buffer_of(at_x(1), at_x(1, parent="camera", child="base")), 0.0)
