import os
from pathlib import Path

import numpy as np
import pytest
from support.camera_node import BEST_EFFORT, PERIOD_NS, Camera, nanoseconds
from support.drivers import calibration, raw
from support.scenes import HD

from ipnet_ros.ros.reception import has_room_for_an_image, ready_for_large_images


@pytest.mark.skipif(not has_room_for_an_image(), reason="net.core.rmem_max is below 4 MB")
def test_no_large_best_effort_image_is_lost(probe):
    wall = raw(np.full((HD.height, HD.width), 2000, np.uint16))
    answers = Camera(probe, calibration(HD), qos=BEST_EFFORT).play([wall] * 10)
    assert set(np.diff([nanoseconds(answer) for answer in answers])) == {PERIOD_NS}


@pytest.mark.parametrize("name", ["FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_BUILTIN_TRANSPORTS"])
def test_the_users_own_dds_settings_are_left_alone(name, monkeypatch):
    monkeypatch.setenv(name, "theirs")
    before = dict(os.environ)
    with ready_for_large_images():
        assert os.environ == before
    assert os.environ == before


@pytest.mark.parametrize(
    ("server", "asks_for_udp"), [("127.0.0.1:11811", True), ("TCPv4:[127.0.0.1]:42100", False)]
)
def test_udp_is_not_asked_for_on_a_tcp_network(server, asks_for_udp, monkeypatch):
    monkeypatch.setattr("ipnet_ros.ros.reception.has_room_for_an_image", lambda: True)
    monkeypatch.setenv("ROS_DISCOVERY_SERVER", server)
    with ready_for_large_images():
        (profile,) = (path for name, path in os.environ.items() if name.endswith("_PROFILES_FILE"))
        assert ("<udpv4/>" in Path(profile).read_text()) == asks_for_udp
