import numpy as np
from geometry_msgs.msg import PoseStamped
from support.camera_node import xyz
from support.ros import Probe
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import Marker, MarkerArray

from ipnet_ros.objects.tracker import HeldObject
from ipnet_ros.outputs.messages.geometry import make_header
from ipnet_ros.ros.outputs import Outputs
from ipnet_ros.ros.settings import NodeSettings


def test_subscribers_get_an_objects_pose_frame_and_mesh_and_then_its_deletion():
    mug = HeldObject(
        "mug", np.array([[1.0, 0, 0, 0.1], [0, 1, 0, 0], [0, 0, 1, 0.5], [0, 0, 0, 1]]), 0.9
    )
    with Probe("/held") as probe:
        outputs, stamps = Outputs(probe.node), iter(range(1, 10**9))
        poses, tf = probe.record(PoseStamped, "hands/object/pose"), probe.record(TFMessage, "/tf")
        markers = probe.record(MarkerArray, "hands/markers")

        def has_all_arrived():
            outputs.publish(NodeSettings(), make_header(next(stamps), "camera"), [], objects=[mug])
            return (
                poses
                and markers
                and any(each.transforms[0].child_frame_id == "held/object_mug" for each in tf)
            )

        probe.wait_for(has_all_arrived)
        outputs.clear(NodeSettings())
        probe.wait_for(lambda: markers[-1].markers[0].action == Marker.DELETE)
    assert poses[0].header.frame_id == "camera"
    np.testing.assert_array_equal(xyz([poses[0].pose.position])[0], mug.pose[:3, 3])
    np.testing.assert_allclose(
        xyz(markers[0].markers[0].points), mug.mesh.vertices[mug.mesh.faces].reshape(-1, 3)
    )
