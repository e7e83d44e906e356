"""Hand tracking from a depth camera."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ipnet_ros.camera.intrinsics import Intrinsics
    from ipnet_ros.errors import Error
    from ipnet_ros.tracking.hand import Hand
    from ipnet_ros.tracking.tracker import HandTracker

# Lets a checkout find the generated ipnet_ros.msg.
__path__ = extend_path(__path__, __name__)

__version__ = "0.1.0"
__all__ = ["Error", "Hand", "HandTracker", "Intrinsics"]

# Resolved on first use, so that a subscriber's `import ipnet_ros.msg` loads no numerical library.
_HOMES = {
    "Error": "errors",
    "Hand": "tracking.hand",
    "HandTracker": "tracking.tracker",
    "Intrinsics": "camera.intrinsics",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
