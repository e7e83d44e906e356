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
        header, height, width, encoding, 0, pixels.nbytes // height, pixels.ravel().view(np.uint8)
    )


def make_camera_info(header: Any, intrinsics: Intrinsics) -> Any:
    k = np.array([[intrinsics.fx, 0, intrinsics.cx], [0, intrinsics.fy, intrinsics.cy], [0, 0, 1]])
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
        PointField(name, field[1], _FIELD_TYPES[field[0].str], 1) for name, field in layout.items()
    ]
    return PointCloud2(
        header,
        1,
        len(points),
        fields,
        False,
        points.itemsize,
        points.nbytes,
        points.view(np.uint8),
        is_dense=True,
    )


def scene_points(frame: DepthFrame) -> np.ndarray:
    """The whole frame, thinned for viewing."""
    every = slice(None, None, max(1, frame.width // _SCENE_COLUMNS))
    points = sample_points(frame, every, every)
    return points[points[..., 2] > 0].view(_POINT).ravel()
