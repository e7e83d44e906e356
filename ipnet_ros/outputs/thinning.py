"""A depth frame at a lower resolution."""

from dataclasses import replace

from ipnet_ros.camera.depth import DepthFrame


def thinned(frame: DepthFrame, stride: int) -> DepthFrame:
    """A copy of every `stride`th row and column, with the intrinsics that go with it."""
    lens = frame.intrinsics
    scaled = {name: getattr(lens, name) / stride for name in ("fx", "fy", "cx", "cy")}
    depth = frame.depth[::stride, ::stride].copy()
    return DepthFrame(depth, replace(lens, width=None, height=None, **scaled))
