import numpy as np
import pytest

from ipnet_ros import Intrinsics
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.tracking.visibility import UNSEEN_JOINT_ERROR_M, check_joints


@pytest.mark.parametrize(
    ("millimetres", "x", "is_unseen"),
    [(595, 0, False), (400, 0, False), (0, 0, False), (900, 0, True), (595, 0.4, True)],
    ids=["on the surface", "hidden", "in a hole", "in empty space", "outside the image"],
)
def test_a_joint_that_the_image_contradicts_or_misses_is_unsure(millimetres, x, is_unseen):
    frame = DepthFrame(np.full((120, 160), millimetres, np.uint16), Intrinsics(150, 150, 80, 60))
    errors, share_in_view = check_joints(frame, np.array([[x, 0, 0.6]]), np.array([0.005]))
    assert errors[0] == (UNSEEN_JOINT_ERROR_M if is_unseen else 0.005)
    assert share_in_view == (x == 0)


def test_a_joint_just_inside_the_border_keeps_its_error_but_is_not_in_view():
    frame = DepthFrame(np.full((120, 160), 595, np.uint16), Intrinsics(150, 150, 80, 60))
    errors, share_in_view = check_joints(frame, np.array([[-0.315, 0, 0.6]]), np.array([0.005]))
    assert errors[0] == 0.005 and share_in_view == 0
