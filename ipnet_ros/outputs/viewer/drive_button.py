"""A dead man's switch on the page."""

import math
import time

import viser

_REPEAT_HZ = 15  # The page sends at most 20 messages a second.
TIMEOUT_S = 0.5


class DriveButton:
    """It counts as held only while one page keeps saying so.

    A page that stalls has let go, and must release the button before it can hold it again. So a
    robot never starts by itself when a page wakes up.
    """

    def __init__(self, server: viser.ViserServer) -> None:
        self._holder: int | None = None
        self._held_at = -math.inf
        self._pressing: set[int | None] = set()  # The pages that have not released it yet.
        self._button = button = server.gui.add_button("Hold to drive", color="green")
        # These are coroutines, so that viser runs them in the order of the page's messages.
        button.on_hold(self._on_hold, callback_hz=_REPEAT_HZ)
        button.on_click(self._on_release)
        server.on_client_disconnect(self._on_release)

    @property
    def is_held(self) -> bool:
        return time.monotonic() - self._held_at < TIMEOUT_S

    @property
    def hint(self) -> str:
        if self.is_held:
            return "The button is held."
        return "Release the button, and press it again." if self._pressing else ""

    def remove(self) -> None:
        """Takes it off the page, once there is nothing left to drive."""
        self._button.remove()

    async def _on_hold(self, event: viser.GuiEvent) -> None:
        page, is_held = event.client_id, self.is_held
        keeps_holding = is_held and page == self._holder
        takes_hold = not is_held and page not in self._pressing
        self._pressing.add(page)
        if keeps_holding or takes_hold:
            self._holder = page
            self._held_at = time.monotonic()

    async def _on_release(self, event: viser.GuiEvent | viser.ClientHandle) -> None:
        self._pressing.discard(event.client_id)
        if event.client_id == self._holder:
            self._held_at = -math.inf
