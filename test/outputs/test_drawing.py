import numpy as np
import pytest
from support.drivers import metres
from support.reported_hand import make_hand

from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.outputs.drawing import colour_depth, draw_frame, draw_mesh
from ipnet_ros.simulation.scenes import raster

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


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_mesh_covers_the_hand_in_its_sides_colour(side):
    hand, picture = make_hand(side=side), colour_depth(NOTHING)
    draw_mesh(picture, hand, LENS)
    depth, outline = raster.blank_images(640, 480)
    raster.draw_mesh(depth, outline, LENS.lens, *hand.mesh, 1)
    assert (picture.any(axis=2) != outline).sum() < 0.002 * outline.sum()
    blue, _, red = picture.sum(axis=(0, 1))
    assert (blue > red) == (side == "left")


@pytest.mark.parametrize("height", [-0.05, 0.08, 0.2], ids=["top", "middle", "bottom"])
def test_labels_are_in_the_picture_and_cover_no_hand(height):
    hands = [make_hand(1, position=(0, height, 0.5)), make_hand(2, position=(0.12, 0.25, 0.6))]
    wall = np.full_like(NOTHING, 900)
    is_label = ~draw_frame(wall, LENS, hands).any(axis=2)
    skin = colour_depth(NOTHING)
    for hand in hands:
        draw_mesh(skin, hand, LENS)
    assert is_label.sum() > 1500 and not (is_label & skin.any(axis=2)).any()
