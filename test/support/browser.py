"""Headless Chromium, for the viewer's tests."""

import shutil
import time
from contextlib import contextmanager

import cv2
import numpy as np
import pytest

_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
]
PATIENCE_S = 90


@contextmanager
def chromium():
    """Skips the test if there is no Chromium."""
    playwright = pytest.importorskip("playwright.sync_api")
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("there is no chromium on PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program, args=_FLAGS)
        yield browser
        browser.close()


def open_page(browser, url, scale=0.5):
    """The page, and a list that gathers every address that it or its workers ask for."""
    # Few pixels, because the CPU renders them; wide enough for viser's desktop layout.
    context = browser.new_context(viewport={"width": 800, "height": 450}, device_scale_factor=scale)
    context.set_default_timeout(1000 * PATIENCE_S)
    addresses = []
    context.on("request", lambda request: addresses.append(request.url))
    page = context.new_page()
    page.on("websocket", lambda socket: addresses.append(socket.url))
    page.goto(url)
    # viser's notice that the CPU renders has an orange stripe, which would pass for a hand.
    page.add_style_tag(content=".mantine-Notifications-root { display: none }")
    return page, addresses


def share_in_hue(page, low, high):
    """The share of the page whose colour is strong, and between these hues in degrees."""
    picture = cv2.imdecode(np.frombuffer(page.screenshot(), np.uint8), cv2.IMREAD_COLOR)
    hsv = cv2.cvtColor(picture, cv2.COLOR_BGR2HSV)
    return (cv2.inRange(hsv, (low // 2, 70, 90), (high // 2, 255, 255)) > 0).mean()


def until(condition):
    """Waits for `condition()` to be true."""
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
