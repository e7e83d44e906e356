"""Depth frames in, hands out."""

import math
from dataclasses import asdict, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ipnet_ros import __version__
from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.holes import without_scattered_holes
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.geometry.transforms import checked_transform
from ipnet_ros.runtime import load_network
from ipnet_ros.tracking.camera import Camera
from ipnet_ros.tracking.config import CONFIG
from ipnet_ros.tracking.estimator_choice import make_estimator, weights_path
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.options import TrackerOptions
from ipnet_ros.tracking.track_set import TrackSet
from ipnet_ros.tracking.warm_up import warm_up

if TYPE_CHECKING:
    from ipnet_ros.objects.tracker import HeldObject, ObjectTracker


class HandTracker:
    """Follows hands through the frames of one camera or of several.

    The keywords are the fields of `TrackerOptions`.
    """

    def __init__(self, **keywords: Any) -> None:
        self.options = options = TrackerOptions.from_keywords(keywords)
        self.estimator = make_estimator(options)
        detector_path = weights_path(options.detector_weights, "detector")
        # Its input's size comes with the first frame, when it is too late to record a CUDA graph.
        self.detector = HandDetector(load_network(detector_path, "cpu", "detector"))
        self._tracks = TrackSet(self.estimator, self.detector, options)
        self._mano_model = None
        if options.mano_path:
            from ipnet_ros.hand.mano import load_mano

            self._mano_model = load_mano(options.mano_path)
        self._object_tracker: ObjectTracker | None = None
        self._object_camera: Camera | None = None
        if options.object:
            from ipnet_ros.objects import tracker

            self._object_tracker = tracker.ObjectTracker(options.object)
        self.objects: list[HeldObject] = []  # the named object, if the last frame showed it
        warm_up(self.detector, self.estimator)

    def reset(self) -> None:
        """Forgets every hand, every camera and the object. Ids are not reused."""
        self._tracks.reset()
        self.objects = []

    def track(
        self,
        depth: np.ndarray,
        intrinsics: Intrinsics,
        stamp: float,
        *,
        world_from_camera: ArrayLike | None = None,
        camera: str = "",
        excluded_spheres: ArrayLike = (),
    ) -> list[Hand]:
        """Takes in one frame, and returns the hands that any camera has just seen, oldest first.

        `depth` is uint16 millimetres or floating-point metres, and `stamp` is in seconds. Hands
        come in the world frame, which is the camera's unless `world_from_camera` (4 x 4) is given.
        `camera` names the frame's camera where there are several. No hand is followed inside
        `excluded_spheres`, which are rows of x, y, z and radius in the world frame.
        """
        frame = DepthFrame(depth, intrinsics)
        if not isinstance(stamp, Real) or not math.isfinite(stamp):
            raise InputError(f"the stamp must be a finite number of seconds, not {stamp!r}")
        pose = self._checked_pose(camera, world_from_camera)
        self._tracks.excluded_spheres = _checked_spheres(excluded_spheres)

        source = self._tracks.camera_at(camera, float(stamp))
        source.move_to(pose)
        frame = without_scattered_holes(frame)
        tracks = self._tracks.step(frame, source)
        fitted = (track.hand(self.options.smoothing, self._mano_model) for track in tracks)
        hands = [hand for hand in fitted if hand is not None]
        if self._object_tracker:
            self._track_object(self._object_tracker, frame, source, hands)
        return hands

    @property
    def crops(self) -> list[Crop]:
        """Where the pose network saw a hand or a candidate in the last frame, in camera axes."""
        return [reading.crop for reading in self._tracks.readings]

    @property
    def disagreement(self) -> dict[str, float]:
        """For each camera, how many metres its hands have lately been from any other camera's."""
        return {name: camera.disagreement for name, camera in self._tracks.cameras.items()}

    @property
    def provenance(self) -> dict[str, Any]:
        """The version, weights and settings in use, as plain data."""
        second = self.estimator.second_network
        return {
            "version": __version__,
            "device": self.estimator.network.device,
            "weights": self.estimator.network.info,
            "second_weights": second and second.info,
            "detector_weights": self.detector.network.info,
            "options": asdict(self.options),
        }

    def _checked_pose(self, camera: str, world_from_camera: ArrayLike | None) -> np.ndarray:
        if not isinstance(camera, str):
            raise InputError(f"a camera's name must be text, not {camera!r}")
        if world_from_camera is not None:
            return checked_transform("world_from_camera", world_from_camera)
        if self._tracks.cameras.keys() - {camera}:
            raise InputError(
                f"camera {camera!r} needs world_from_camera, as this tracker has other cameras too"
            )
        return np.eye(4)

    def _track_object(
        self, tracker: "ObjectTracker", frame: DepthFrame, camera: Camera, hands: list[Hand]
    ) -> None:
        """One camera follows the object for as long as it sees it. Then the next one tries."""
        if camera is not self._object_camera:
            watcher = self._object_camera
            is_watched = watcher in self._tracks.cameras.values() and bool(self.objects)
            if watcher and is_watched and camera.time - watcher.time <= CONFIG.view_lifetime:
                return
            tracker.reset()
            self._object_camera = camera
        guesses = next(
            (each.object_poses for each in self._tracks.readings if each.object_poses), ()
        )
        states = [hand.transformed(camera.camera_from_world).state for hand in hands]
        held = tracker.update(frame, camera.time, guesses, states)
        self.objects = [replace(held, pose=camera.world_from_camera @ held.pose)] if held else []


def _checked_spheres(spheres: ArrayLike) -> np.ndarray:
    try:
        rows = np.array(spheres, np.float64).reshape(-1, 4)
    except (TypeError, ValueError) as error:
        raise InputError("excluded_spheres must be rows of x, y, z and radius") from error
    if not np.isfinite(rows).all():
        raise InputError("excluded_spheres holds numbers that are not finite")
    return rows
