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
from ipnet_ros.stopping import hang_up_signals

_UNCATCHABLE = {signal.SIGKILL, signal.SIGSTOP}
# After a Python handler, the processor would only run into the same fault again.
_FAULTS = {signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}
# These neither end nor suspend a Python program.
_HARMLESS = {
    signal.SIGCHLD,
    signal.SIGCONT,
    signal.SIGURG,
    signal.SIGWINCH,
    signal.SIGPIPE,
    signal.SIGXFSZ,
}


def steady_timer(node: Node, period_s: float, callback: Callable[[], None]) -> Timer:
    """A timer that goes on when simulated time stands still."""
    return node.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def run(make_node: Callable[[], Node]) -> None:
    """Spins a node until a signal comes, and then lets its `destroy_node` publish a last word.

    Every signal that would end or suspend the process does this, with exit status 0. A suspended
    node would leave its last command standing. An `Error` ends the process with status 1.
    """
    stop_signals: list[int] = []
    others = signal.valid_signals() - _UNCATCHABLE - _FAULTS - _HARMLESS - {signal.SIGHUP}
    for number in others | hang_up_signals():
        signal.signal(number, lambda number, _: stop_signals.append(number))
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except (
        RuntimeError,
        rclpy_implementation.RCLInvalidROSArgsError,
        rclpy_implementation.UnknownROSArgsError,
    ) as error:
        sys.exit(f"error: the ROS arguments or a parameter file cannot be read: {error}")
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
                # rclpy lets a request for an impossible lifecycle transition end the process.
                if "transition" not in str(error).lower():
                    raise
                node.get_logger().error(f"Refused a lifecycle request: {error}")
    finally:
        node.destroy_node()
