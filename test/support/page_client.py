"""A client that speaks to the viewer as its page does, and draws nothing.

A browser that renders a moving robot on a busy CPU falls many seconds behind, and this does not.
"""

import struct
import time
from contextlib import suppress

import msgspec
import viser
import zstandard
from websockets.sync.client import connect

_CAMERA = {
    **{"wxyz": (1, 0, 0, 0), "position": (0, 0, 0), "look_at": (0, 0, 1)},
    **{"up_direction": (0, -1, 0), "fov": 1, "near": 0.01, "far": 9},
    **{"image_height": 480, "image_width": 640},
}


def open_socket(url, origin=None):
    protocols = [f"viser-v{viser.__version__}"]
    address = url.replace("http", "ws")
    return connect(address, origin=origin, subprotocols=protocols, max_size=None, proxy=None)


class PageClient:
    def __init__(self, socket):
        self._socket = socket
        self._button = self._rates = None
        self._panel = ""
        self._send("ViewerCameraMessage", **_CAMERA)  # A page joins by saying where its camera is.

    def panel(self):
        """The panel's HTML, after reading for 50 ms."""
        deadline = time.monotonic() + 0.05
        with suppress(TimeoutError):
            while (left := deadline - time.monotonic()) > 0:
                for message in _unpacked(self._socket.recv(timeout=left)):
                    if message["type"] == "GuiButtonMessage":
                        self._button = message["uuid"]
                    fields = message.get("props") or message.get("updates") or {}
                    self._panel = fields.get("content", self._panel)
                    self._rates = fields.get("_hold_callback_freqs", self._rates)
        return self._panel

    def hold(self):
        """The page repeats this for as long as the button is down."""
        (rate,) = self._rates
        self._send("GuiButtonHoldMessage", uuid=self._button, frequency=rate)

    def release(self):
        self._send("GuiUpdateMessage", uuid=self._button, updates={"value": True})

    def _send(self, kind, **fields):
        self._socket.send(msgspec.msgpack.encode({"type": kind, **fields}))


def _unpacked(data):
    size, packed_size = struct.unpack_from("<QQ", data)
    packed = data[16 : 16 + packed_size]
    return msgspec.msgpack.decode(zstandard.decompress(packed, max_output_size=size))["messages"]
