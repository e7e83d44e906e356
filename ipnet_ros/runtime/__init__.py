"""The weights file, and a network made fast on a CPU or a GPU."""

from ipnet_ros.runtime.network import Network, load_network, resolve_device

__all__ = ["Network", "load_network", "resolve_device"]
