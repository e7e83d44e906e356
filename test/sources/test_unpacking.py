import sqlite3
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
import zstandard
from support.recordings import DEPTH, camera_messages, header, numbered, numbers, read, write_bag

from ipnet_ros.outputs.messages.sensors import make_image


@pytest.mark.parametrize("declares_size", [True, False])
def test_a_message_that_would_unpack_past_the_image_limit_is_skipped(tmp_path, declares_size):
    bag = write_bag(tmp_path, "sqlite3", camera_messages(map(numbered, range(3))), "MESSAGE")
    packer = zstandard.ZstdCompressor(1).compressobj(size=200 * 2**20 if declares_size else -1)
    huge = b"".join(packer.compress(bytes(2**20)) for _ in range(200)) + packer.flush()
    with closing(sqlite3.connect(bag / "input.db3")) as database, database:
        database.execute("UPDATE messages SET data = ? WHERE id = 3", [huge])

    tracemalloc.start()
    frames, faults = read(bag)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert numbers(frames) == [0, 2]
    assert "past the limit" in faults.first[0]
    assert peak_bytes < 20 * 2**20


@pytest.mark.parametrize(("kind", "compression"), [("mcap", "STORAGE"), ("ros1", "LZ4")])
def test_a_chunk_past_the_limit_ends_the_reading(tmp_path, monkeypatch, kind, compression):
    monkeypatch.setattr("ipnet_ros.sources.unpacking.MAX_UNPACKED_BYTES", 2**21)
    large = make_image(header(30), np.zeros((2000, 2000), np.uint16), "16UC1")
    messages = [*camera_messages(map(numbered, range(30))), (DEPTH, 30, large)]
    frames, faults = read(write_bag(tmp_path, kind, messages, compression))
    assert len(frames) >= 27
    assert "past the limit" in faults.first[0]
