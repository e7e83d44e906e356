"""The tracking node's own parameters. The tracker's are in `TrackerOptions`."""

from dataclasses import dataclass, replace
from typing import Any

from ipnet_ros.camera.topics import camera_presets
from ipnet_ros.errors import OptionError
from ipnet_ros.options import option
from ipnet_ros.sources.placement import PlacementOptions

# The parameter for one camera, by the list that takes its place for several.
_PER_CAMERA = {
    "depth_topics": "depth_topic",
    "camera_info_topics": "camera_info_topic",
    "frame_ids": "frame_id",
}


@dataclass(frozen=True)
class NodeSettings(PlacementOptions):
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
    depth_topics: tuple[str, ...] = option(
        (), "The depth topics of several cameras, instead of depth_topic.", read_only=True
    )
    camera_info_topics: tuple[str, ...] = option(
        (), "One for each of depth_topics, if they are not beside them.", read_only=True
    )
    frame_ids: tuple[str, ...] = option(
        (), "One optical frame for each of depth_topics, like frame_id.", read_only=True
    )
    rectified: bool = option(
        False, "The image was undistorted after the driver: use P, and ignore K and D."
    )
    depth_scale: float = option(
        0.0,
        "Metres per unit of depth; 0 means millimetres for integers and metres for floats.",
        range=(0, 1),
    )
    mirrored: bool = option(
        False, "The images are flipped left to right, so that a right hand looks like a left one."
    )
    radial: bool = option(False, "Depth is measured along each ray, not along the optical axis.")
    frame_id: str = option(
        "", "The camera's optical frame, for images that name a body frame or none."
    )
    transform_timeout: float = option(
        0.1, "Seconds for which an image waits for its transforms.", range=(0, 2)
    )
    publish_tf: bool = option(True, "Publish the joints and the grasp pose on /tf.")
    tf_prefix: str = option(
        "", "Put before each hand frame's name. Empty means the namespace, as in cam1/."
    )
    include_mesh: bool = option(False, "Fill in each Hand message's mesh.")
    autostart: bool = option(
        True, "Configure and activate without a lifecycle manager.", read_only=True
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for plural, singular in _PER_CAMERA.items():
            names = getattr(self, plural)
            if not all(isinstance(name, str) and name for name in names):
                raise OptionError(f"{plural} must be a list of names, not {list(names)}")
            if len(names) not in (0, len(self.depth_topics)):
                raise OptionError(f"{plural} needs one name for each of depth_topics")
            if len(set(names)) < len(names) and plural != "camera_info_topics":
                raise OptionError(f"{plural} has the same name twice: {list(names)}")
            if self.depth_topics and getattr(self, singular):
                raise OptionError(f"{singular} is for one camera; with depth_topics, use {plural}")

    @property
    def cameras(self) -> tuple[str, ...]:
        """The cameras' names, which are their topics as given. A single one has no name."""
        return self.depth_topics if len(self.depth_topics) > 1 else ("",)

    def of_camera(self, camera: str) -> "NodeSettings":
        """The settings as they would be for this camera alone."""
        if not self.depth_topics:
            return self
        index = self.cameras.index(camera)
        changes: dict[str, Any] = dict.fromkeys(_PER_CAMERA, ())
        for plural, singular in _PER_CAMERA.items():
            if names := getattr(self, plural):
                changes[singular] = names[index]
        return replace(self, **changes)
