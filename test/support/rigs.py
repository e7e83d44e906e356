"""Small simulated rigs, rendered once, and the TF messages that go with them."""

from functools import cache

import numpy as np

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.cdr import message_type
from ipnet_ros.outputs.messages.geometry import make_header, make_pose, make_transform
from ipnet_ros.simulation.motion.cameras import facing_the_hand, swinging
from ipnet_ros.simulation.rig import RigCamera, film
from ipnet_ros.simulation.sequence import Sequence

LENS = Intrinsics(250, 250, 159.5, 119.5, 320, 240)
POSES = {"left": facing_the_hand(0), "right": facing_the_hand(55), "top": facing_the_hand(30, 40)}


@cache
def filmed(names=("left",), script="still", seconds=0.4, fps=30):
    """The frames of the named cameras: those of `POSES`, or "head", which swings."""
    cameras = [RigCamera(name, POSES.get(name, swinging), LENS, fps=fps) for name in names]
    return list(film(sequence(script), cameras, seconds))


@cache
def sequence(script):
    return Sequence(1, script)


def error_of(joints, frame):
    return np.linalg.norm(joints - frame.hands[0].joints, axis=1).mean()


def tf_message(stamp_ns, *links):
    """Each link is a parent, a child and parent_from_child."""
    transforms = [
        make_transform(make_header(stamp_ns, parent), child, make_pose(pose))
        for parent, child, pose in links
    ]
    return message_type("tf2_msgs/TFMessage")(transforms)
