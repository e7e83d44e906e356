"""Keeps the set of tracks: follows them, ends them, and starts new ones from the detector."""

import math

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.estimators.detector import Detection, HandDetector
from ipnet_ros.estimators.observation import Estimator, Observation, Region
from ipnet_ros.estimators.reading import read_as_other_side, read_hands, read_new_hand
from ipnet_ros.tracking.options import TrackerOptions
from ipnet_ros.tracking.track import Track

WAIT_FOR_LOST_S = 0.2
# Seconds between detector runs: every second and every seventh frame at 30 Hz.
_SEARCH_WHEN_IDLE_S, _SEARCH_WHEN_TRACKING_S = 0.05, 0.22
_CANDIDATES_PER_SEARCH = 3
_LEAST_PRESENCE = -0.5
# What the detector's logit adds to a candidate's log odds. Set on simulated scenes, leaning against false hands.
_DETECTOR_WEIGHT, _DETECTOR_BIAS = 2.2, -4.0
_LEAST_CONFIDENCE, _SHAKY_CONFIDENCE = 0.12, 0.5
# Between centres: a detection this near a track is that hand, and two readings this near are one hand.
_CLAIMED_M, _SAME_HAND_M = 0.08, 0.045
# How far a hand may be from where it was lost and still keep its id.
_REJOIN_M = 0.12
_MUCH_BETTER = 0.8
# No detection speaks for a partner, and an imagined one mostly expects to be farther off than this.
_BELIEVABLE_PARTNER_M = 0.025
# With no hand to follow there is time to try other guesses for the best detection, down to this logit.
_WORTH_GUESSING_WHEN_IDLE = -0.9
# A detection that proved to be no hand is passed over for a while, unless it moves or its logit grows by this much.
_DISMISSED_S, _DISMISSED_M, _STRONGER = 1.0, 0.04, 0.5


class TrackSet:
    def __init__(
        self, estimator: Estimator, detector: HandDetector, options: TrackerOptions
    ) -> None:
        self._estimator, self._detector, self._options = estimator, detector, options
        self._tracks: list[Track] = []
        self._searched_at = -math.inf
        self._dismissed: list[tuple[float, Detection]] = []

    @property
    def crops(self) -> list[Crop]:
        return [track.observation.crop for track in self._tracks]

    def step(self, frame: DepthFrame, now: float) -> list[Track]:
        """The tracks to report for this frame, oldest first. `now` always increases."""
        has_free_slot = len(self._slot_holders()) < self._options.max_hands
        regions = [track.expected_region(now, has_free_slot) for track in self._tracks]
        for track, observation in zip(
            self._tracks, read_hands(self._estimator, frame, regions), strict=True
        ):
            self._continue(track, frame, observation, now)
        self._adopt_partners(now)
        self._prune(now)
        if self._should_search(now):
            self._search(frame, now)
            self._adopt_partners(now)
            self._prune(now)
        return [track for track in self._slot_holders() if track.seen_at == now]

    def _slot_holders(self) -> list[Track]:
        side = self._options.side
        wanted = [
            track
            for track in self._tracks
            if track.id is not None
            and (side == "any" or (track.side_is_sure and track.observation.side == side))
        ]
        return sorted(wanted, key=lambda track: track.id or 0)[: self._options.max_hands]

    def _is_hand(self, observation: Observation) -> bool:
        is_plausible = (
            observation.presence > _LEAST_PRESENCE and observation.confidence > _LEAST_CONFIDENCE
        )
        return is_plausible and self._options.allows(observation.region.centre)

    def _continue(
        self, track: Track, frame: DepthFrame, observation: Observation, now: float
    ) -> None:
        if observation.presence > _LEAST_PRESENCE:
            # Read as the other side, it would only show its partner.
            is_in_doubt = track.doubts_side and observation.partner is None
            mirrored = (
                read_as_other_side(self._estimator, frame, observation) if is_in_doubt else None
            )
            observation = track.vote_on_side(observation, mirrored)
        if self._is_hand(observation):
            track.update(observation, now)

    def _adopt_partners(self, now: float) -> None:
        """To the detector, clasped hands are one."""
        for track in [track for track in self._tracks if track.seen_at == now]:
            partner = track.observation.partner
            if partner is None or not self._is_hand(partner):
                continue
            seen = [other for other in self._tracks if other.seen_at == now and other is not track]
            if self._nearest(partner.region.centre, _CLAIMED_M, seen):
                continue
            lost = [
                other
                for other in self._tracks
                if other.seen_at < now and other.observation.side == partner.side
            ]
            if rejoined := self._nearest(partner.region.centre, _REJOIN_M, lost):
                rejoined.update(partner, now)
            elif partner.error < _BELIEVABLE_PARTNER_M:
                self._tracks.append(Track(partner, None, now, 0.0))

    def _prune(self, now: float) -> None:
        kept: list[Track] = []
        for track in self._tracks:
            may_wait = track.id is not None and now - track.seen_at <= WAIT_FOR_LOST_S + 1e-6
            is_alive = not track.is_given_up and (track.seen_at == now or may_wait)
            if is_alive and not any(
                older.seen_at == now and _are_one(older, track) for older in kept
            ):
                kept.append(track)
        self._tracks = kept

    def _should_search(self, now: float) -> bool:
        holders = self._slot_holders()
        if any(track.seen_at < now for track in holders):
            return True
        is_shaky = any(track.observation.confidence < _SHAKY_CONFIDENCE for track in holders)
        if len(holders) >= self._options.max_hands and not is_shaky:
            return False
        return now - self._searched_at >= (
            _SEARCH_WHEN_TRACKING_S if holders else _SEARCH_WHEN_IDLE_S
        )

    def _search(self, frame: DepthFrame, now: float) -> None:
        self._searched_at, tried = now, 0
        self._dismissed = [
            (time, refused) for time, refused in self._dismissed if now - time < _DISMISSED_S
        ]
        for detection in self._detector.detect(frame):
            region = detection.region
            if self._is_dismissed(detection):
                continue
            owner = self._nearest(
                region.centre, _CLAIMED_M, [track for track in self._tracks if track.seen_at == now]
            )
            if owner is not None and owner.observation.confidence >= _SHAKY_CONFIDENCE:
                continue
            if (
                tried < _CANDIDATES_PER_SEARCH + self._options.max_hands - 2
                and self._options.allows(region.centre)
            ):
                tried += 1
                if owner is None:
                    self._start_or_rejoin(frame, detection, now, is_best=tried == 1)
                else:
                    self._second_opinion(owner, frame, region, now)

    def _is_dismissed(self, detection: Detection) -> bool:
        """A weak detection is read once, and a likely one twice."""
        centre = detection.region.centre
        logits = [
            old.logit
            for _, old in self._dismissed
            if math.dist(old.region.centre, centre) < _DISMISSED_M
        ]
        if detection.is_likely:
            return sum(detection.logit < logit + _STRONGER for logit in logits) >= 2
        return bool(logits)

    def _second_opinion(self, track: Track, frame: DepthFrame, region: Region, now: float) -> None:
        """A crop taken from a wrong pose can give the same wrong pose for ever; the detector's does not."""
        fresh = read_hands(self._estimator, frame, [region._replace(side=track.observation.side)])[
            0
        ]
        is_near = math.dist(fresh.region.centre, track.centre) < _CLAIMED_M
        if (
            is_near
            and self._is_hand(fresh)
            and fresh.error < _MUCH_BETTER * track.observation.error
        ):
            track.update(fresh, now)

    def _start_or_rejoin(
        self, frame: DepthFrame, detection: Detection, now: float, is_best: bool
    ) -> None:
        has_time = is_best and not self._slot_holders()
        is_thorough = detection.is_likely or (
            has_time and detection.logit > _WORTH_GUESSING_WHEN_IDLE
        )
        starts = [detection.region, *(detection.other_guesses if is_thorough else ())]
        readings = read_new_hand(self._estimator, frame, starts, detection.is_likely)
        if readings is None or not self._is_hand(readings[0]):
            self._dismissed.append((now, detection))
            return
        best, worst = readings
        centre = best.region.centre
        seen = [track for track in self._tracks if track.seen_at == now]
        if self._nearest(centre, _CLAIMED_M, seen):
            return
        lost = [track for track in self._tracks if track.seen_at < now]
        same_side = [track for track in lost if track.observation.side == best.side]
        if rejoined := self._nearest(centre, _REJOIN_M, same_side):
            rejoined.update(best, now)
        elif misread := self._nearest(
            centre, _CLAIMED_M, [track for track in lost if track.side_is_sure]
        ):
            # One frame that reads as the other side does not outweigh a track's votes.
            self._continue(misread, frame, worst, now)
        else:
            self._tracks.append(
                Track(best, worst, now, _DETECTOR_WEIGHT * detection.logit + _DETECTOR_BIAS)
            )
            if self._tracks[-1].is_given_up:
                self._dismissed.append((now, detection))

    @staticmethod
    def _nearest(centre: np.ndarray, within: float, tracks: list[Track]) -> Track | None:
        nearest = min(tracks, key=lambda track: math.dist(track.centre, centre), default=None)
        return nearest if nearest and math.dist(nearest.centre, centre) < within else None


def _are_one(first: Track, second: Track) -> bool:
    a, b = first.observation, second.observation
    return math.dist(first.centre, second.centre) < _SAME_HAND_M and not (
        a.is_beside(b) or b.is_beside(a)
    )
