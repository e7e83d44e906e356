"""The tracking node's own parameters. The tracker's are in `TrackerOptions`."""

from dataclasses import dataclass

from ipnet_ros.camera.topics import camera_presets
from ipnet_ros.options import option


@dataclass(frozen=True)
class NodeSettings:
    camera: str = option(
        "auto",
        "The driver whose depth topic to look for under the node's namespace; auto takes any.",
        choices=("auto", *camera_presets()),
        read_only=True,
    )
    depth_topic: str = option(
        "", "An Image or compressedDepth topic to use instead of looking.", read_only=True
    )
    camera_info_topic: str = option(
        "", "Empty means camera_info beside the depth topic.", read_only=True
    )
    rectified: bool = option(
        False, "The image was undistorted after the driver: use P, and ignore K and D."
    )
    depth_scale: float = option(
        0.0,
        "Metres per unit of depth; 0 means millimetres for integers and metres for floats.",
        range=(0, 1),
    )
    frame_id: str = option(
        "", "The camera's optical frame, for images that name a body frame or none."
    )
    publish_tf: bool = option(True, "Publish the joints and the grasp pose on /tf.")
    tf_prefix: str = option(
        "", "Put before each hand frame's name. Empty means the namespace, as in cam1/."
    )
    include_mesh: bool = option(False, "Fill in each Hand message's mesh.")
    autostart: bool = option(
        True, "Configure and activate without a lifecycle manager.", read_only=True
    )
