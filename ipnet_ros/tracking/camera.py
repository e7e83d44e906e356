"""What the tracker knows of each camera: its clock, its pose and its last search."""

import math
from dataclasses import dataclass, field

import numpy as np

from ipnet_ros.estimators.detector import Detection, HeatMap
from ipnet_ros.estimators.hypothesis import Proposal
from ipnet_ros.geometry.transforms import inverted, transform_points

NOMINAL_PERIOD_S = 1 / 30
_DISAGREEMENT_MEMORY_S = 1.0


@dataclass(eq=False)
class Camera:
    """One camera's state between its frames."""

    name: str
    world_from_camera: np.ndarray = field(default_factory=lambda: np.eye(4))
    camera_from_world: np.ndarray = field(default_factory=lambda: np.eye(4))

    stamp: float = math.nan  # of its latest frame, on its own clock
    time: float = -math.inf  # of that frame, on the tracker's clock
    went_back_at: float = -math.inf  # when its stamps last did, on the tracker's clock
    period: float = NOMINAL_PERIOD_S  # the usual time between its frames

    searched_at: float = -math.inf
    measured_share: float = 0.0  # of the pixels of the frame that was last searched
    heat_map: HeatMap | None = None
    waiting: list[Proposal] = field(default_factory=list)  # detections that have not been read yet
    tried: list[tuple[float, Detection]] = field(default_factory=list)  # recent ones, with times

    disagreement: float = 0.0  # metres, of late, between its hands and the nearest other camera's
    compared_at: float = 0.0

    def move_to(self, world_from_camera: np.ndarray) -> None:
        """Sets its pose for the coming frame."""
        self.world_from_camera = world_from_camera
        self.camera_from_world = inverted(world_from_camera)

    def note_disagreement(self, distance: float) -> None:
        """Takes in how far its latest reading of a hand is from the nearest other camera's."""
        gain = min((self.time - self.compared_at) / _DISAGREEMENT_MEMORY_S, 0.5)
        self.disagreement += gain * (distance - self.disagreement)
        self.compared_at = self.time

    def to_world(self, points: np.ndarray) -> np.ndarray:
        return transform_points(self.world_from_camera, points)

    def from_world(self, points: np.ndarray) -> np.ndarray:
        return transform_points(self.camera_from_world, points)
