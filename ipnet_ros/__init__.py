"""Hand tracking from a depth camera."""

import os
from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ipnet_ros.camera.intrinsics import Intrinsics
    from ipnet_ros.errors import Error
    from ipnet_ros.sources.transform_file import load_transforms
    from ipnet_ros.tracking.hand import Hand
    from ipnet_ros.tracking.tracker import HandTracker

# Nothing phones home. These must be set before their libraries are imported: ONNX Runtime, the
# Hugging Face client that timm downloads with, and the RealSense SDK.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
os.environ.setdefault("RS2_RUM_CLOUD_ENABLED", "0")

# Lets a checkout find the generated ipnet_ros.msg.
__path__ = extend_path(__path__, __name__)

__version__ = "0.3.0"
__all__ = ["Error", "Hand", "HandTracker", "Intrinsics", "load_transforms"]

# Resolved on first use, so that a subscriber's `import ipnet_ros.msg` loads no numerical library.
_MODULES = {
    "Error": "errors",
    "Hand": "tracking.hand",
    "HandTracker": "tracking.tracker",
    "Intrinsics": "camera.intrinsics",
    "load_transforms": "sources.transform_file",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
