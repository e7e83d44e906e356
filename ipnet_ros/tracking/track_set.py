"""The tracking core: takes each frame once through propose, read, measure, assign and decide."""

import math

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.estimators.hypothesis import Estimator, Hypothesis, RunBudget
from ipnet_ros.hand.skeleton import centre_of
from ipnet_ros.tracking.assignment import assign
from ipnet_ros.tracking.camera import Camera
from ipnet_ros.tracking.clock import LONGEST_GAP_S, Clock
from ipnet_ros.tracking.config import CONFIG
from ipnet_ros.tracking.measurement import Measurement, measure
from ipnet_ros.tracking.options import TrackerOptions
from ipnet_ros.tracking.proposals import Proposer
from ipnet_ros.tracking.track import Track

# A camera that has been knocked shows a hand up to about this far from where the others do.
_MISPLACED_M = 0.25


class TrackSet:
    """All tracks, and the cameras that feed them."""

    def __init__(
        self, estimator: Estimator, detector: HandDetector, options: TrackerOptions
    ) -> None:
        self._estimator = estimator
        self._options = options
        self._proposer = Proposer(detector, self._allows)
        self._hands_budgeted = max(options.max_hands, 2)
        self.excluded_spheres = np.zeros((0, 4))  # x, y, z and radius, in the world frame
        self.reset()

    @property
    def run_budget(self) -> int:
        """The most crops that the pose networks read in one frame."""
        return CONFIG.runs_per_hand * self._hands_budgeted

    def reset(self) -> None:
        self.cameras: dict[str, Camera] = {}
        self.readings: list[Hypothesis] = []  # of the latest frame, that tracks took in
        self._tracks: list[Track] = []
        self._clock = Clock()

    def camera_at(self, name: str, stamp: float) -> Camera:
        """The named camera, with its time set by a new stamp. A break in time resets the set."""
        camera = self.cameras.get(name, Camera(name))
        others = [other for other in self._live_cameras() if other is not camera]
        if self._clock.breaks_at(camera, stamp, others):
            self.reset()
            camera = Camera(name)
        self.cameras[name] = camera
        self._clock.advance(camera, stamp)
        return camera

    def step(self, frame: DepthFrame, camera: Camera) -> list[Track]:
        """Takes in a camera's frame, and returns the tracks to report, the oldest first."""
        self.readings = []
        now = self._clock.now
        is_too_late = now - camera.time > CONFIG.view_lifetime
        if not is_too_late:
            self._update(self._measure(frame, camera), camera)
        self._tracks = [track for track in self._tracks if not track.has_ended(now)]
        return [track for track in self._slot_holders() if track.is_seen]

    def _measure(self, frame: DepthFrame, camera: Camera) -> list[Measurement]:
        """Proposes crops, reads them, and returns one measurement for each hand that they show."""
        holders = self._slot_holders()
        by_priority = holders + [track for track in self._tracks if track not in holders]
        cameras = len(self._live_cameras())
        # The rest of the budget is for second looks.
        limit = 2 * self._hands_budgeted
        proposals = self._proposer.propose(frame, camera, by_priority, cameras, limit)
        hypotheses = self._estimator.estimate(frame, proposals, RunBudget(self.run_budget))
        measurements = measure(hypotheses, frame, camera)
        return [each for each in measurements if self._allows(each.best.centre)]

    def _update(self, measurements: list[Measurement], camera: Camera) -> None:
        """Gives each measurement to its track, or starts a track from it."""
        assigned = assign(self._tracks, measurements)
        for track in self._tracks:
            track.forget_views(camera, self._clock.now)
        # These are seen by other cameras, and this one may only have misplaced them.
        missed = [each for each in self._tracks if each.is_seen and each not in assigned.values()]
        for measurement in measurements:
            if owner := assigned.get(measurement):
                _note_disagreement(measurement, owner)
                owner.update(measurement)
            elif alike := next((each for each in missed if _may_be(measurement, each)), None):
                _note_disagreement(measurement, alike)
            else:
                self._tracks.append(Track(measurement))
        self.readings = [track.reading for track in self._tracks if camera in track.views]

    def _slot_holders(self) -> list[Track]:
        """The `max_hands` oldest confirmed tracks of the wanted side."""
        side = self._options.side
        wanted = [
            track
            for track in self._tracks
            if track.is_confirmed and (side == "any" or (track.side_is_sure and track.side == side))
        ]
        return sorted(wanted, key=lambda track: track.id or 0)[: self._options.max_hands]

    def _live_cameras(self) -> list[Camera]:
        oldest = self._clock.now - LONGEST_GAP_S
        return [camera for camera in self.cameras.values() if camera.time >= oldest]

    def _allows(self, centre: np.ndarray) -> bool:
        spheres = self.excluded_spheres.tolist()
        is_in_a_sphere = any(math.dist(centre, middle) < radius for *middle, radius in spheres)
        return self._options.allows(centre) and not is_in_a_sphere


def _may_be(measurement: Measurement, track: Track) -> bool:
    """Whether a camera with a wrong pose could have measured the track's hand there."""
    distance = math.dist(measurement.best.centre, centre_of(track.predict(measurement.time)))
    is_its_side = measurement.best.side == track.side
    return distance < (_MISPLACED_M if is_its_side else CONFIG.duplicate_distance)


def _note_disagreement(measurement: Measurement, track: Track) -> None:
    """Records how far a camera puts a hand from where the nearest other camera does."""
    centre = measurement.reading_as(track.side).centre
    gaps = [math.dist(centre, centre_of(view.joints)) for view in track.views.values()]
    if gaps:
        measurement.camera.note_disagreement(min(gaps))
