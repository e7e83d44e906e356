import numpy as np
from support.drivers import metres
from support.reported_hand import make_hand

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.outputs.drawing import colour_depth, draw_frame

LENS = Intrinsics(600, 600, 319.5, 239.5)
NOTHING = np.zeros((480, 640), np.uint16)


def test_nearer_is_brighter_invalid_is_black_and_the_unit_does_not_matter():
    millimetres = np.repeat(np.array([[350, 600, 1200, 9000, 0]], np.uint16), 8, axis=1).repeat(
        8, axis=0
    )
    picture = colour_depth(millimetres)
    brightness = picture[4, 4::8].sum(axis=1, dtype=int)
    assert (np.diff(brightness) < 0).all() and brightness[-1] == 0
    assert (colour_depth(metres(millimetres, np.inf)) == picture).all()


def test_each_joint_is_drawn_on_its_pixel():
    hand = make_hand()
    columns, rows = LENS.project(hand.joints).round().astype(int).T
    assert (draw_frame(NOTHING, LENS, [hand])[rows, columns] == 255).all()


def test_a_hand_behind_the_lens_is_left_out():
    assert not draw_frame(NOTHING, LENS, [make_hand(position=(0, 0, -0.5))]).any()
