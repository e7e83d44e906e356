"""The weights file, and a network made fast on a CPU or a GPU."""

from ipnet_ros.offline_cores import check_onnxruntime_starts

check_onnxruntime_starts()

from ipnet_ros.runtime.network import Network, load_network, resolve_device  # noqa: E402

__all__ = ["Network", "load_network", "resolve_device"]
