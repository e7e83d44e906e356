"""One camera or several as a single source, whose frames know their place in the world."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.geometry.transform_buffer import Transform
from ipnet_ros.sources.bag import BagSource
from ipnet_ros.sources.bag_reader import BagReader
from ipnet_ros.sources.bag_transforms import BagTransforms
from ipnet_ros.sources.opening import open_source
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.placement import Placement, PlacementOptions, Placer
from ipnet_ros.sources.source import DEFAULT_FRAME_ID, Faults, Frame, Source

# A transform may have been recorded after its image. The bag is read ahead in these steps.
_LOOK_AHEAD_NS = range(0, 10**9 + 1, 5 * 10**7)
_LONGEST_HEAD_START_S = 5.0


class NamedCamera(Source):
    """A source under the name of its optical frame. `frame_id` replaces its images' own."""

    def __init__(self, source: Source, frame_id: str | None) -> None:
        self.source = source
        self._frame_id = frame_id
        self.fps, self.frame_count = source.fps, source.frame_count
        self.first_frame = next(source.frames(Faults())) if source.frame_count else None
        own_id = self.first_frame.frame_id if self.first_frame else DEFAULT_FRAME_ID
        self.name = (frame_id or own_id).lstrip("/")

    def frames(self, faults: Faults) -> Iterator[Frame]:
        for frame in self.source.frames(faults):
            yield replace(frame, frame_id=self._frame_id or frame.frame_id)


def open_cameras(
    names: Sequence[str],
    options: ReadOptions,
    stack: ExitStack,
    *,
    topics: Sequence[str] = (),
    frame_ids: Sequence[str] = (),
    known: Sequence[Transform] = (),
    should_stop: Callable[[], bool] = lambda: False,
) -> list[NamedCamera]:
    """Opens a camera for each source, or for each of one bag's `topics`, until `stack` closes.

    A folder's images name no frame. Its own name serves if there are several cameras, or if a
    `known` transform has that name.
    """
    count = max(len(names), len(topics))
    if len(names) not in (1, count) or len(topics) not in (0, 1, count):
        raise OptionError(
            f"there are {len(names)} sources, but --topic is given {len(topics)} times"
        )
    if len(frame_ids) not in (0, count):
        raise OptionError(f"give --frame-id once for each of the {count} cameras, or not at all")
    if count > 1:
        options.refuse("camera_info", "camera_info_topic", because="each camera needs its own")
    known_frames = {frame for each in known for frame in (each.parent, each.child)}

    cameras = []
    for number in range(count):
        name = names[number % len(names)]
        topic = topics[number % len(topics)] if topics else None
        source = open_source(name, replace(options, topic=topic), should_stop)
        stack.callback(source.close)
        if count > 1 and source.frame_count is None:
            raise OptionError(f"{name} is live; only the ROS node follows several live cameras")
        frame_id = frame_ids[number] if frame_ids else None
        own_name = Path(name).absolute().name
        if not isinstance(source, BagSource) and (count > 1 or own_name in known_frames):
            frame_id = frame_id or own_name
        cameras.append(NamedCamera(source, frame_id))
    if len({camera.name for camera in cameras}) < count:
        listed = ", ".join(repr(camera.name) for camera in cameras)
        raise OptionError(f"the cameras' frames are {listed}; tell them apart with --frame-id")
    return cameras


def bag_paths(cameras: Sequence[NamedCamera]) -> list[Path]:
    """The bags that the cameras are read from, each once."""
    sources = [camera.source for camera in cameras]
    return list(dict.fromkeys(each.bag.path for each in sources if isinstance(each, BagSource)))


class Rig(Source):
    """The cameras' frames in the order of time, each with its `placement`.

    `pinned` are the transforms from the user's files. The bags' own TF gives the rest.
    """

    def __init__(
        self, cameras: Sequence[NamedCamera], options: PlacementOptions, pinned: Sequence[Transform]
    ) -> None:
        self._cameras = cameras
        self._options = options
        self._pinned = pinned
        sources = [camera.source for camera in cameras]
        self.remarks = list(dict.fromkeys(remark for each in sources for remark in each.remarks))
        self.fps = max(source.fps for source in sources)
        self.frame_count = sum(source.frame_count or 0 for source in sources) or None
        if len(cameras) == 1:
            self.name, own = sources[0].name, sources[0].provenance
        else:
            self.name = ", ".join(camera.name for camera in cameras)
            own = {"cameras": {each.name: dict(each.source.provenance) for each in cameras}}
            self._remark_on_clocks()
        static = [each._asdict() for each in pinned if each.stamp is None]
        self.provenance = {**own, "placement": vars(options), "transforms": static}

    @property
    def cameras(self) -> dict[str, Source]:
        is_alone = len(self._cameras) == 1
        return {"" if is_alone else camera.name: camera.source for camera in self._cameras}

    def frames(self, faults: Faults) -> Iterator[Frame]:
        placer = Placer(self._options, self._pinned, len(self._cameras))
        with ExitStack() as stack:
            players = [
                BagTransforms(stack.enter_context(closing(BagReader(path))), placer.buffer, faults)
                for path in bag_paths(self._cameras)
                if placer.needs_transforms
            ]
            for frame in self._merged(faults):
                yield replace(frame, placement=_place(frame, placer, players))

    def check_poses(self) -> None:
        """Raises if a recorded camera has no pose for any of its frames."""
        placer = Placer(self._options, self._pinned, len(self._cameras))
        if not placer.needs_transforms or self.frame_count is None:
            return
        reasons = dict.fromkeys(self.cameras, "")  # of the cameras that have had no pose yet
        for frame in self.frames(Faults()):
            if not frame.placement.fault:
                reasons.pop(frame.camera, None)
            elif frame.camera in reasons:
                reasons[frame.camera] = frame.placement.fault
            if not reasons:
                return
        raise InputError(f"no frame can be placed, as {next(iter(reasons.values()))}")

    def _merged(self, faults: Faults) -> Iterator[Frame]:
        def named(name: str, camera: NamedCamera) -> Iterator[Frame]:
            return (replace(frame, camera=name) for frame in camera.frames(faults))

        streams = map(named, self.cameras, self._cameras)
        # One bag's frames keep the order in which they came, whatever a camera's own clock does.
        is_one_bag = len(bag_paths(self._cameras)) == 1 and all(
            isinstance(source, BagSource) for source in self.cameras.values()
        )
        return heapq.merge(*streams, key=attrgetter("arrival_ns" if is_one_bag else "stamp_ns"))

    def _remark_on_clocks(self) -> None:
        starts = [camera.first_frame.stamp for camera in self._cameras if camera.first_frame]
        if (apart := max(starts) - min(starts)) > _LONGEST_HEAD_START_S:
            remark = f"The cameras start {apart:.0f} s apart; their stamps must be on one clock."
            self.remarks = [*self.remarks, remark]


def _place(frame: Frame, placer: Placer, players: Sequence[BagTransforms]) -> Placement:
    for ahead_ns in _LOOK_AHEAD_NS:
        for player in players:
            player.play_until(frame.arrival_ns + ahead_ns)
        placement = placer.place(frame.frame_id, frame.stamp)
        if not placement.fault or not players:
            break
    return placement
