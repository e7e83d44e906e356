"""Depth frames in, hands out."""

import math
from dataclasses import asdict
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ipnet_ros import __version__
from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.errors import InputError
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.estimators.observation import Region
from ipnet_ros.runtime import load_network
from ipnet_ros.tracking.association import TrackSet
from ipnet_ros.tracking.estimator_choice import make_estimator, weights_path
from ipnet_ros.tracking.hand import Hand
from ipnet_ros.tracking.options import TrackerOptions
from ipnet_ros.tracking.track import compile_fit

if TYPE_CHECKING:
    from ipnet_ros.objects.tracker import HeldObject

# After a longer gap, a hand in the same place may well be someone else's.
LONGEST_GAP_S = 1.0
_NOMINAL_FRAME_S, _SHORTEST_FRAME_S = 1 / 30, 1e-3


class HandTracker:
    """Follows hands through one camera's frames. The keywords are the fields of `TrackerOptions`."""

    def __init__(self, **keywords: Any) -> None:
        self.options = options = TrackerOptions.from_keywords(keywords)
        self.estimator = make_estimator(options)
        detector_path = weights_path(options.detector_weights, "detector")
        # Its input's size comes with the first frame, when it is too late to record a CUDA graph.
        self._detector = HandDetector(load_network(detector_path, "cpu", "detector"))
        self._mano_model = None
        if options.mano_path:
            from ipnet_ros.hand.mano import load_mano

            self._mano_model = load_mano(options.mano_path)
        self._object_tracker = None
        if options.object:
            from ipnet_ros.objects.tracker import ObjectTracker

            self._object_tracker = ObjectTracker(options.object)
        self._warm_up()
        self.reset()

    def reset(self) -> None:
        """Forgets every hand and the object. Ids are not reused."""
        self._tracks = TrackSet(self.estimator, self._detector, self.options)
        self._stamp, self._now = math.nan, 0.0
        self.objects: list[HeldObject] = []  # the named object, if the last frame showed it
        if self._object_tracker:
            self._object_tracker.reset()

    def track(self, depth: np.ndarray, intrinsics: Intrinsics, stamp: float) -> list[Hand]:
        """The hands in `depth` (uint16 millimetres or floating-point metres), oldest first. `stamp` is in seconds."""
        frame = DepthFrame(depth, intrinsics)
        self._advance_to(stamp)
        tracks = self._tracks.step(frame, self._now)
        fitted = (track.hand(self.options.smoothing, self._mano_model) for track in tracks)
        hands = [hand for hand in fitted if hand is not None]
        if self._object_tracker:
            guesses = next(
                (
                    track.observation.object_poses
                    for track in tracks
                    if track.observation.object_poses
                ),
                (),
            )
            held = self._object_tracker.update(
                frame, self._now, guesses, [hand.state for hand in hands]
            )
            self.objects = [held] if held else []
        return hands

    @property
    def crops(self) -> list[Crop]:
        """Where the pose network last saw a hand or a candidate for one."""
        return self._tracks.crops

    @property
    def provenance(self) -> dict[str, Any]:
        """The version, weights and settings in use, as plain data."""
        second = self.estimator.second_network
        return {
            "version": __version__,
            "device": self.estimator.network.device,
            "weights": self.estimator.network.info,
            "second_weights": second and second.info,
            "detector_weights": self._detector.network.info,
            "options": asdict(self.options),
        }

    def _advance_to(self, stamp: float) -> None:
        if not isinstance(stamp, Real) or not math.isfinite(stamp):
            raise InputError(f"the stamp must be a finite number of seconds, not {stamp!r}")
        elapsed = float(stamp) - self._stamp
        if not 0 <= elapsed <= LONGEST_GAP_S:
            self.reset()
        else:
            # Some drivers stamp every frame with zero.
            self._now += max(elapsed, _SHORTEST_FRAME_S) if elapsed else _NOMINAL_FRAME_S
        self._stamp = float(stamp)

    def _warm_up(self) -> None:
        """Runs each compiled loop once, so that the first hand is as quick as the rest."""
        frame = DepthFrame(np.full((48, 64), 500, np.uint16), Intrinsics(60, 60, 32, 24))
        centre = np.array([0.0, 0.0, 0.5])
        frame.intrinsics.project(centre)
        self._detector.detect(frame)
        compile_fit(
            self.estimator.estimate(frame, [Region(centre, np.array([0.0, -1.0, 0.0]), "right")])[0]
        )
