"""Nodes as child processes, on a DDS domain that no robot on the network can hear."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from ipnet_ros.errors import Error

# These domains' ports lie below the range that Linux hands out at random.
_DOMAINS = range(60, 101)
_claims: list[socket.socket] = []


def isolate() -> None:
    """Confines this process and its children to this machine and to an unused domain.

    Call it before `rclpy.init`.
    """
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        os.environ.pop(name, None)
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(_claim_domain()))
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def start_node(
    executable: str, ros_arguments: Sequence[str] = (), **popen_options: Any
) -> subprocess.Popen:
    program = f"from ipnet_ros.ros import entry; entry.{executable}()"
    return subprocess.Popen(
        [sys.executable, "-c", program, "--ros-args", *ros_arguments], **popen_options
    )


def stop_node(process: subprocess.Popen) -> int:
    """Presses Ctrl-C, and returns the exit status."""
    process.send_signal(signal.SIGINT)
    try:
        return process.wait(30)
    finally:
        process.kill()


def _claim_domain() -> int:
    """Finds a DDS domain that is not in use, and keeps other callers from choosing it.

    A domain in use has a participant on its port 10. The claim is on port 9, which DDS never uses.
    """
    for domain in _DOMAINS:
        first_port = 7400 + 250 * domain
        claim = socket.socket(type=socket.SOCK_DGRAM)
        try:
            claim.bind(("127.0.0.1", first_port + 9))
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                probe.bind(("127.0.0.1", first_port + 10))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return domain
    raise Error(f"every ROS domain from {_DOMAINS[0]} to {_DOMAINS[-1]} is in use on this machine")
