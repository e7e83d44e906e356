"""The real SDK, with its software device and its playback in place of a camera."""

import json
import time
from contextlib import closing
from queue import Queue
from threading import Thread

import numpy as np
import pytest
from support.recordings import read
from support.scenes import SMALL, mean_distance, scene

from ipnet_ros import HandTracker
from ipnet_ros.camera.depth import to_metres
from ipnet_ros.errors import InputError
from ipnet_ros.outputs.processing import process
from ipnet_ros.outputs.writers import Outputs
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.realsense import RealSenseSource
from ipnet_ros.sources.source import Faults

rs = pytest.importorskip("pyrealsense2", exc_type=ImportError)

UNIT = 0.0001  # A D405's.
START_MS = 1.7e12
WALL = np.full((SMALL.height, SMALL.width), 500, np.uint16)


class SoftwareCamera:
    def __init__(self, serial, coefficients=(0, 0, 0, 0, 0)):
        self.device = rs.software_device()
        self.device.register_info(rs.camera_info.serial_number, serial)
        self.device.register_info(rs.camera_info.name, "Software camera")
        self.sensor = self.device.add_sensor("Stereo Module")
        self.sensor.add_read_only_option(rs.option.depth_units, UNIT)
        self.lens = rs.intrinsics()
        self.lens.width, self.lens.height = SMALL.width, SMALL.height
        self.lens.fx, self.lens.fy = SMALL.fx, SMALL.fy
        self.lens.ppx, self.lens.ppy = SMALL.cx, SMALL.cy
        self.lens.model = rs.distortion.inverse_brown_conrady
        self.lens.coeffs = coefficients
        stream = rs.video_stream()
        stream.type, stream.fmt, stream.bpp, stream.fps = rs.stream.depth, rs.format.z16, 2, 30
        stream.width, stream.height, stream.intrinsics = SMALL.width, SMALL.height, self.lens
        self.profile = self.sensor.add_video_stream(stream)

    def send(self, number, millimetres):
        frame = rs.software_video_frame()
        frame.pixels = np.where(millimetres < 6500, 10 * millimetres, 0).astype(np.uint16)
        frame.bpp, frame.stride, frame.depth_units = 2, 2 * SMALL.width, UNIT
        frame.frame_number, frame.timestamp = number + 1, START_MS + 40 * number
        frame.domain = rs.timestamp_domain.system_time
        frame.profile = self.profile.as_video_stream_profile()
        self.sensor.on_video_frame(frame)


@pytest.fixture
def context(tmp_path, monkeypatch):
    """Shows software devices only, so that no test takes a real camera."""
    monkeypatch.setenv("HOME", str(tmp_path))
    software_only = int(rs.product_line.sw_only) | int(rs.product_line.any)
    return rs.context(json.dumps({"device-mask": software_only, "dds": False}))


def plug_in(context, *arguments):
    camera = SoftwareCamera(*arguments)
    # The context lists a software device only while the news of its arrival is kept.
    arrivals = Queue()
    context.set_devices_changed_callback(lambda event: arrivals.put(event.get_new_devices()))
    camera.device.add_to(context)
    camera.arrival = arrivals.get(timeout=60)
    return camera


def open_camera(context, serial=None):
    """A source that gives up after a minute, so that a failing test ends."""
    deadline = time.monotonic() + 60
    source = RealSenseSource(ReadOptions(), serial, lambda: time.monotonic() > deadline, context)
    return closing(source)


def test_the_newest_frame_comes_with_the_cameras_unit_lens_and_stamp(context):
    camera = plug_in(context, "1", (0.05, -0.02, 0.001, 0.002, 0))
    with open_camera(context) as source:
        for number in range(3):
            camera.send(number, WALL + number)
        frame = next(source.frames(Faults()))
    np.testing.assert_allclose(frame.image.depth, 0.502, atol=1e-6)
    assert frame.stamp_ns == (int(START_MS) + 80) * 10**6
    corner = [0.3, 0.2, 0.5]
    sdk_pixel = rs.rs2_project_point_to_pixel(camera.lens, corner)
    np.testing.assert_allclose(frame.image.intrinsics.project(corner), sdk_pixel, atol=0.05)


def test_several_cameras_are_listed_and_one_can_be_named(context):
    with pytest.raises(InputError, match="no RealSense camera"):
        open_camera(context)
    cameras = [plug_in(context, serial) for serial in ("11", "22")]
    with pytest.raises(InputError, match=r"realsense:11 .*realsense:22"):
        open_camera(context)
    with open_camera(context, "22") as source:
        cameras[1].send(0, WALL)
        assert next(source.frames(Faults())).image.width == SMALL.width


def test_a_camera_that_is_unplugged_is_taken_up_when_it_returns(context, monkeypatch):
    monkeypatch.setattr("ipnet_ros.sources.realsense.SILENCE_S", 0.1)
    camera = plug_in(context, "1")
    faults, received = Faults(), []
    with open_camera(context) as source:
        del camera  # The context forgets a software device that is gone.
        reader = Thread(target=lambda: received.append(next(source.frames(faults))))
        reader.start()
        while reader.is_alive() and not faults.count:
            time.sleep(0.01)
        time.sleep(0.3)
        camera = plug_in(context, "1")
        while reader.is_alive():
            camera.send(0, WALL)
            reader.join(0.02)
    assert len(received) == 1
    assert faults.first == ["RealSense 1 stopped sending frames for a while"]


def record(path, depths):
    camera = SoftwareCamera("7")
    recorder = rs.recorder(str(path), camera.device)
    camera.sensor.open(camera.profile)
    camera.sensor.start(rs.frame_queue(len(depths)))
    for number, depth in enumerate(depths):
        camera.send(number, depth)
        time.sleep(0.04)  # Playback keeps this pace.
    camera.sensor.stop()
    camera.sensor.close()
    del recorder  # Closes the file.


def test_a_recording_gives_the_simulators_joints_as_a_file_and_played_back(context, tmp_path):
    simulated = scene()[:12]
    record(tmp_path / "take.db3", [frame.depth for frame in simulated])
    frames, faults = read(tmp_path / "take.db3")
    assert len(frames) == len(simulated) and not faults.count
    near = simulated[-1].depth < 6500
    millimetres = np.rint(1000 * to_metres(frames[-1].image.depth))
    np.testing.assert_array_equal(millimetres[near], simulated[-1].depth[near])

    tracker = HandTracker(device="cpu")
    playback = context.load_device(str(tmp_path / "take.db3"))
    playback.set_real_time(False)
    outputs = Outputs([tmp_path / "hands.jsonl"], bag=tmp_path / "bag")
    with open_camera(context) as source:
        result = process(source, tracker, outputs, max_frames=4)
    assert result.finished and result.frames == 4
    last = json.loads((tmp_path / "hands.jsonl").read_text().splitlines()[-1])
    number = round((1000 * last["stamp"] - START_MS) / 40)
    assert mean_distance(last["hands"][0]["joints"], simulated[number].hands[0].joints) < 0.02
    assert len(read(tmp_path / "bag")[0]) == 4
