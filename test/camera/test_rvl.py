import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support.drivers import encode_rvl

from ipnet_ros.camera.rvl import decode_rvl
from ipnet_ros.errors import InputError

images = arrays(np.uint16, array_shapes(min_dims=2, max_dims=2, max_side=12))


def test_a_stream_worked_out_on_paper_decodes():
    # 2 zeros; 2 values: +1000 (zigzag 2000 = octal 3720), -1 (zigzag 1); 1 zero; 0 values.
    words = struct.pack("<II", 0x228AF311, 0x00000000)
    assert decode_rvl(struct.pack("<II", 5, 1) + words).tolist() == [[0, 0, 1000, 999, 0]]


@given(images)
def test_every_image_survives(image):
    assert np.array_equal(decode_rvl(encode_rvl(image)), image)


@given(images, st.data())
def test_a_stream_cut_anywhere_is_refused(image, data):
    stream = encode_rvl(image)
    with pytest.raises(InputError):
        decode_rvl(stream[: data.draw(st.integers(0, len(stream) - 1))])


@given(st.integers(0, 9), st.integers(0, 9), st.binary(max_size=200))
def test_any_bytes_give_an_image_or_our_error(width, height, code):
    try:
        image = decode_rvl(struct.pack("<II", width, height) + code)
    except InputError as error:
        assert f"{width} x {height}" in str(error)
    else:
        assert image.shape == (height, width)


@pytest.mark.parametrize("code", [b"\xff" * 4000, b"\x00" * 4000, struct.pack("<I", 0xFFF70000)])
def test_endless_numbers_empty_runs_and_runs_past_the_end_are_refused(code):
    with pytest.raises(InputError, match="damaged"):
        decode_rvl(struct.pack("<II", 4, 4) + code)


def test_a_size_past_the_limit_is_refused_by_name():
    with pytest.raises(InputError, match="4000000000 x 3"):
        decode_rvl(struct.pack("<III", 4_000_000_000, 3, 0))
