import json
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from support.browser import PATIENCE_S, chromium, open_page, share_in_hue, until
from support.commands import run
from support.recordings import write_folder
from support.reported_hand import make_hand
from support.scenes import SMALL, scene

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.geometry.transforms import rigid_transform
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.sources.placement import Placement
from ipnet_ros.sources.source import Frame

pytest.importorskip("viser")

from support.page_client import PageClient, open_socket
from websockets.exceptions import ConnectionClosed

from ipnet_ros.outputs.viewer import Viewer, playback
from ipnet_ros.outputs.viewer.drive_button import TIMEOUT_S

ORANGE, YELLOW, BLUE = (14, 40), (48, 62), (180, 230)
WALL = np.full((SMALL.height, SMALL.width), 900, np.uint16)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def start_command(stack, *arguments):
    """The process, and the address that it prints."""
    program = "from ipnet_ros.cli.main import main; main()"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = stack.enter_context(
        subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)], **pipes)
    )
    stack.callback(process.kill)
    said = ""
    while not (found := re.search(r"http://\S+", said)):
        line = process.stderr.readline()
        assert line, said
        said += line
    return process, found[0]


def listening_addresses(port):
    """From the kernel's tables, in which state 0A is listening."""
    tables = [table for name in ("tcp", "tcp6") if (table := Path("/proc/net", name)).exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    hosts = [row[1][:-5] for row in rows if row[3] == "0A" and row[1].endswith(f":{port:04X}")]
    return [
        socket.inet_ntoa(bytes.fromhex(host)[::-1]) if len(host) == 8 else host for host in hosts
    ]


def frame_at(seconds, *hands):
    return TrackedFrame(Frame(DepthFrame(WALL, SMALL), round(seconds * 1e9)), hands)


def test_a_recording_is_drawn_and_scrubbed_on_a_page_that_stays_local(browser, stack, tmp_path):
    with_hand = [frame.depth for frame in scene(count=12)]
    take = write_folder(tmp_path / "take", [*with_hand, *[WALL] * 12], SMALL)
    box = "--workspace=-0.3,-0.3,0.3,0.3,0.3,0.85"
    process, url = start_command(stack, "track", take, "--view", box, "--json")
    assert "Ctrl-C" in process.stderr.readline()
    page, addresses = open_page(browser, url)
    page.get_by_text("Frame 3,").or_(page.get_by_text("No hand")).first.wait_for()

    def scrub_to(number):
        page.get_by_role("textbox").fill(str(number))
        page.get_by_text(f"Frame {number},").wait_for()

    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Play").wait_for()
    scrub_to(len(with_hand) - 1)
    page.get_by_text(re.compile(r"right #1: confidence .*, grip \d+ mm")).wait_for()
    until(lambda: share_in_hue(page, *ORANGE) > 0.004)
    assert share_in_hue(page, *YELLOW) > 0.0005  # the workspace
    scrub_to(len(with_hand) + 10)
    page.get_by_text("No hand").wait_for()
    until(lambda: share_in_hue(page, *ORANGE) < 0.0005)
    assert share_in_hue(page, *BLUE) > 0.15  # the wall
    page.get_by_role("button", name="Play").click()
    page.get_by_text(f"Frame {len(with_hand) + 10},").wait_for(state="detached")

    assert not page.locator(".tabler-icon-share").count()
    hosts = {urlsplit(address.removeprefix("blob:")).netloc for address in addresses}
    assert hosts - {""} == {urlsplit(url).netloc}
    assert listening_addresses(urlsplit(url).port) == ["127.0.0.1"]
    page.close()
    process.send_signal(signal.SIGINT)
    printed, _ = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == 0
    assert json.loads(printed)["frames"] == len(with_hand) + 12


def test_the_robot_moves_only_while_a_live_page_holds_the_button(browser, stack):
    pytest.importorskip("mujoco")
    from ipnet_ros.teleop.robot import ControlLoop, SimulatedRobot

    robot = SimulatedRobot("panda")
    loop = ControlLoop(robot, robot.description.teleop_options(base_from_camera=(0, 0, 0, 1)))
    viewer = stack.enter_context(Viewer(robot=robot, drive_button=True, port=0))
    frames = iter(range(10**6))

    def travel(seconds):
        """How far the tool moves, while the hand circles for so long."""
        start = robot.tool_pose[:3, 3]
        for _ in range(round(30 * seconds)):
            now = next(frames) / 30
            hand = make_hand(position=(0.05 * np.cos(2 * now), 0.05 * np.sin(2 * now), 0.5))
            loop.step(now, [hand], viewer.button_held)
        return np.linalg.norm(robot.tool_pose[:3, 3] - start)

    def assert_stopped():
        travel(1)
        assert loop.status.state == "stopped" and travel(1) < 0.001

    def press():
        """A busy computer can stall the page at any time, so it may take several presses."""
        page.mouse.up()
        until(lambda: not viewer.button_held)
        travel(0.5)
        page.mouse.down()
        deadline = time.monotonic() + 2
        while not viewer.button_held and time.monotonic() < deadline:
            time.sleep(0.01)
        return travel(1) > 0.03 and viewer.button_held

    page, _ = open_page(browser, viewer.url, scale=0.25)
    viewer.show(frame_at(0, make_hand()), status="<b>as typed</b>")
    page.get_by_text("<b>as typed</b>").wait_for()
    page.get_by_role("button", name="Hold to drive").hover()
    assert_stopped()

    until(press)
    page.mouse.up()
    until(lambda: not viewer.button_held)
    assert_stopped()

    until(press)
    page.evaluate(f"for (const end = Date.now() + {2000 * TIMEOUT_S}; Date.now() < end; );")
    page.get_by_text("Release the button, and press it again.").wait_for()
    time.sleep(TIMEOUT_S)  # The page is awake, and says again that the button is held.
    assert not viewer.button_held
    assert_stopped()

    until(press)
    page.close()
    until(lambda: not viewer.button_held)
    assert_stopped()


def test_the_teleop_command_is_engaged_only_while_the_button_is_held(stack):
    pytest.importorskip("mujoco")
    process, url = start_command(stack, "teleop", "sim", "--true-joints", "--view")
    page = PageClient(stack.enter_context(open_socket(url)))
    until(lambda: "Frame" in page.panel())
    assert all("stopped:" in page.panel() for _ in range(20))

    def is_engaged_by_holding():
        if "Release the button" in page.panel():  # A busy computer has stalled this test.
            page.release()
        page.hold()
        return "engaged:" in page.panel()

    until(is_engaged_by_holding)
    page.release()
    until(lambda: "stopped: the button was released" in page.panel())
    process.send_signal(signal.SIGINT)
    assert process.wait(PATIENCE_S) == 130


@pytest.mark.parametrize(
    ("origin", "is_served"), [("http://localhost:9000", True), ("https://site.invalid", False)]
)
def test_only_this_computers_pages_are_sent_the_scene(origin, is_served, stack):
    viewer = stack.enter_context(Viewer(port=0))
    received = b""
    with open_socket(viewer.url, origin) as page, suppress(ConnectionClosed):
        received = page.recv(timeout=PATIENCE_S)
    assert bool(received) == is_served


def test_no_tunnel_opens_on_request(stack, monkeypatch):
    monkeypatch.setattr("viser._viser.ViserTunnel", lambda *_: pytest.fail("it opened a tunnel"))
    assert stack.enter_context(Viewer(port=0))._server.request_share_url() is None


def test_showing_does_not_wait_for_drawing(stack, monkeypatch):
    is_drawing, may_finish = threading.Event(), threading.Event()
    viewer = stack.enter_context(Viewer(port=0))
    stack.callback(may_finish.set)
    monkeypatch.setattr(viewer._server, "get_clients", lambda: {0: None})
    monkeypatch.setattr(viewer._scene, "draw", lambda _: (is_drawing.set(), may_finish.wait()))
    viewer.show(frame_at(0, make_hand()))
    assert is_drawing.wait(PATIENCE_S)
    for number in range(1, 100):
        viewer.show(frame_at(number / 30, make_hand()))
    assert viewer._newest.number == 99


def test_a_long_recording_is_thinned_evenly_whatever_its_stamps(stack, monkeypatch):
    monkeypatch.setattr(playback, "_MOST_IMAGES", 20)
    viewer = stack.enter_context(Viewer(recording=True, port=0))
    for number in range(100):
        viewer.show(frame_at(number % 30 / 30))
    kept = viewer._playback._snapshots
    assert [snapshot.number for snapshot in kept] == list(range(0, 100, 8))
    assert [snapshot.seconds for snapshot in kept] == pytest.approx(np.arange(0, 100, 8) / 30)


def test_a_second_viewer_takes_another_port(stack):
    first = stack.enter_context(Viewer(port=0))
    assert stack.enter_context(Viewer(port=urlsplit(first.url).port)).url != first.url


def test_each_camera_keeps_its_own_cloud_in_its_own_place(stack):
    viewer = stack.enter_context(Viewer(port=0))
    places = {"a": (0.0, 0.0, 0.0), "b": (0.3, 0.0, 0.0)}
    for number, (camera, place) in enumerate(places.items()):
        placement = Placement("base_link", rigid_transform(np.eye(3), np.array(place)))
        frame = Frame(DepthFrame(WALL, SMALL), number, camera=camera, placement=placement)
        viewer.show(TrackedFrame(frame, [make_hand()] * number))
    viewer._draw(None)
    nodes = viewer._scene._nodes
    assert [tuple(nodes[f"/world/depth_{n}"].position) for n in (0, 1)] == list(places.values())
    np.testing.assert_allclose(
        nodes["/world/hand_0_mesh"].vertices, make_hand().mesh.vertices, atol=1e-6
    )


def test_without_the_extra_the_command_says_how_to_get_it(monkeypatch, capsys):
    for name in [name for name in sys.modules if name.startswith("ipnet_ros.outputs.viewer")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "viser", None)
    assert run("track", "sim", "--view") == 1
    assert "the viewer needs the extra 'view'" in capsys.readouterr().err


def test_the_button_goes_when_there_is_nothing_left_to_drive(stack):
    viewer = stack.enter_context(Viewer(drive_button=True, port=0))
    button = viewer._button._button
    viewer.wait(lambda: True)
    assert button._impl.removed and not viewer.button_held
