"""Feeds the tracking node at 30 Hz with faults mixed in, and checks all that it publishes.

python benchmarks/soak.py --minutes 30
"""

import argparse
import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "test"))

from support.ros import NodeProcess, Probe, isolated_ros
from support.soak import Soak

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--minutes", type=float, default=30)
minutes = parser.parse_args().minutes

with isolated_ros(), NodeProcess("hand_pose_node", device="cpu") as node, Probe() as probe:
    soak = Soak(probe, node, frames_between_faults=90, real_time=True)
    soak.run(frames=round(minutes * 60 * 30))
    print(json.dumps(soak.figures(), indent=2))
    failures = soak.failures()
sys.exit("\n".join(failures) or 0)
