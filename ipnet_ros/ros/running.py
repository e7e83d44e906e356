"""Runs a node until it is told to stop."""

import signal
import sys
from collections.abc import Callable

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from ipnet_ros.errors import Error


def steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """A timer that goes on when simulated time stands still."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def run(make_node: Callable[[], Node]) -> None:
    """SIGINT and SIGTERM end it with status 0, and `destroy_node` can still publish. An `Error` ends it with 1."""
    stop_signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: stop_signals.append(number))
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except (
        RuntimeError,
        rclpy_implementation.RCLInvalidROSArgsError,
        rclpy_implementation.UnknownROSArgsError,
    ) as e:
        sys.exit(f"error: the ROS arguments or a parameter file cannot be read: {e}")
    try:
        _spin(make_node(), stop_signals)
    except Error as error:
        sys.exit(f"error: {error}")
    # Not after a failure: from Kilted on, this would call `destroy_node` on a half-built node.
    rclpy.shutdown()


def _spin(node: Node, stop_signals: list[int]) -> None:
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    try:
        while not stop_signals:
            try:
                executor.spin_once(timeout_sec=0.2)
            except rclpy_implementation.RCLError as error:
                # rclpy lets a client's request for an impossible lifecycle transition end the process.
                if "transition" not in str(error).lower():
                    raise
                node.get_logger().error(f"Refused a lifecycle request: {error}")
    finally:
        node.destroy_node()
