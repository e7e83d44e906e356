import json
import os
import shutil
import signal
import threading
import time

import pytest
from support.commands import figures_of, run
from support.files import change_times

NAMES = ("a", "b", "c")


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("takes")
    for seed, name in enumerate(NAMES):
        assert (
            run("simulate", folder / name, "--frames", 8, "--seed", seed, "--script", "wave") == 0
        )
    return [folder / name for name in NAMES]


def contents(folder):
    """Every file's content, but for how long the run took."""
    files = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*")}
    for name in [name for name in files if name.endswith(".meta.json")]:
        files[name] = json.loads(files[name])
        del files[name]["result"]["seconds"]
    return files


@pytest.mark.usefixtures("in_this_process")
def test_a_bad_recording_costs_only_itself_and_a_second_run_does_the_rest(takes, tmp_path, capsys):
    bad, output = tmp_path / "bad", tmp_path / "hands"
    bad.mkdir()
    assert run("track", takes[0], bad, "-o", output) == 3
    assert "bad has no depth images" in capsys.readouterr().err
    before = change_times(output)
    assert sorted(os.listdir(output)) == ["a.jsonl", "a.jsonl.meta.json"]

    shutil.copytree(takes[0], bad, dirs_exist_ok=True)
    figures = figures_of(capsys, "track", takes[0], bad, "-o", output)
    assert [each["frames"] for each in figures.values()] == [8, 8]
    assert before.items() < change_times(output).items()
    lines = (output / "bad.jsonl").read_text()
    assert lines == (output / "a.jsonl").read_text()
    assert json.loads(lines.splitlines()[-1])["hands"][0]["track_id"] == 1

    # What other options or other images made is not taken for done, and not replaced unasked.
    before = change_times(output)
    assert run("track", takes[0], bad, "-o", output, "--smoothing", "off") == 1
    (bad / "000007.png").unlink()
    assert run("track", takes[0], bad, "-o", output) == 1
    assert "bad.jsonl already exists" in capsys.readouterr().err
    assert change_times(output) == before


@pytest.mark.usefixtures("in_this_process")
def test_every_kind_of_output_takes_the_name_even_inside_the_recording(takes, tmp_path, capsys):
    paths = [shutil.copytree(takes[0], tmp_path / day / "take") for day in ("monday", "friday")]
    outputs = ("-o", tmp_path / "{name}/hands.csv", "--bag", tmp_path / "bags/{name}")
    outputs += ("--video", tmp_path / "{name}.mp4", "--frames", 2)
    assert run("track", *paths, *outputs) == 0
    for name in ("monday/take/hands.csv", "friday/take.mp4", "bags/friday/take/metadata.yaml"):
        assert (tmp_path / name).is_file()
    before = change_times(tmp_path)
    assert run("track", *paths, *outputs) == 0
    assert "2 of 2 recordings are done" in capsys.readouterr().err
    assert change_times(tmp_path) == before

    labels = paths[1] / "truth.jsonl"
    assert run("track", paths[1], "-o", tmp_path / "friday/{name}/truth.jsonl", "--overwrite") == 1
    assert labels.stat().st_mtime_ns == before[labels]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--jobs", 2, "-o", "hands.jsonl"), "need an output for each recording"),
        (("-o", "{name}.csv", "--video", "all.mp4"), "every recording would write all.mp4"),
        (("-o", "{name}.txt"), "must end in .jsonl or .csv"),
        (("-o", "hands", "--max-hands", 0), "max_hands must be"),
    ],
)
@pytest.mark.usefixtures("in_this_process")
def test_mistakes_write_nothing(takes, tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(tmp_path)
    assert run("track", *takes, *options) == 1
    assert message in capsys.readouterr().err and not os.listdir(tmp_path)


@pytest.mark.usefixtures("in_this_process")
def test_a_dask_worker_that_is_killed_at_work_changes_no_file(takes, tmp_path):
    distributed = pytest.importorskip("distributed")
    undisturbed, disturbed = tmp_path / "undisturbed", tmp_path / "disturbed"
    assert run("track", *takes, "-o", undisturbed) == 0
    cluster = distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        local_directory=tmp_path / "dask",
    )
    half_written = []

    def kill_the_worker(worker):
        while not half_written and not has_ended.is_set():
            half_written.extend(disturbed.glob(".partial-*/*.jsonl"))
            time.sleep(0.002)
        os.kill(worker, signal.SIGKILL)

    with cluster:
        has_ended = threading.Event()
        killer = threading.Thread(target=kill_the_worker, args=[cluster.workers[0].pid])
        killer.start()
        status = run("track", *takes, "-o", disturbed, "--scheduler", cluster.scheduler_address)
        has_ended.set()
        killer.join()
    assert half_written and status == 0
    assert contents(disturbed) == contents(undisturbed)
