"""A 3D view of the tracker's results in a browser. It needs the extra `view`."""

from ipnet_ros.extras import needs_extra

with needs_extra("view", "the viewer"):
    from ipnet_ros.outputs.viewer.viewer import Viewer

__all__ = ["Viewer"]
