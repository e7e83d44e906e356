"""A thread that works on the newest frame and never queues."""

import threading
import time
from collections.abc import Callable

from ipnet_ros.ros.depth_input import Arrival

QUIET_S = 0.25  # After this long without a usable frame, the hands are cleared.


class NewestFrameWorker:
    """Calls `process` with the newest frame, and `clear` once when frames stop or the worker does.

    `process` returns whether the frame was usable; an unusable one counts as none. Both run on
    one thread, so an older frame's hands can never be published after the clearing.
    """

    def __init__(self, process: Callable[[Arrival], bool], clear: Callable[[], None]) -> None:
        self.dropped = 0
        self._process = process
        self._clear = clear
        self._changed = threading.Condition()
        self._waiting: Arrival | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._work, name="tracking", daemon=True)
        self._thread.start()

    def offer(self, arrival: Arrival) -> None:
        """Replaces the frame that is waiting, if there is one."""
        with self._changed:
            self.dropped += self._waiting is not None
            self._waiting = arrival
            self._changed.notify()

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
                arrival, self._waiting = self._waiting, None
            if arrival and self._process(arrival):
                clear_at = time.monotonic() + QUIET_S
            elif clear_at is not None and time.monotonic() >= clear_at:
                self._clear()
                clear_at = None
        if clear_at is not None:
            self._clear()
