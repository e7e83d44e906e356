"""Simulated demonstrations: as recordings, and as the tracks that a perfect tracker would give."""

import json
from dataclasses import replace
from functools import cache

import numpy as np

from ipnet_ros import load_transforms
from ipnet_ros.geometry.transforms import inverted, transform_points
from ipnet_ros.outputs.demonstrations.sightings import Sighting
from ipnet_ros.outputs.demonstrations.tracks import Tracks
from ipnet_ros.simulation.motion.pick_and_place import WORLD_FROM_BASE
from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.sources.source import DEFAULT_FRAME_ID
from ipnet_ros.tracking.hand import Hand

FPS = 30
TABLE_POINTS = np.mgrid[0.2:0.8:0.02, -0.4:0.4:0.02, 0:1].reshape(3, -1).T


@cache
def task():
    return Sequence(100, "pick_and_place").task


@cache
def true_hand(frame, side="right"):
    """In the robot's frame."""
    state = task().arm(side, frame / FPS).hand
    still, holding = np.zeros(3), task().is_holding(frame / FPS)
    track_id = 1 if side == "right" else 2
    hand = Hand(track_id, state, 0.99, np.full(21, 0.005), True, False, still, still, None, holding)
    return hand.transformed(inverted(WORLD_FROM_BASE))


def true_tracks(frames=150, sides=("right",), unseen=(), at_edge=(), changes=lambda frame: {}):
    """`changes(frame)` gives the fields of the hand that differ from the truth."""
    sightings = []
    for frame in sorted(set(range(frames)) - set(unseen)):
        for side in sides:
            hand = true_hand(frame, side)
            hand = replace(hand, **changes(frame)) if changes(frame) else hand
            sightings.append(Sighting(frame / FPS, hand, frame in at_edge))
    return Tracks(sightings, [], 0, (frames - 1) / FPS, FPS, "base_link", TABLE_POINTS, [])


def recorded_truth(folder):
    """For each frame: its stamp, the point between the fingertips in base_link, and `holding`."""
    lines = [json.loads(line) for line in (folder / "truth.jsonl").read_text().splitlines()]
    pose = load_transforms(folder / "transforms.yaml").lookup("base_link", DEFAULT_FRAME_ID)
    tips = np.array([line["hands"][0]["joints"] for line in lines])[:, [4, 8]]
    return (
        np.array([line["stamp"] for line in lines]),
        transform_points(pose, tips.mean(axis=1)),
        np.array([line["hands"][0]["holding"] for line in lines]),
    )
