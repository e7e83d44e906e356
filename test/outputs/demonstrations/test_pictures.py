"""The table and the mask, against the simulator's own labels."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.demonstrating import true_hand, true_tracks

from ipnet_ros import Intrinsics
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.errors import InputError
from ipnet_ros.geometry.transforms import inverted, rigid_transform, transform_points
from ipnet_ros.outputs.demonstrations.episodes import find_world
from ipnet_ros.outputs.demonstrations.options import DemonstrationOptions
from ipnet_ros.outputs.demonstrations.pictures import PictureReader
from ipnet_ros.outputs.demonstrations.sightings import Sighting
from ipnet_ros.simulation.motion.pick_and_place import WORLD_FROM_BASE
from ipnet_ros.simulation.scenes import solids
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.sources.colour import ColourImage, ColourSource
from ipnet_ros.sources.source import Frame, Source
from ipnet_ros.tracking.segmentation import sample_points

FRAME = 30  # The hand is on its way to the block.
SEQUENCE = Sequence(100, "pick_and_place")
CAMERA_FROM_BASE = SEQUENCE.viewpoint.pose_in_camera(WORLD_FROM_BASE)


class OneFrame(Source):
    def __init__(self, image):
        self.image = image

    def frames(self, faults):
        yield Frame(self.image, 0)


class OnePicture(ColourSource):
    def __init__(self, image):
        self.image = image

    def image_of(self, frame):
        return self.image


@pytest.fixture(scope="module")
def image():
    return DepthFrame(SEQUENCE.frame(FRAME / 30).depth, SEQUENCE.intrinsics)


@pytest.fixture(scope="module")
def tracks(image):
    """As from a camera without a calibration."""
    points = sample_points(image, slice(0, None, 6), slice(0, None, 6)).reshape(-1, 3)
    sighting = Sighting(0.0, true_hand(FRAME).transformed(CAMERA_FROM_BASE), False)
    return replace(true_tracks(1), sightings=[sighting], target_frame="", scene=points)


def test_without_a_calibration_the_ground_is_the_table_under_the_camera(tracks):
    world = find_world(tracks)
    assert world.name == "table" and "table's plane is taken as the ground" in world.remarks[0]
    table_from_base = world.world_from_tracks @ CAMERA_FROM_BASE
    assert table_from_base[2] == pytest.approx([0, 0, 1, 0], abs=0.015)
    height = inverted(CAMERA_FROM_BASE)[2, 3]
    assert world.world_from_tracks[:3, 3] == pytest.approx([0, 0, height], abs=0.005)
    ahead_x, ahead_y, _ = transform_points(world.world_from_tracks, np.array([0, 0, 1.0]))
    assert ahead_x > 0.5 and abs(ahead_y) < 0.02


def test_a_frame_is_never_made_up_without_a_table(tracks):
    clutter = tracks.sightings[0].hand.state.position + np.random.default_rng(0).normal(
        0, 0.2, (3000, 3)
    )
    with pytest.raises(InputError, match="no table was found"):
        find_world(replace(tracks, scene=clutter))


def pictures(image, tracks, colour, is_mirrored=False, **options):
    options = DemonstrationOptions(task="move", **options)
    table, source = find_world(tracks).table, OneFrame(image)
    reader = PictureReader(
        source, colour and OnePicture(colour), tracks, table, options, is_mirrored
    )
    return reader.pictures_at(0.0)


def check_mask(mask, labels):
    is_arm = (labels >= solids.FIRST_HAND) | (labels == solids.FOREARM)
    assert mask[is_arm].mean() > 0.97
    assert mask[labels == solids.FURNITURE].mean() < 0.04
    assert mask[labels == solids.HELD].mean() < 0.3


def test_without_colour_the_mask_covers_the_arm_in_the_depth(image, tracks):
    kind, grey, mask, depth = pictures(image, tracks, None, image_width=320, depth=True)
    assert kind == "grey_depth" and np.array_equal(depth, image.depth[1::2, 1::2])
    assert set(grey[depth == 1000].ravel()) == {127} and not grey[depth == 0].any()
    check_mask(mask, SEQUENCE.rendering_at(FRAME / 30).labels[1::2, 1::2])


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_the_mask_follows_a_colour_camera_with_its_own_lens_and_place(image, tracks, is_mirrored):
    lens, viewpoint = Intrinsics(400, 400, 199.5, 119.5, 400, 240), SEQUENCE.viewpoint
    beside = viewpoint._replace(
        position=viewpoint.position + 0.03 * viewpoint.world_from_camera[:, 0]
    )
    labels = SEQUENCE.scene_at(FRAME / 30).render(beside, lens, 400, 240).labels
    stored = cv2.merge([labels[:, ::-1] if is_mirrored else labels] * 3)
    colour_from_depth = rigid_transform(np.eye(3), (0.03 if is_mirrored else -0.03, 0, 0))
    _, colour, mask, depth = pictures(
        image, tracks, ColourImage(stored, lens, colour_from_depth), is_mirrored
    )
    assert depth is None and np.array_equal(colour[..., 0], labels)
    check_mask(mask, labels)
