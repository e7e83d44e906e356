"""What adaptation trains on: the recording, its hand simulated through its camera, and the usual simulation."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.datasets.simulated import VIEWS_PER_SCENE, Sample, shared_scene
from ipnet_ros.datasets.simulated_crops import crop_sample, crop_window
from ipnet_ros.geometry.vectors import unit
from ipnet_ros.hand.skeleton import Side
from ipnet_ros.hand.state import HandState
from ipnet_ros.simulation.scenes.random_scenes import random_scene
from ipnet_ros.simulation.scenes.scene import Scene, Viewpoint
from ipnet_ros.simulation.sensors.models import Sensor
from ipnet_ros.training.adaptation.hand_samples import Sighting
from ipnet_ros.training.tasks import PoseScoring, PoseTask

# Restaged samples teach the most. The varied and the usual ones keep what else the network knows: held objects,
# badly placed crops, things that are no hand, and other cameras.
SHARES = {"restaged": 0.6, "varied": 0.25, "recorded": 0.05, "usual": 0.1}
_STREAM = 12
_DISTANCE_SPREAD, _DIRECTION_SPREAD = 0.15, 0.4
_LEAST_VISIBLE, _TRIES = 0.8, 4
_ANY_TURN = np.ones(2)


class AdaptationTask(PoseScoring):
    def __init__(self, usual: PoseTask, labelled: list[Sighting], sensors: list[Sensor]) -> None:
        super().__init__(usual.config, paper_loss=False)
        self._usual, self._labelled, self._sensors = usual, labelled, sensors

    def sample(self, index: int) -> Sample:
        number = index // VIEWS_PER_SCENE
        source = np.random.default_rng([_STREAM, 2, number]).choice(
            list(SHARES), p=list(SHARES.values())
        )
        if source == "usual":
            return self._usual.sample(index)
        rng = np.random.default_rng([_STREAM, 1, index])
        sighting = self._labelled[rng.integers(len(self._labelled))]
        sensor = self._sensors[rng.integers(len(self._sensors))]
        distance = np.linalg.norm(sighting.crop.centre) * rng.lognormal(0, _DISTANCE_SPREAD)
        if source == "varied":
            scene = _with_shape(shared_scene(_STREAM, number, 0.07), sighting.hand)
            sample = crop_sample(rng, scene, sensor, self.config.crop_size, distance)
        elif source == "restaged":
            scene = _with_shape(_free_hand(number, sighting.hand.side), sighting.hand)
            sample = self._cropped(rng, self._restaged(rng, sighting, scene, sensor, distance))
        else:
            sample = self._cropped(rng, sighting)
        return {**sample, "vertices": sample["vertices"][self._usual.vertices]}

    def _restaged(
        self,
        rng: np.random.Generator,
        sighting: Sighting,
        scene: Scene,
        sensor: Sensor,
        distance: float,
    ) -> Sighting:
        """The scene's hand, seen from about where the sighting's was."""
        hand = scene.arms[0].hand
        target = hand.joints.mean(axis=0)
        away = hand.rotation @ sighting.hand.rotation.T @ unit(sighting.crop.centre)
        camera, side = crop_window(rng, distance, _ANY_TURN, sensor, self.config.crop_size, 1.0)
        for attempt in range(1, _TRIES + 1):
            direction = unit(rng.normal(away, attempt * _DIRECTION_SPREAD))
            viewpoint = Viewpoint.looking_at(target, target - distance * direction)
            rendering = scene.render(viewpoint, camera, side, side)
            if rendering.visible[0] >= _LEAST_VISIBLE:
                window = DepthFrame(sensor.observe(rendering.depth, camera.fx, rng), camera)
                return replace(sighting, window=window, hand=viewpoint.hand_in_camera(hand))
        return sighting

    def _cropped(self, rng: np.random.Generator, sighting: Sighting) -> Sample:
        """As a running track would place it."""
        ideal, hand = (
            sighting.crop,
            replace(sighting.hand),
        )  # A copy, so that no sighting keeps its vertices.
        crop = Crop(
            rng.normal(ideal.centre, 0.005), rng.normal(unit(ideal.up), 0.1), ideal.mirrored
        )
        return {
            "crop": crop.cut(sighting.window, self.config.crop_size),
            "joints": crop.to_cube(hand.joints),
            "vertices": crop.to_cube(hand.vertices),
            **dict.fromkeys(("present", "is_right", "pose_weight"), np.ones(())),
        }


@lru_cache(maxsize=2)
def _free_hand(number: int, side: Side) -> Scene:
    rng = np.random.default_rng([_STREAM, 3, number])
    return random_scene(rng, side, holding=False, clutter=rng.random() < 0.4)


def _with_shape(scene: Scene, own: HandState) -> Scene:
    arms = (
        replace(arm, hand=replace(arm.hand, shape=own.shape, scale=own.scale), padding=None)
        for arm in scene.arms
    )
    return replace(scene, arms=tuple(arms))
