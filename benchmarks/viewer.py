"""Times the tracker with and without the viewer, while a client takes all that the page is sent."""

import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np
import typer
import viser

from ipnet_ros import HandTracker
from ipnet_ros.camera.depth import DepthFrame
from ipnet_ros.cli.options import AsJson, print_figures
from ipnet_ros.evaluation.speed.clips import FPS, VGA, Clip, render_clip
from ipnet_ros.outputs.tracked_frame import TrackedFrame
from ipnet_ros.outputs.viewer import Viewer
from ipnet_ros.sources.source import Frame

# A page joins by saying where its camera is. This one then reads, and draws nothing.
CLIENT = """
import sys, msgspec
from websockets.sync.client import connect
with connect(sys.argv[1], subprotocols=[sys.argv[2]], max_size=None, proxy=None) as page:
    page.send(msgspec.msgpack.encode(dict(
        type="ViewerCameraMessage", wxyz=(1, 0, 0, 0), position=(0, 0, 0), fov=1, near=0.01, far=9,
        image_height=480, image_width=640, look_at=(0, 0, 1), up_direction=(0, -1, 0),
    )))
    print(flush=True)
    print(sum(map(len, page)))
"""


def own_seconds() -> float:
    """A clock that stops while this thread waits for a core, so other programs do not count."""
    _, queued_ns, _ = Path("/proc/thread-self/schedstat").read_text().split()
    return time.perf_counter() - int(queued_ns) / 1e9


def play(tracker: HandTracker, clip: Clip, frames: int, is_live: bool, is_viewed: bool) -> dict:
    tracker.reset()
    seconds, client = [], None
    with ExitStack() as stack:
        if is_viewed:
            viewer = stack.enter_context(Viewer(recording=not is_live, port=0))
            arguments = (viewer.url.replace("http", "ws"), f"viser-v{viser.__version__}")
            command = [sys.executable, "-c", CLIENT, *arguments]
            client = subprocess.Popen(command, stdout=subprocess.PIPE)
            client.stdout.readline()
        first, cpu_first = time.perf_counter(), time.process_time()
        for number, depth in enumerate(islice(clip.there_and_back(), frames)):
            if is_live:
                time.sleep(max(first + number / FPS - time.perf_counter(), 0))
            started = own_seconds()
            hands = tracker.track(depth, clip.intrinsics, number / FPS)
            seconds.append(own_seconds() - started)
            if is_viewed:
                frame = Frame(DepthFrame(depth, clip.intrinsics), number * 10**9 // FPS)
                viewer.show(TrackedFrame(frame, hands))
        cpu_seconds = time.process_time() - cpu_first
    return {
        "track_median_ms": 1000 * float(np.median(seconds)),
        "track_mean_ms": 1000 * float(np.mean(seconds)),
        "all_threads_cpu_ms": 1000 * cpu_seconds / frames,
        "sent_mb": int(client.communicate()[0]) / 1e6 if client else 0.0,
    }


def main(frames: int = 200, as_json: AsJson = False) -> None:
    """A camera sends frames at 30 Hz, and a recording as fast as they are tracked."""
    tracker = HandTracker(device="cpu")
    with tempfile.TemporaryDirectory() as folder:
        clip = render_clip(Path(folder), VGA, 1)
        rows = {
            f"{kind}, {state}": play(tracker, clip, frames, kind == "camera", state == "viewed")
            for kind in ("camera", "recording")
            for state in ("alone", "viewed")
        }
    print_figures(rows, as_json)


if __name__ == "__main__":
    typer.run(main)
