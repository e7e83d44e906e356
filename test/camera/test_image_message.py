import struct
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.drivers import compressed, metres, raw

from ipnet_ros.camera.depth import to_metres
from ipnet_ros.camera.image_message import DEPTH_ENCODINGS, decode_depth
from ipnet_ros.errors import InputError

DEPTH = np.random.default_rng(0).integers(200, 1500, (6, 7)).astype(np.uint16)
DEPTH[2, 1:4] = 0
CODECS = ("", "png", "rvl")


def decode(fields):
    return decode_depth(SimpleNamespace(**fields))


def assert_is_a_frame_or_our_error(fields):
    try:
        depth = decode(fields)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert depth.ndim == 2 and np.isfinite(to_metres(depth)).all()


@pytest.mark.parametrize("big_endian", [False, True])
@pytest.mark.parametrize("padding", [0, 3, 64])
@pytest.mark.parametrize(
    ("depth", "encoding"),
    [
        (DEPTH, "16UC1"),
        (DEPTH, "mono16"),
        (metres(DEPTH), "32FC1"),
        (metres(DEPTH, np.inf).astype(float), "64FC1"),
    ],
)
def test_units_padding_and_byte_order_follow_the_message(depth, encoding, padding, big_endian):
    np.testing.assert_allclose(
        to_metres(decode(raw(depth, encoding, padding, big_endian))), DEPTH / 1000, atol=1e-6
    )


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_millimetres_are_exact(codec):
    assert np.array_equal(decode(compressed(DEPTH, codec)), DEPTH)


@pytest.mark.parametrize("codec", CODECS)
def test_compressed_metres_are_as_fine_as_their_quantisation(codec):
    np.testing.assert_allclose(
        to_metres(decode(compressed(metres(DEPTH), codec))), DEPTH / 1000, atol=3e-4
    )


def png_claiming(width, height):
    png = bytearray(cv2.imencode(".png", DEPTH)[1])
    png[16:24] = struct.pack(">II", width, height)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return bytes(12) + png


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (raw(DEPTH.astype(np.uint8), "mono8"), "'mono8' is not depth.*depth topic"),
        (raw(np.zeros((6, 7, 3), np.uint8), "rgb8"), "'rgb8' is not depth"),
        (raw(DEPTH) | {"data": bytes(83)}, "83 bytes.*need 84"),
        (raw(DEPTH) | {"step": 13}, "step is 13"),
        (raw(DEPTH) | {"width": 4097}, "4097 x 6"),
        (raw(DEPTH) | {"height": 0}, "7 x 0"),
        (compressed(DEPTH) | {"format": "16UC1; jpeg compressed mono8"}, "jpeg"),
        (compressed(DEPTH) | {"format": "bgr8; jpeg compressed bgr8"}, "'bgr8' is not depth"),
        (compressed(DEPTH) | {"data": bytes(12)}, "only 12 bytes"),
        (compressed(DEPTH) | {"data": png_claiming(60000, 60000)}, "60000 x 60000"),
        (compressed(DEPTH.astype(np.uint8)), "16 bits"),
        (compressed(DEPTH) | {"format": "32FC1; compressedDepth png"}, "quantisation"),
    ],
)
def test_a_refusal_names_the_value(fields, words):
    with pytest.raises(InputError, match=words):
        decode(fields)


sizes = st.integers(0, 8) | st.integers(0, 2**32 - 1)


@given(
    st.fixed_dictionaries(
        {
            "width": sizes,
            "height": sizes,
            "step": sizes | st.integers(0, 64),
            "encoding": st.sampled_from(list(DEPTH_ENCODINGS)) | st.text(),
            "is_bigendian": st.integers(0, 255),
            "data": st.binary(max_size=512) | st.binary(min_size=512, max_size=512),
        }
    )
)
def test_any_raw_message_gives_a_frame_or_our_error(fields):
    assert_is_a_frame_or_our_error(fields)


@pytest.mark.parametrize("codec", CODECS[1:])
@pytest.mark.parametrize("depth", [DEPTH, metres(DEPTH)], ids=["millimetres", "metres"])
@given(start=st.integers(0, 170), length=st.integers(0, 170), damage=st.binary(max_size=20))
def test_any_damage_to_a_compressed_message_gives_a_frame_or_our_error(
    depth, codec, start, length, damage
):
    fields = compressed(depth, codec)
    data = fields["data"].tobytes()
    for end in (start + len(damage), start + length):
        assert_is_a_frame_or_our_error(fields | {"data": data[:start] + damage + data[end:]})
