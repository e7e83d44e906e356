"""Plays a bag's /tf and /tf_static into a transform buffer, in step with its images."""

from ipnet_ros.errors import InputError
from ipnet_ros.geometry.transform_buffer import TransformBuffer
from ipnet_ros.sources.bag_reader import BagMessage, BagReader
from ipnet_ros.sources.source import Faults

_TYPES = ("tf2_msgs/msg/TFMessage", "tf/msg/tfMessage")  # The second is early ROS 1's.


class BagTransforms:
    """`bag` must be a reader of its own, as it runs ahead of the one that reads the images."""

    def __init__(self, bag: BagReader, buffer: TransformBuffer, faults: Faults) -> None:
        self._bag = bag
        self._buffer = buffer
        self._faults = faults
        topics = {each.topic for each in bag.connections if each.msgtype in _TYPES}
        self._static_topics = {topic for topic in topics if topic.endswith("tf_static")}
        # A recorder may hear of a static transform seconds after the first image. So each holds
        # from the start, with its earliest value, until the bag reaches a later one.
        for message in reversed(list(bag.messages(Faults(), self._static_topics))):
            self._add(message, Faults())
        # The images' reader reports damage to the bag itself.
        self._messages = bag.messages(Faults(), topics)
        self._next = next(self._messages, None)

    def play_until(self, received_ns: int) -> None:
        """Adds every message that the recorder had received by then."""
        while self._next and self._next.received_ns <= received_ns:
            self._add(self._next, self._faults)
            self._next = next(self._messages, None)

    def _add(self, message: BagMessage, faults: Faults) -> None:
        is_static = message.connection.topic in self._static_topics
        try:
            self._buffer.add_message(self._bag.deserialise(message), is_static)
        except InputError as error:
            faults.add(f"{message.place}: {error}")
