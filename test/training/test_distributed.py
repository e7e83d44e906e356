import json
import os
import socket
import subprocess
import sys

import pytest

torch = pytest.importorskip("torch")

from ipnet_ros.training.batches import batches  # noqa: E402
from ipnet_ros.training.distributed import Team  # noqa: E402

TWO_STEPS = """
import sys, torch
from ipnet_ros.training.loop import Run
from ipnet_ros.training.options import Budget, Machine, RunFolder
from ipnet_ros.training.start import from_preset
from ipnet_ros.training.distributed import joined_team
from pathlib import Path

folder = Path(sys.argv[1])
with joined_team("cpu") as team:
    run = Run(from_preset("detector", {}, Budget(samples=16), {"batch_size": 8}), Machine("cpu", 1), team=team)
    before = torch.cat([p.detach().flatten() for p in run.learner.network.parameters()])
    run.train(RunFolder(folder), print, print)
after = torch.cat([p.detach().flatten() for p in run.learner.network.parameters()])
torch.save([before, after], folder / f"{team.rank}.pt")
"""


class Counting:
    def sample(self, index):
        return {"index": index}


def test_a_team_draws_every_sample_once():
    shares = [
        [b["index"].tolist() for b in batches(Counting(), 10, 18, 4, "cpu", team=Team(r, 2))]
        for r in (0, 1)
    ]
    assert shares == [[[10, 11], [14, 15]], [[12, 13], [16, 17]]]


def test_two_processes_end_with_the_same_weights_and_one_log(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    command = [
        *launcher,
        f"--master-port={port}",
        "--no-python",
        sys.executable,
        "-c",
        TWO_STEPS,
        tmp_path,
    ]
    subprocess.run(command, check=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    (before, first), (_, second) = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert torch.equal(first, second) and not torch.equal(first, before)
    assert json.loads((tmp_path / "log.jsonl").read_text())["samples_seen"] == 16
