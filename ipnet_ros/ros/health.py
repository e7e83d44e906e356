"""Tells the log and /diagnostics how tracking goes, and why it does not."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ipnet_ros.ros.running import steady_timer

_PERIOD_S = 1.0
_REPEAT_S = 10.0
_DISCOVERY_S = 1.5  # A camera that is running takes about this long to be found.


class Tracked(NamedTuple):
    processing_s: float
    latency_s: float  # From the image's arrival to its hands' publication.
    age_s: float  # From the image's stamp to the same, on the node's clock.
    hands: int


class Health:
    """The tracking thread only appends to the queues. Reports go out once a second, which throttles the log too."""

    def __init__(
        self,
        node: Node,
        why_nothing_arrives: Callable[[], str],
        facts: Callable[[], dict[str, object]],
    ) -> None:
        self.tracked: deque[Tracked] = deque()
        self.refusals: deque[str] = deque()
        self.warnings: deque[str] = deque()
        self._node, self._why_nothing_arrives, self._facts = node, why_nothing_arrives, facts
        self._tracked_count = self._refused_count = 0
        self._started = self._reported_at = self._logged_at = time.monotonic()
        self._logged = ""
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._timer = steady_timer(node, _PERIOD_S, self._report)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_publisher(self._publisher)

    def _report(self) -> None:
        now = time.monotonic()
        tracked, refusals, warnings = (
            _drain(self.tracked),
            _drain(self.refusals),
            _drain(self.warnings),
        )
        self._tracked_count += len(tracked)
        self._refused_count += len(refusals)
        if refusals:
            level, message = (
                DiagnosticStatus.WARN if tracked else DiagnosticStatus.ERROR,
                refusals[-1],
            )
        elif not tracked and now - self._started < _DISCOVERY_S:
            return
        elif not tracked:
            level, message = DiagnosticStatus.ERROR, self._why_nothing_arrives()
        elif warnings:
            level, message = DiagnosticStatus.WARN, warnings[-1]
        else:
            level, message = DiagnosticStatus.OK, "Tracking"
        self._log(message, level == DiagnosticStatus.OK, now)

        values = {
            **self._facts(),
            "rate_hz": f"{len(tracked) / (now - self._reported_at):.1f}",
            "tracked_frames": self._tracked_count,
            "refused_frames": self._refused_count,
            "hands": tracked[-1].hands if tracked else 0,
        }
        for name, seconds in zip(
            ("processing_ms", "latency_ms", "age_ms"), zip(*tracked, strict=True), strict=False
        ):
            values[name] = f"{1000 * statistics.median(seconds):.1f}"
        self._reported_at = now
        status = DiagnosticStatus(
            level=level,
            name=self._node.get_fully_qualified_name().lstrip("/") + ": tracking",
            message=message,
            hardware_id=str(values["depth_topic"]),
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _log(self, message: str, is_well: bool, now: float) -> None:
        if message == self._logged and (is_well or now - self._logged_at < _REPEAT_S):
            return
        self._logged, self._logged_at = message, now
        if is_well:
            self._node.get_logger().info(message)
        else:
            self._node.get_logger().warning(message)


def _drain(queue: deque) -> list:
    return [queue.popleft() for _ in range(len(queue))]
