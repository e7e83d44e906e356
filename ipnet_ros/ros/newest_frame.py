"""A thread that works on each camera's newest frame and never queues."""

import threading
import time
from collections import Counter
from collections.abc import Callable

from ipnet_ros.ros.depth_input import Arrival

QUIET_S = 0.25  # After this long without a usable frame, the hands are cleared.


class NewestFrameWorker:
    """Calls `process` with the newest frame, and `clear` once when frames stop or the worker does.

    `process` returns whether the frame was usable; an unusable one counts as none. Both run on
    one thread, so an older frame's hands can never be published after the clearing.
    """

    def __init__(self, process: Callable[[Arrival], bool], clear: Callable[[], None]) -> None:
        self._dropped: Counter[str] = Counter()  # by camera
        self._process = process
        self._clear = clear
        self._changed = threading.Condition()
        self._waiting: dict[str, Arrival] = {}  # by camera, in the order of their turns
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="tracking", daemon=True)
        self._thread.start()

    def offer(self, arrival: Arrival) -> None:
        """Replaces its camera's waiting frame, if there is one, and takes that frame's turn."""
        with self._changed:
            self._dropped[arrival.camera] += arrival.camera in self._waiting
            self._waiting[arrival.camera] = arrival
            self._changed.notify()

    def dropped_frames(self, camera: str) -> int:
        return self._dropped[camera]

    def stop(self) -> None:
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join()

    def _work(self) -> None:
        clear_at: float | None = None
        while not self._stopping:
            with self._changed:
                timeout = None if clear_at is None else clear_at - time.monotonic()
                self._changed.wait_for(lambda: self._waiting or self._stopping, timeout)
                arrival = self._waiting.pop(next(iter(self._waiting))) if self._waiting else None
            if arrival and self._process(arrival):
                clear_at = time.monotonic() + QUIET_S
            elif clear_at is not None and time.monotonic() >= clear_at:
                self._clear()
                clear_at = None
        if clear_at is not None:
            self._clear()
