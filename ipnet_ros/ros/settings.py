"""The tracking node's own parameters. The tracker's are in `TrackerOptions`."""

from dataclasses import dataclass, field
from typing import Any

from ipnet_ros.camera.topics import camera_presets


def parameter(default: Any, description: str, **metadata: Any) -> Any:
    return field(default=default, metadata={"description": description, **metadata})


@dataclass(frozen=True)
class NodeSettings:
    camera: str = parameter(
        "auto",
        "The driver whose depth topic to look for under the node's namespace; auto takes any.",
        choices=("auto", *camera_presets()),
        read_only=True,
    )
    depth_topic: str = parameter("", "An Image or compressedDepth topic to use instead of looking.", read_only=True)
    camera_info_topic: str = parameter("", "Empty means camera_info beside the depth topic.", read_only=True)
    rectified: bool = parameter(False, "The image was undistorted after the driver: use P, and ignore K and D.")
    frame_id: str = parameter("", "The camera's optical frame, for images that name a body frame or none.")
    publish_tf: bool = parameter(True, "Publish the joints and the grasp pose on /tf.")
    tf_prefix: str = parameter("", "Put before each hand frame's name. Empty means the namespace, as in cam1/.")
    include_mesh: bool = parameter(False, "Fill in each Hand message's mesh.")
    autostart: bool = parameter(True, "Configure and activate without a lifecycle manager.", read_only=True)
