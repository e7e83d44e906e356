"""Reports to the log and to /diagnostics how tracking goes, and what is wrong if it does not."""

import re
import statistics
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from ipnet_ros.ros.depth_input import DepthInput
from ipnet_ros.ros.running import steady_timer

_NO_FAULT = "Tracking"
_PERIOD_S = 1.0
_REPEAT_S = 10.0  # How often the log repeats a fault that lasts.
_DISCOVERY_S = 1.5  # A camera that is running takes about this long to be found.
_MOST_LOST_SHARE = 0.2  # Of a period's images; losing more is a warning.


class Tracked(NamedTuple):
    """The record of one tracked frame."""

    processing_s: float
    latency_s: float  # From the image's arrival to its hands' publication.
    age_s: float  # From the image's stamp to the same, on the node's clock.
    hands: int
    warning: str | None
    disagreement: float | None  # Metres from the other cameras, if there are any.


class CameraHealth:
    """How one camera is doing. The other threads only append to `tracked` and `refusals`."""

    def __init__(self, camera: DepthInput, dropped_frames: Callable[[], int]) -> None:
        self.tracked: deque[Tracked] = deque()
        self.refusals: deque[str] = deque()
        self._camera = camera
        self._dropped_frames = dropped_frames
        self._counts = dict.fromkeys(("tracked", "refused", "dropped", "lost"), 0)

    def status(self, period_s: float) -> DiagnosticStatus:
        """The status since the last call, which was `period_s` ago. It has no name yet."""
        tracked = _drain(self.tracked)
        refusals = _drain(self.refusals)
        dropped = self._dropped_frames() - self._counts["dropped"]
        lost = self._camera.lost_images.count - self._counts["lost"]
        self._counts["tracked"] += len(tracked)
        self._counts["refused"] += len(refusals)
        self._counts["dropped"] += dropped
        self._counts["lost"] += lost

        fault = self._fault(tracked, refusals, dropped, lost)
        level = DiagnosticStatus.OK
        if fault:
            level = DiagnosticStatus.WARN if tracked else DiagnosticStatus.ERROR
        figures = self._figures(tracked, period_s)
        return DiagnosticStatus(
            level=level,
            message=fault or _NO_FAULT,
            hardware_id=self._camera.topic,
            values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
        )

    def _fault(
        self, tracked: list[Tracked], refusals: list[str], dropped: int, lost: int
    ) -> str | None:
        """The gravest thing that went wrong in the last period, if any."""
        if refusals:
            return refusals[-1]
        if not tracked:
            return self._camera.why_nothing_arrives()
        sent = len(tracked) + dropped + lost
        if lost > _MOST_LOST_SHARE * sent:
            return (
                f"{lost} of the camera's last {sent} images were lost on the way. "
                "DDS may be dropping large images: see docs/cameras.md."
            )
        if all(frame.warning for frame in tracked):
            return tracked[-1].warning
        return None

    def _figures(self, tracked: list[Tracked], period_s: float) -> dict[str, object]:
        figures: dict[str, object] = {
            "depth_topic": self._camera.topic,
            "rate_hz": f"{len(tracked) / period_s:.1f}",
            "hands": tracked[-1].hands if tracked else 0,
            **{f"{kind}_frames": count for kind, count in self._counts.items()},
        }
        if tracked:
            figures["processing_ms"] = _median_ms([frame.processing_s for frame in tracked])
            figures["latency_ms"] = _median_ms([frame.latency_s for frame in tracked])
            figures["age_ms"] = _median_ms([frame.age_s for frame in tracked])
            if (disagreement := tracked[-1].disagreement) is not None:
                figures["disagreement_mm"] = f"{1000 * disagreement:.1f}"
        return figures


class Health:
    """Reports once a second: the node's status and, with several cameras, each one's."""

    def __init__(self, node: Node, cameras: Sequence[CameraHealth]) -> None:
        self._node = node
        self._cameras = cameras
        self._started = self._reported_at = self._logged_at = time.monotonic()
        self._logged_wording = ""
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._timer = steady_timer(node, _PERIOD_S, self._report)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_publisher(self._publisher)

    def _report(self) -> None:
        now = time.monotonic()
        have_all_spoken = all(camera.tracked or camera.refusals for camera in self._cameras)
        if not have_all_spoken and now - self._started < _DISCOVERY_S:
            return
        statuses = [camera.status(now - self._reported_at) for camera in self._cameras]
        self._reported_at = now
        node_name = self._node.get_fully_qualified_name().lstrip("/")
        if len(statuses) > 1:
            for status in statuses:
                status.name = f"{node_name}: camera {status.hardware_id}"
            statuses.insert(0, _summary(statuses))
        statuses[0].name = f"{node_name}: tracking"
        self._log(statuses[0].message, now)

        report = DiagnosticArray(status=statuses)
        report.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(report)

    def _log(self, message: str, now: float) -> None:
        """Logs a change of state at once, and a lasting fault now and then."""
        # A fault whose figures change from second to second is still the same fault.
        wording = re.sub(r"[\d.]+", "", message)
        is_fault = message != _NO_FAULT
        is_due_again = is_fault and now - self._logged_at >= _REPEAT_S
        if wording == self._logged_wording and not is_due_again:
            return
        self._logged_wording = wording
        self._logged_at = now
        if is_fault:
            self._node.get_logger().warning(message)
        else:
            self._node.get_logger().info(message)


def _summary(cameras: Sequence[DiagnosticStatus]) -> DiagnosticStatus:
    """The node's status, which is an error only if no camera tracks."""
    faults = [f"{each.hardware_id}: {each.message}" for each in cameras if each.level != each.OK]
    tracking = sum(each.level != each.ERROR for each in cameras)
    level = DiagnosticStatus.OK
    if faults:
        level = DiagnosticStatus.WARN if tracking else DiagnosticStatus.ERROR
    return DiagnosticStatus(
        level=level,
        message=" ".join(faults) or _NO_FAULT,
        values=[KeyValue(key="cameras_tracking", value=str(tracking))],
    )


def _median_ms(seconds: list[float]) -> str:
    return f"{1000 * statistics.median(seconds):.1f}"


def _drain(queue: deque) -> list:
    return [queue.popleft() for _ in range(len(queue))]
