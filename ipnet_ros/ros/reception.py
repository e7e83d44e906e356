"""Makes Fast DDS hand over a camera's images whole, and at once.

A publisher's default shared-memory segment is smaller than a VGA depth image. What overflows it is
lost, or is sent again 10 ms later. A subscriber cannot enlarge that segment, but it can ask for
UDP, where the buffer is its own.
"""

import os
import socket
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# Linux grants twice what is asked for, up to twice net.core.rmem_max.
_ASKED_BYTES, _ENOUGH_BYTES = 16 << 20, 8 << 20
# By library: the variable that names a profile file, and the XML tag for how long a reader waits
# before it asks for what it missed.
_SPELLINGS = {
    "libfastrtps": ("FASTRTPS_DEFAULT_PROFILES_FILE", "heartbeatResponseDelay"),
    "libfastdds": ("FASTDDS_DEFAULT_PROFILES_FILE", "heartbeat_response_delay"),
}
_PROFILES = """<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <data_reader profile_name="ask_again_at_once" is_default_profile="true">
    <times><{delay}><sec>0</sec><nanosec>0</nanosec></{delay}></times>
  </data_reader>
  {participant}
</profiles>"""
# This adds no transport, so a confinement to localhost stays in force.
_OVER_UDP = """<participant profile_name="receive_over_udp" is_default_profile="true">
    <rtps><defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList></rtps>
  </participant>"""


@contextmanager
def ready_for_large_images() -> Iterator[None]:
    """Configures Fast DDS for the node that is made inside; it must be the process's first.

    It changes nothing under another middleware, or if the user has configured Fast DDS.
    """
    is_set_by_user = any(
        value and name.startswith(("FASTRTPS_", "FASTDDS_")) for name, value in os.environ.items()
    )
    may_configure = sys.platform == "linux" and not is_set_by_user
    loaded = Path("/proc/self/maps").read_bytes() if may_configure else b""
    library = next((name for name in _SPELLINGS if name.encode() in loaded), None)
    if library is None:
        yield
        return
    variable, delay = _SPELLINGS[library]
    with tempfile.NamedTemporaryFile("w", suffix=".xml") as file:
        participant = _OVER_UDP if has_room_for_an_image() and not _is_network_tcp() else ""
        file.write(_PROFILES.format(delay=delay, participant=participant))
        file.flush()
        os.environ[variable] = file.name
        try:
            yield
        finally:
            del os.environ[variable]
    _enlarge_udp_buffers()


def has_room_for_an_image() -> bool:
    """Whether the system allows a socket a buffer that holds a 1920 x 1080 image."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _ASKED_BYTES)
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) >= _ENOUGH_BYTES


def _is_network_tcp() -> bool:
    """Whether nodes find each other over TCP, so that a camera may have no way to send UDP."""
    return "tcp" in os.environ.get("ROS_DISCOVERY_SERVER", "").lower()


def _enlarge_udp_buffers() -> None:
    """Enlarges the receive buffer of each of this process's UDP sockets.

    A profile cannot do this for the transport that ROS makes itself when confined to localhost.
    """
    for descriptor in os.listdir("/proc/self/fd"):
        # Most descriptors are no sockets.
        with (
            suppress(OSError),
            socket.fromfd(int(descriptor), socket.AF_INET, socket.SOCK_DGRAM) as own,
        ):
            if own.getsockopt(socket.SOL_SOCKET, socket.SO_TYPE) == socket.SOCK_DGRAM:
                own.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _ASKED_BYTES)
