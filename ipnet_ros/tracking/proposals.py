"""Step 1, propose: where in a frame to read hands, from the tracks and from the detector."""

import math
from collections.abc import Callable

import numpy as np

from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.holes import measured_share
from ipnet_ros.estimators.detector import Detection, HandDetector
from ipnet_ros.estimators.hypothesis import Proposal
from ipnet_ros.hand.skeleton import centre_of, opposite, wrist_to_knuckle
from ipnet_ros.tracking.camera import Camera
from ipnet_ros.tracking.config import CONFIG
from ipnet_ros.tracking.track import Track

# Crops keep to a grid. Otherwise a rounding error shifts the next crop onto other pixels, and a CPU
# and a GPU drift apart.
_CROP_GRID_M = 0.008
_MOST_DETECTIONS = 6
_MOST_TRIES = 2
_LOGIT_NOISE = 0.5
# A frame with this many times the pixels of the last one searched is worth a search of its own.
_FULLER_FRAME = 1.3


class Proposer:
    """Chooses each frame's crops.

    `allows` says whether a hand with a given centre, in the world frame, is one to follow.
    """

    def __init__(self, detector: HandDetector, allows: Callable[[np.ndarray], bool]) -> None:
        self._detector = detector
        self._allows = allows

    def propose(
        self, frame: DepthFrame, camera: Camera, tracks: list[Track], cameras: int, limit: int
    ) -> list[Proposal]:
        """At most `limit` proposals. Tracks come first, and detections that do not fit wait."""
        predicted = {track: _predicted(track, camera) for track in tracks}
        in_view = {track: each for track, each in predicted.items() if _is_in_view(each, frame)}
        if _is_search_due(frame, camera, tracks, cameras):
            self._search(frame, camera, in_view)

        proposals = list(in_view.values())
        proposals += [_mirrored(each) for track, each in in_view.items() if track.doubts_side]
        # The detector's side is only a guess, so each detection is read as both.
        while camera.waiting and len(proposals) + 2 <= limit:
            detected = camera.waiting.pop(0)
            proposals += [detected, _mirrored(detected)]
        return proposals[:limit]

    def _search(self, frame: DepthFrame, camera: Camera, in_view: dict[Track, Proposal]) -> None:
        """Runs the detector, and queues what it finds that is not being tracked well already."""
        camera.heat_map = self._detector.detect(frame)
        camera.searched_at = camera.time
        camera.waiting = []
        camera.measured_share = measured_share(frame)
        # A hand that is missing is worth every try.
        memory = 0.0 if _misses_a_hand(list(in_view)) else CONFIG.retry_interval
        oldest = camera.time - memory
        camera.tried = [(time, detection) for time, detection in camera.tried if time > oldest]

        well_tracked = [each for track, each in in_view.items() if track.is_well_read]
        for detection in camera.heat_map.detections(CONFIG.detection_threshold):
            place = detection.proposal
            is_queued = any(_are_near(place, each) for each in camera.waiting)
            if is_queued or not _is_worth_reading(detection, camera, well_tracked):
                continue
            if self._allows(camera.to_world(place.centre)):
                camera.waiting.append(place)
                camera.tried.append((camera.time, detection))
            if len(camera.waiting) == _MOST_DETECTIONS:
                break


def _misses_a_hand(tracks: list[Track]) -> bool:
    """Whether a hand is lost or poorly read, or touches one that has no track."""
    confirmed = [track for track in tracks if track.is_confirmed]
    touches_another = len(confirmed) == 1 and confirmed[0].reading.touching_log_odds > 0
    return touches_another or not all(track.is_well_read for track in confirmed)


def _is_worth_reading(detection: Detection, camera: Camera, well_tracked: list[Proposal]) -> bool:
    """Whether a reading could find something new there."""
    place = detection.proposal
    earlier = [each for _, each in camera.tried if _are_near(place, each.proposal)]
    sides_there = [each.side for each in well_tracked if _are_near(place, each)]
    if sides_there:
        # The other side at a tracked hand may be a second hand, though mostly it is a mistake.
        return place.side not in sides_there and not earlier
    fruitless_tries = sum(detection.logit < each.logit + _LOGIT_NOISE for each in earlier)
    return fruitless_tries < _MOST_TRIES


def _is_search_due(frame: DepthFrame, camera: Camera, tracks: list[Track], cameras: int) -> bool:
    """Every frame while a hand is missing, every second one with no hand, and else seldom."""
    confirmed = [track for track in tracks if track.is_confirmed]
    since_search = camera.time - camera.searched_at
    if camera.waiting:
        return since_search >= CONFIG.search_interval
    if not all(track.is_seen for track in confirmed):
        return True
    if confirmed:
        return since_search >= CONFIG.search_interval * cameras
    # An emitter that is on in every second frame must not always be off in those that are searched.
    is_fuller = measured_share(frame) > _FULLER_FRAME * camera.measured_share
    return since_search >= CONFIG.search_interval / 4 or is_fuller


def _predicted(track: Track, camera: Camera) -> Proposal:
    """Where the track's hand will be in this camera's new frame."""
    joints = camera.from_world(track.predict(camera.time))
    centre, up = np.rint(np.array([centre_of(joints), wrist_to_knuckle(joints)]) / _CROP_GRID_M)
    return Proposal(centre * _CROP_GRID_M, up * _CROP_GRID_M, track.side)


def _is_in_view(proposal: Proposal, frame: DepthFrame) -> bool:
    """Whether any of a hand there could be in the image."""
    if proposal.centre[2] <= CONFIG.duplicate_distance:
        return False
    u, v = frame.intrinsics.project(proposal.centre).tolist()
    margin = frame.intrinsics.fx * CONFIG.duplicate_distance / proposal.centre[2]
    return -margin < u < frame.width + margin and -margin < v < frame.height + margin


def _mirrored(proposal: Proposal) -> Proposal:
    return proposal._replace(side=opposite(proposal.side))


def _are_near(first: Proposal, second: Proposal) -> bool:
    return math.dist(first.centre, second.centre) < CONFIG.duplicate_distance
