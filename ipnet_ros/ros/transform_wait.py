"""Holds each image back until TF has caught up with its stamp, for a moment at most."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from rclpy.node import Node

from ipnet_ros.ros.depth_input import Arrival
from ipnet_ros.ros.transform_listener import TransformListener
from ipnet_ros.sources.placement import Placer


class _Waiting(NamedTuple):
    arrival: Arrival
    frame_id: str
    stamp: float
    deadline: float  # on the steady clock
    fault: str = ""  # why it could not be placed at the last try


class TransformWait:
    """Gives each image to `deliver` with its placement, or to `refuse` with the reason.

    Several images of a camera may wait: if each new one replaced the last, TF that lags by more
    than a frame would let none through. All of this runs on the executor's thread.
    """

    def __init__(
        self,
        node: Node,
        placer: Placer,
        deliver: Callable[[Arrival], None],
        refuse: Callable[[Arrival, str], None],
    ) -> None:
        self._placer = placer
        self._deliver = deliver
        self._refuse = refuse
        self._waiting: dict[str, list[_Waiting]] = defaultdict(list)  # by camera, oldest first
        self._listener = TransformListener(node, placer.buffer, self._on_transforms)

    def close(self) -> None:
        self._listener.close()

    def offer(self, arrival: Arrival, frame_id: str, stamp: float, timeout_s: float) -> None:
        waiting = _Waiting(arrival, frame_id, stamp, arrival.time + timeout_s)
        self._waiting[arrival.camera].append(waiting)
        self._retry(arrival.camera)

    def _on_transforms(self) -> None:
        for camera in self._waiting:
            self._retry(camera)

    def _retry(self, camera: str) -> None:
        now = time.monotonic()
        unplaced: list[_Waiting] = []
        for each in self._waiting[camera]:
            if each.fault and now > each.deadline:
                self._refuse(each.arrival, each.fault)
                continue
            placement = self._placer.place(each.frame_id, each.stamp)
            if placement.fault:
                unplaced.append(each._replace(fault=placement.fault))
                continue
            for older in unplaced:  # They must not follow a newer image.
                self._refuse(older.arrival, older.fault)
            unplaced = []
            self._deliver(each.arrival._replace(placement=placement))
        self._waiting[camera] = unplaced
