"""The simulator as a source, to try the tracker without a camera."""

from collections.abc import Iterator

from ipnet_ros.simulation.sequence import Sequence
from ipnet_ros.sources.correction import corrected
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.source import DEFAULT_FPS, Faults, Frame, Source

_SECONDS = 7  # One round of the script's gestures.


class SimulatorSource(Source):
    """A right hand that makes gestures: the scene that `ipnet simulate` writes by default."""

    name = "the simulator"

    def __init__(self, options: ReadOptions) -> None:
        options.refuse(
            "pattern", "topic", "camera_info_topic", "camera_info", because="sim has no files"
        )
        self._options = options
        self._sequence = Sequence(script="gestures")
        self.fps = options.fps or DEFAULT_FPS
        self.frame_count: int = max(1, round(_SECONDS * self.fps))

    def frames(self, faults: Faults) -> Iterator[Frame]:
        for number in range(self.frame_count):
            seconds = number / self.fps
            depth = self._sequence.frame(seconds).depth
            image = corrected(depth, self._sequence.intrinsics, self._options)
            yield Frame(image, round(seconds * 10**9))
