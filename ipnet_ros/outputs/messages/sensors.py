"""Images, calibrations and point clouds."""

from typing import Any

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.cdr import message_type
from ipnet_ros.tracking.segmentation import sample_points

CameraInfo = message_type("sensor_msgs/CameraInfo")
Image = message_type("sensor_msgs/Image")
PointCloud2 = message_type("sensor_msgs/PointCloud2")
PointField = message_type("sensor_msgs/PointField")
RegionOfInterest = message_type("sensor_msgs/RegionOfInterest")

_FIELD_TYPES = {"<f4": PointField.FLOAT32, "<u4": PointField.UINT32}
_POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4")])
_SCENE_COLUMNS = 213


def make_image(header: Any, pixels: np.ndarray, encoding: str) -> Any:
    height, width = pixels.shape[:2]
    return Image(
        header=header,
        height=height,
        width=width,
        encoding=encoding,
        is_bigendian=0,
        step=pixels.nbytes // height,
        data=pixels.ravel().view(np.uint8),
    )


def make_camera_info(header: Any, intrinsics: Intrinsics) -> Any:
    k = intrinsics.matrix
    return CameraInfo(
        header=header,
        height=intrinsics.height or 0,
        width=intrinsics.width or 0,
        distortion_model=intrinsics.distortion_model,
        d=np.array(intrinsics.distortion or [0.0] * 5),
        k=k.ravel(),
        r=np.eye(3).ravel(),
        p=(k @ np.eye(3, 4)).ravel(),
        binning_x=0,
        binning_y=0,
        roi=RegionOfInterest(0, 0, 0, 0, False),
    )


def make_cloud(header: Any, points: np.ndarray) -> Any:
    """`points` is a structured array, whose fields become the cloud's."""
    layout: Any = points.dtype.fields
    fields = [
        PointField(name, offset, _FIELD_TYPES[dtype.str], count=1)
        for name, (dtype, offset) in layout.items()
    ]
    return PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=fields,
        is_bigendian=False,
        point_step=points.itemsize,
        row_step=points.nbytes,
        data=points.view(np.uint8),
        is_dense=True,
    )


def scene_points(frame: DepthFrame) -> np.ndarray:
    """The whole frame, thinned for viewing."""
    every = slice(None, None, max(1, frame.width // _SCENE_COLUMNS))
    points = sample_points(frame, every, every)
    return points[points[..., 2] > 0].view(_POINT).ravel()
