"""What adaptation trains on: mostly the user's hand, simulated through their fitted camera."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.datasets.simulated import Sample, shared_scene
from ipnet_ros.datasets.simulated_crops import POSE_SCENE_SHARES, crop_sample, crop_window
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.scenes.random_scenes import random_scene
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.sensors.models import Sensor
from ipnet_ros.training.adaptation.hand_samples import HandSample
from ipnet_ros.training.tasks import PoseScoring, PoseTask

# The share of the samples from each source. Restaged ones teach the most. The varied and the usual
# ones keep what else the network knows: held objects, badly placed crops, non-hands, other cameras.
SHARES = {
    "restaged": 0.6,  # the user's hand in a new pose, seen from about where it was recorded
    "varied": 0.25,  # any training scene, with the user's hand shape and the fitted sensor
    "recorded": 0.05,  # the recording itself, with its pseudo-labels
    "usual": 0.1,  # an ordinary training sample
}
# Random numbers are seeded by the stream, what they are for, and the sample's or scene's number.
_STREAM = 12
_SAMPLE_SEED, _SOURCE_SEED, _SCENE_SEED = 1, 2, 3
_VIEWS_PER_SCENE = 8
_CLUTTER_SHARE = 0.4
_LOG_DISTANCE_SPREAD = 0.15
_DIRECTION_SPREAD = 0.4  # of a unit vector's components
_LEAST_VISIBLE = 0.8
_VIEWS_TRIED = 4
_CROP_CENTRE_SPREAD_M = 0.005
_CROP_UP_SPREAD = 0.1
_DIAGONAL_UP = np.ones(2)  # A window for this direction holds the crop however it is turned.


class AdaptationTask(PoseScoring):
    """IPNet's task, on a mix of samples made from the `labelled` hands and fitted `sensors`."""

    def __init__(self, usual: PoseTask, labelled: list[HandSample], sensors: list[Sensor]) -> None:
        super().__init__(usual.config, paper_loss=False)
        self._usual = usual
        self._labelled = labelled
        self._sensors = sensors

    def sample(self, index: int) -> Sample:
        scene_number = index // _VIEWS_PER_SCENE
        source_rng = np.random.default_rng([_STREAM, _SOURCE_SEED, scene_number])
        source = source_rng.choice(list(SHARES), p=list(SHARES.values()))
        if source == "usual":
            return self._usual.sample(index)

        rng = np.random.default_rng([_STREAM, _SAMPLE_SEED, index])
        recorded = self._labelled[rng.integers(len(self._labelled))]
        sensor = self._sensors[rng.integers(len(self._sensors))]
        distance = np.linalg.norm(recorded.crop.centre) * rng.lognormal(0, _LOG_DISTANCE_SPREAD)
        if source == "varied":
            scene = shared_scene(_STREAM, scene_number, POSE_SCENE_SHARES)
            scene = _with_shape_of(recorded.hand, scene)
            sample = crop_sample(rng, scene, sensor, self.config.crop_size, distance)
        elif source == "restaged":
            scene = _empty_hand_scene(scene_number, recorded.hand.side)
            scene = _with_shape_of(recorded.hand, scene)
            restaged = self._restage(rng, recorded, scene, sensor, distance)
            sample = self._crop(rng, restaged)
        else:
            sample = self._crop(rng, recorded)
        return {**sample, "vertices": sample["vertices"][self._usual.vertices]}

    def _restage(
        self,
        rng: np.random.Generator,
        recorded: HandSample,
        scene: Scene,
        sensor: Sensor,
        distance: float,
    ) -> HandSample:
        """Renders the scene's hand from about the side that the recorded hand was seen from.

        If every view that it tries hides the hand, it returns the recorded sample.
        """
        hand = scene.arms[0].hand
        target = hand.joints.mean(axis=0)
        world_from_recording = hand.rotation @ recorded.hand.rotation.T
        line_of_sight = world_from_recording @ unit(recorded.crop.centre)
        camera, size = crop_window(rng, distance, _DIAGONAL_UP, sensor, self.config.crop_size, 1.0)
        for attempt in range(1, _VIEWS_TRIED + 1):
            direction = unit(rng.normal(line_of_sight, attempt * _DIRECTION_SPREAD))
            viewpoint = Viewpoint.looking_at(target, target - distance * direction)
            rendering = scene.render(viewpoint, camera, size, size)
            if rendering.visible[0] >= _LEAST_VISIBLE:
                window = DepthFrame(sensor.observe(rendering.depth, camera.fx, rng), camera)
                return replace(recorded, window=window, hand=viewpoint.hand_in_camera(hand))
        return recorded

    def _crop(self, rng: np.random.Generator, sample: HandSample) -> Sample:
        """Cuts and labels a crop that is slightly off, as a running track would place it."""
        centre = rng.normal(sample.crop.centre, _CROP_CENTRE_SPREAD_M)
        up = rng.normal(unit(sample.crop.up), _CROP_UP_SPREAD)
        crop = Crop(centre, up, sample.crop.mirrored)
        hand = replace(sample.hand)  # A copy, so that the sample does not cache its vertices.
        return {
            "crop": crop.cut(sample.window, self.config.crop_size),
            "joints": crop.to_cube(hand.joints),
            "vertices": crop.to_cube(hand.vertices),
            "present": np.ones(()),
            "is_right": np.ones(()),  # A left hand's crop is mirrored.
            "pose_weight": np.ones(()),
            # A recording has no labels for these.
            "holding": np.zeros(()),
            "holding_weight": np.zeros(()),
            "touching": np.zeros(()),
            "touching_weight": np.zeros(()),
        }


@lru_cache(maxsize=2)
def _empty_hand_scene(number: int, side: Side) -> Scene:
    rng = np.random.default_rng([_STREAM, _SCENE_SEED, number])
    return random_scene(rng, side, holding=False, clutter=rng.random() < _CLUTTER_SHARE)


def _with_shape_of(hand: HandState, scene: Scene) -> Scene:
    """Returns the scene with every hand in it given the shape and size of `hand`."""
    arms = []
    for arm in scene.arms:
        reshaped = replace(arm.hand, shape=hand.shape, scale=hand.scale)
        arms.append(replace(arm, hand=reshaped, padding=None))
    return replace(scene, arms=tuple(arms))
