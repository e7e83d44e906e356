"""The tracking core with its networks replaced by a script of what stands where."""

import math
from dataclasses import dataclass, field

import numpy as np

from ipnet_ros.camera.crop import Crop
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.camera.intrinsics import Intrinsics
from ipnet_ros.estimators.detector import Detection
from ipnet_ros.estimators.hypothesis import Hypothesis, Proposal
from ipnet_ros.hand.model import load_hand_model
from ipnet_ros.hand.state import MIRROR
from ipnet_ros.tracking.options import TrackerOptions
from ipnet_ros.tracking.track_set import TrackSet

FLAT = load_hand_model().rig.mean_joints - load_hand_model().rig.mean_joints.mean(axis=0)
ALONG_X = np.array([1.0, 0, 0])
# All holes, which contradict no joint. It sees 1.2 m to either side at the things' distance.
BLANK = DepthFrame(np.zeros((100, 200), np.uint16), Intrinsics(50, 50, 100, 50))


@dataclass(eq=False)
class Thing:
    x: float
    side: str = "right"
    presence: float = 8.0
    side_log_odds: float = 5.0
    error: float = 0.008
    logit: float = 1.5  # the detector's
    holding: float = -5.0
    offsets: np.ndarray = field(default_factory=FLAT.copy)  # of a right hand's joints

    @property
    def centre(self):
        return np.array([self.x, 0, 0.6])


class World:
    """It is the detector, the detector's heat map and the estimator."""

    def __init__(self, *things, **options):
        self.things, self.now = list(things), 0.0
        self.searches = self.most_runs = self.crops_read = 0
        self.tracks = TrackSet(self, self, TrackerOptions(**options))

    def detect(self, frame):
        self.searches += 1
        return self

    def detections(self, least_logit):
        things = sorted(self.things, key=lambda thing: -thing.logit)
        found = [Detection(Proposal(t.centre, ALONG_X, t.side), t.logit) for t in things]
        return [detection for detection in found if detection.logit > least_logit]

    def logit_at(self, point):
        thing = self.thing_at(point)
        return thing.logit if thing else -6.0

    def thing_at(self, point):
        near = [thing for thing in self.things if math.dist(thing.centre, point) < 0.07]
        return min(near, key=lambda thing: math.dist(thing.centre, point), default=None)

    def estimate(self, frame, proposals, budget):
        self.crops_read += len(proposals)
        self.most_runs = max(self.most_runs, len(proposals))
        return [
            self.read(thing, each) for each in proposals if (thing := self.thing_at(each.centre))
        ]

    def read(self, thing, proposal):
        return Hypothesis(
            joints=thing.offsets * MIRROR[proposal.side] + thing.centre,
            errors=np.full(21, thing.error),
            side=proposal.side,
            presence=thing.presence,
            side_log_odds=thing.side_log_odds * (1 if thing.side == proposal.side else -1),
            crop=Crop(proposal.centre, proposal.up),
            holding_log_odds=thing.holding,
        )

    def run(self, frames=1):
        """The hands of the last of so many frames."""
        for _ in range(frames):
            self.now += 1 / 30
            hands = self.show(self.now)
        return hands

    def show(self, stamp, camera="", world_from_camera=None):
        source = self.tracks.camera_at(camera, stamp)
        source.move_to(np.eye(4) if world_from_camera is None else world_from_camera)
        return [track.hand(True, None) for track in self.tracks.step(BLANK, source)]


def places(hands):
    return [round(hand.joints[:, 0].mean(), 2) for hand in hands]


def ids(hands):
    return [hand.track_id for hand in hands]
