"""A recording that is read several times, and decoded only once if it is short."""

from collections.abc import Iterator, Mapping

from ipnet_ros.sources.source import Faults, Frame, Source

_MOST_BYTES = 256 * 2**20  # 14 s of 640 x 480 at 30 Hz


class RememberedSource(Source):
    """Keeps the frames of the first whole reading, if they fit. Only that one reports faults."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._frames: list[Frame] | None = None
        self.name, self.fps, self.frame_count = source.name, source.fps, source.frame_count
        self.remarks, self.provenance = source.remarks, source.provenance

    @property
    def cameras(self) -> Mapping[str, Source]:
        return self._source.cameras

    def frames(self, faults: Faults) -> Iterator[Frame]:
        if self._frames is not None:
            yield from self._frames
            return
        kept, size = [], 0
        for frame in self._source.frames(faults):
            size += frame.image.depth.nbytes
            kept.append(frame)
            if size > _MOST_BYTES:
                kept.clear()
            yield frame
        if size <= _MOST_BYTES:
            self._frames = kept
