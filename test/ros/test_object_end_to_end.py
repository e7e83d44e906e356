from geometry_msgs.msg import PoseStamped
from support.camera_node import Camera, xyz
from support.drivers import calibration, raw
from support.ros import NodeProcess, Probe
from support.scenes import VGA, mean_distance

from ipnet_ros.simulation.sequence import Sequence


def test_the_node_publishes_a_handed_over_objects_pose():
    sequence = Sequence(0, "handover", intrinsics=VGA, object_name="mustard_bottle")
    with (
        NodeProcess("hand_pose_node", "/bottle", device="cpu", object="mustard_bottle"),
        Probe("/bottle") as probe,
    ):
        poses = probe.record(PoseStamped, "hands/object/pose")
        Camera(probe, calibration(VGA)).stream_until(
            raw(sequence.frame(2.5).depth), lambda: len(poses) > 5
        )
    assert mean_distance(xyz([poses[-1].pose.position]), sequence.object_at(2.5).pose[:3, 3]) < 0.02
