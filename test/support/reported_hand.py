import numpy as np

from ipnet_ros.hand.angles import angles_from_degrees
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.state import HandState
from ipnet_ros.tracking.hand import Hand

FINGERS_UP_PALM_TO_CAMERA = np.array([[0.0, 1, 0], [-1, 0, 0], [0, 0, 1]])


def make_hand(
    track_id=1,
    side="right",
    is_sure=True,
    rotation=FINGERS_UP_PALM_TO_CAMERA,
    position=(0, 0.08, 0.5),
):
    angles, shape = (
        angles_from_degrees(index_pip_flexion=30),
        np.zeros(load_hand_model().shape_count),
    )
    state = HandState(side, rotation, np.array(position, float), angles, shape)
    errors, velocity = np.full(21, 0.005, np.float32), np.array([0.1, 0.2, 0.3], np.float32)
    return Hand(track_id, state, np.float32(0.9), errors, is_sure, False, velocity, -velocity)
