"""A viser server that only this computer's own pages can reach."""

import io
from contextlib import redirect_stdout
from urllib.parse import urlsplit

import viser
from viser.infra import WebsockClientConnection

_HOST = "127.0.0.1"
_LOCAL_NAMES = (_HOST, "localhost", "::1")


class LocalServer(viser.ViserServer):
    """It takes the first free port from `port` on, and prints none of viser's banners."""

    def __init__(self, port: int) -> None:
        with redirect_stdout(io.StringIO()):
            super().__init__(_HOST, port, label="ipnet_ros", verbose=False)
        self._websock_server.on_client_connect(self._refuse_other_sites)
        self.gui.configure_theme(dark_mode=True, show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()

    @property
    def url(self) -> str:
        return f"http://{_HOST}:{self.get_port()}"

    def request_share_url(self, verbose: bool = True) -> None:
        """Does nothing. In viser, any client may ask for a tunnel through a public relay."""

    def stop(self) -> None:
        with redirect_stdout(io.StringIO()):
            super().stop()

    async def _refuse_other_sites(self, client: WebsockClientConnection) -> None:
        """A browser lets any site open a WebSocket to this computer, and so see the camera."""
        connection = self._websock_server._live_connections[client.client_id]
        origins = connection.request.headers.get_all("Origin") if connection.request else []
        if any(urlsplit(origin).hostname not in _LOCAL_NAMES for origin in origins):
            await connection.close()
