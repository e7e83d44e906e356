import subprocess
import sys

from ipnet_ros.evaluation.speed.clips import render_clip

PROGRAM = """
import gc, sys, numba, numpy as np
from ipnet_ros import HandTracker, Intrinsics

def compiled():
    kernels = [each for each in gc.get_objects() if type(each) is numba.core.registry.CPUDispatcher]
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

tracker, frames = HandTracker(device="cpu"), np.load(sys.argv[1], mmap_mode="r")
before = compiled()
for number, depth in enumerate(frames):
    depth = depth if number % 2 else depth / 1000
    hands = tracker.track(depth, Intrinsics(300, 300, 160, 120), number / 30)
print(len([(hand.rotations, hand.mesh) for hand in hands]), compiled() - before)
"""


def test_tracking_compiles_nothing_after_the_constructor(tmp_path):
    clip = render_clip(tmp_path, (320, 240), 2)
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, clip.path], text=True)
    assert printed.strip() == "2 set()"
