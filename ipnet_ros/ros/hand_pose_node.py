"""The lifecycle node that tracks hands in one depth topic or several."""

import time
import traceback
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rosbags.serde import SerdeError
from sensor_msgs.msg import CameraInfo

from ipnet_ros.camera.camera_info import decode_intrinsics
from ipnet_ros.camera.depth import DepthFrame, range_warning, unit_warning
from ipnet_ros.camera.image_message import decode_depth, header_stamp_ns, stamp_seconds
from ipnet_ros.cdr import typestore
from ipnet_ros.errors import Error, InputError
from ipnet_ros.outputs.camera_view import CameraView
from ipnet_ros.outputs.messages.geometry import make_header
from ipnet_ros.outputs.several_cameras import Timeline, Turn, disagreement_warning
from ipnet_ros.ros.depth_input import Arrival, DepthInput
from ipnet_ros.ros.health import CameraHealth, Health, Tracked
from ipnet_ros.ros.newest_frame import NewestFrameWorker
from ipnet_ros.ros.outputs import Outputs
from ipnet_ros.ros.parameters import declare_options, warn_of_unknown_parameters, with_changes
from ipnet_ros.ros.reception import ready_for_large_images
from ipnet_ros.ros.running import run
from ipnet_ros.ros.settings import NodeSettings
from ipnet_ros.ros.transform_wait import TransformWait
from ipnet_ros.sources.correction import corrected
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.placement import Placer
from ipnet_ros.tracking.options import TrackerOptions
from ipnet_ros.tracking.tracker import HandTracker

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class HandPoseNode(LifecycleNode):
    """Configuring loads the tracker and makes the publishers. Activating starts the input."""

    def __init__(self) -> None:
        with ready_for_large_images():
            super().__init__("hand_pose")
        self._settings = declare_options(self, NodeSettings)
        self._options = declare_options(self, TrackerOptions)
        warn_of_unknown_parameters(self)
        self.add_on_set_parameters_callback(self._on_parameters)
        self._is_configured = self._is_active = False
        if self._settings.autostart and (
            self.trigger_configure() != SUCCESS or self.trigger_activate() != SUCCESS
        ):
            raise Error("hand_pose could not start; the reason is logged above")

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.get_logger().info("Loading the tracker; its first start compiles for a while")
        try:
            self._pinned = self._settings.read_transforms()
            self._tracker = HandTracker(**asdict(self._options))
            self._outputs = Outputs(self, self._settings.cameras)
        except Exception as error:  # rclpy would swallow it without a word.
            self.get_logger().error(_describe(error))
            return FAILURE
        self._is_configured = True
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._tracker.reset()
        self._has_seen_a_hand = False
        self._timeline = Timeline()
        self._worker = NewestFrameWorker(self._process, lambda: self._outputs.clear(self._settings))
        try:
            self._inputs = self._open_inputs()
        except Exception as error:
            self._worker.stop()
            self.get_logger().error(_describe(error))
            return FAILURE
        self._health = Health(self, list(self._cameras.values()))
        self._is_active = True
        return SUCCESS

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        if self._is_active:
            self._is_active = False
            self._inputs.close()
            self._worker.stop()
            self._health.close()
        return SUCCESS

    def on_cleanup(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        if self._is_configured:
            self._is_configured = False
            self._outputs.close()
            del self._tracker
        return SUCCESS

    def on_shutdown(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def destroy_node(self) -> None:
        self.on_shutdown(None)
        super().destroy_node()

    def _on_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {parameter.name: parameter.value for parameter in parameters}
        try:
            settings = with_changes(self._settings, changes)
            options = with_changes(self._options, changes)
            if self._is_configured and options != self._options:
                self._tracker = HandTracker(**asdict(options))
        except Exception as error:  # A bad request must not stop the tracker that is running.
            return SetParametersResult(successful=False, reason=_describe(error))
        self._settings, self._options = settings, options
        return SetParametersResult(successful=True)

    def _open_inputs(self) -> ExitStack:
        """Subscribes to the cameras, and to TF if it is needed, until the stack is closed."""
        settings = self._settings
        placer = Placer(settings, self._pinned, len(settings.cameras))
        with ExitStack() as stack:
            deliver = self._worker.offer
            if placer.needs_transforms:
                wait = TransformWait(self, placer, self._worker.offer, self._refuse)
                stack.callback(wait.close)
                deliver = partial(self._await_transforms, wait)
            self._cameras: dict[str, CameraHealth] = {}
            for name in settings.cameras:
                camera = DepthInput(self, settings, name, deliver)
                stack.callback(camera.close)
                dropped = partial(self._worker.dropped_frames, name)
                self._cameras[name] = CameraHealth(camera, dropped)
            return stack.pop_all()

    def _await_transforms(self, wait: TransformWait, arrival: Arrival) -> None:
        settings = self._settings.of_camera(arrival.camera)
        try:
            header = _header_of(_deserialise(arrival.image, arrival.image_type), settings)
        except Exception as error:  # One frame must never end the node.
            self._refuse(arrival, _describe(error))
            return
        stamp = stamp_seconds(header.stamp)
        wait.offer(arrival, header.frame_id, stamp, settings.transform_timeout)

    def _refuse(self, arrival: Arrival, reason: str) -> None:
        self._cameras[arrival.camera].refusals.append(f"Refused a frame: {reason}")

    def _process(self, arrival: Arrival) -> bool:
        """Tracks one frame and publishes the results. Returns whether hands may have gone out."""
        started = time.monotonic()
        camera, placement = arrival.camera, arrival.placement
        # A change of parameters replaces these from another thread.
        settings, tracker = self._settings.of_camera(camera), self._tracker
        is_published = False
        try:
            image_header, frame = _decode(arrival, settings)
            header = replace(image_header, frame_id=placement.target_frame or image_header.frame_id)
            stamp = stamp_seconds(header.stamp)
            turn = self._timeline.admit(camera, stamp, arrival.time) if camera else Turn.NEWEST
            if turn is Turn.RESTART:
                tracker.reset()
            hands = tracker.track(
                frame.depth, frame.intrinsics, stamp, **placement.keywords(camera)
            )
            if turn is not Turn.EARLIER:
                is_published = True
                self._outputs.publish(settings, header, hands, tracker.objects)
            view = CameraView(frame, hands, tracker.crops, tracker.objects, placement)
            self._outputs.publish_view(settings, header, image_header, camera, view)
        except Exception as error:  # One frame must never end the node.
            if not isinstance(error, Error):
                tracker.reset()
            self._refuse(arrival, _describe(error))
            return is_published
        self._has_seen_a_hand |= bool(hands)
        disagreement = tracker.disagreement.get(camera) if camera else None
        warning = disagreement_warning(disagreement or 0) or self._warning(
            header, frame, bool(hands)
        )
        finished = time.monotonic()
        tracked = Tracked(
            processing_s=finished - started,
            latency_s=finished - arrival.time,
            age_s=self.get_clock().now().nanoseconds * 1e-9 - stamp,
            hands=len(hands),
            warning=warning,
            disagreement=disagreement,
        )
        self._cameras[camera].tracked.append(tracked)
        return is_published

    def _warning(self, header: Any, frame: DepthFrame, has_hands: bool) -> str | None:
        """What is amiss with a frame that could still be tracked."""
        if not header.frame_id:
            return "The images name no frame, so there is no TF; set the parameter frame_id."
        if has_hands:
            return None
        warning = range_warning(frame.depth, "depth_scale")
        if warning or self._has_seen_a_hand:
            return warning
        return unit_warning(frame.depth, "depth_scale")


def _decode(arrival: Arrival, settings: NodeSettings) -> tuple[Any, DepthFrame]:
    """The image's header, and the frame."""
    image = _deserialise(arrival.image, arrival.image_type)
    camera_info = _deserialise(arrival.camera_info, CameraInfo)
    intrinsics = decode_intrinsics(camera_info, settings.rectified)
    options = ReadOptions(mirrored=settings.mirrored, radial=settings.radial)
    frame = corrected(decode_depth(image), intrinsics, options, unit=settings.depth_scale or None)
    return _header_of(image, settings), frame


def _header_of(image: Any, settings: NodeSettings) -> Any:
    return make_header(header_stamp_ns(image), settings.frame_id or image.header.frame_id)


def _deserialise(serialised: bytes, message_type: type) -> Any:
    try:
        # rclpy copies an image byte by byte, which takes half as long as tracking it.
        return typestore().deserialize_cdr(
            memoryview(serialised), f"sensor_msgs/msg/{message_type.__name__}"
        )
    except SerdeError as error:
        raise InputError(f"the {message_type.__name__} message cannot be read: {error}") from error


def _describe(error: Exception) -> str:
    if isinstance(error, Error):
        return str(error)
    return "an unexpected error\n" + traceback.format_exc()


def main() -> None:
    run(HandPoseNode)
