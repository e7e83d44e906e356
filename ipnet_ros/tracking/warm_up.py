"""Runs each compiled loop of tracking once, so that the first hand is as quick as the rest."""

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.estimators.hypothesis import Estimator, Proposal, RunBudget
from ipnet_ros.geometry.rotations import quaternions
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import centre_of, wrist_to_knuckle
from ipnet_ros.tracking.joint_filter import low_pass_gain
from ipnet_ros.tracking.pose import first_pose, next_pose
from ipnet_ros.tracking.visibility import check_joints


def warm_up(detector: HandDetector, estimator: Estimator) -> None:
    wall = DepthFrame(np.full((48, 64), 500, np.uint16), Intrinsics(60, 60, 32, 24))
    joints = load_hand_model().rig.mean_joints + np.array([0.0, 0.0, 0.5])
    centre = centre_of(joints)
    detector.detect(wall).logit_at(centre)
    estimator.estimate(wall, [Proposal(centre, wrist_to_knuckle(joints), "right")], RunBudget(1))
    errors, _ = check_joints(wall, joints, np.full(len(joints), 0.01))
    low_pass_gain(1.0, 1.0)
    pose = next_pose(first_pose(0.0, "right", joints, errors), 1.0, joints, errors, smoothing=True)
    # The messages need these.
    _ = pose.state.vertices, quaternions(pose.state.rotations)
