import pytest
from support.recordings import LENS, numbered, numbers, write_folder

from ipnet_ros.sources import remembered
from ipnet_ros.sources.opening import open_recording
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.source import Faults


@pytest.mark.parametrize(("room", "second_reading"), [(3, [0, 1, 2]), (2, [0, 2])])
def test_only_a_whole_reading_that_fits_is_kept(tmp_path, monkeypatch, room, second_reading):
    monkeypatch.setattr(remembered, "_MOST_BYTES", room * 2 * LENS.width * LENS.height)
    write_folder(tmp_path, map(numbered, range(3)))
    source = remembered.RememberedSource(open_recording(tmp_path, ReadOptions()))
    next(source.frames(Faults()))
    assert numbers(source.frames(Faults())) == [0, 1, 2]
    (tmp_path / "000001.png").write_bytes(b"")
    assert numbers(source.frames(Faults())) == second_reading
