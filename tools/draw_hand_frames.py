"""Draws docs/hand_frames.png: python tools/draw_hand_frames.py OUTPUT.png"""

import sys

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.angles import angles_from_degrees
from ipnet_ros.hand.measures import grasp_pose, retargeting_keypoints
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.hand.state import MIRROR, HandState

WIDTH, HEIGHT, PIXELS_PER_METRE = 400, 470, 2000
AXIS_COLOURS = {"x": (40, 40, 220), "y": (40, 150, 30), "z": (220, 90, 20)}
SPREAD = angles_from_degrees(
    index_mcp_abduction=14, ring_mcp_abduction=-12, little_mcp_abduction=-28
)
OPEN_PINCH = angles_from_degrees(
    thumb_cmc_flexion=15,
    thumb_cmc_abduction=45,
    thumb_ip_flexion=15,
    index_mcp_flexion=35,
    index_pip_flexion=40,
)


def pixel(point: np.ndarray) -> tuple[int, int]:
    """Projects a point orthographically."""
    x, y = point[:2] * PIXELS_PER_METRE + [WIDTH / 2, HEIGHT / 2]
    return round(x), round(y)


def write(
    image: np.ndarray,
    text: str,
    at: tuple[int, int],
    colour: tuple[int, int, int],
    size: float = 0.6,
) -> None:
    cv2.putText(image, text, at, cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)


def panel(
    side: Side, title: str, angles: np.ndarray, turn_degrees: float
) -> tuple[np.ndarray, HandState]:
    """Draws a hand with its fingers up. With no turn, its back faces the viewer."""
    turn = Rotation.from_euler("yx", [turn_degrees * MIRROR[side][1], 20], degrees=True).as_matrix()
    rotation = turn @ np.array([[0.0, -1, 0], [-1, 0, 0], [0, 0, -1]])
    position = rotation @ (np.array([-0.092, -0.012, 0.02]) * MIRROR[side])
    state = HandState(side, rotation, position, angles, np.zeros(load_hand_model().shape_count))
    image = np.full((HEIGHT, WIDTH, 3), 255, np.uint8)
    triangles = state.vertices[state.faces]
    farthest_first = np.argsort(-triangles[:, :, 2].mean(axis=1))
    for a, b, c in triangles[farthest_first]:
        shade = 165 + 75 * abs(unit(np.cross(b - a, c - a))[2])
        cv2.fillConvexPoly(image, np.array([pixel(a), pixel(b), pixel(c)]), (shade, shade, shade))
    write(image, f"{side}: {title}", (20, 30), (0, 0, 0))
    return image, state


def draw_axes(
    image: np.ndarray, origin: np.ndarray, rotation: np.ndarray, length: float = 0.04
) -> None:
    for (name, colour), axis in zip(AXIS_COLOURS.items(), rotation.T, strict=True):
        tip = pixel(origin + length * axis)
        cv2.arrowedLine(image, pixel(origin), tip, colour, 2, cv2.LINE_AA, tipLength=0.15)
        if length > 0.02:
            write(image, name, pixel(origin + 1.2 * length * axis), colour)


def row(side: Side) -> np.ndarray:
    """Draws one hand's three panels side by side."""
    joints, state = panel(side, "joints and rotations", SPREAD, -30)
    for index, (joint, rotation) in enumerate(zip(state.joints, state.rotations, strict=True)):
        draw_axes(joints, joint, rotation, 0.012 if index else 0.03)
        write(joints, str(index), pixel(joint + np.array([0.001, 0.007, 0])), (0, 0, 0), 0.4)
    keypoints, state = panel(side, "keypoints, from the palm", SPREAD, 140)
    # The keypoints' frame is the rotation that maps them onto the joints.
    from_wrist = state.joints - state.position
    keypoint_axes, *_ = np.linalg.lstsq(retargeting_keypoints(state), from_wrist, rcond=None)
    draw_axes(keypoints, state.position, keypoint_axes.T)
    grasp, state = panel(side, "grasp_pose", OPEN_PINCH, -115)
    pose = grasp_pose(state)
    draw_axes(grasp, pose[:3, 3], pose[:3, :3], 0.03)
    return np.hstack([joints, keypoints, grasp])


if __name__ == "__main__":
    picture = np.vstack([row("right"), row("left")])
    cv2.imwrite(sys.argv[1], picture, [cv2.IMWRITE_PNG_COMPRESSION, 9])
