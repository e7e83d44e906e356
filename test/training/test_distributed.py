import json
import os
import socket
import subprocess
import sys

import torch
from support.tiny_networks import TINY

from ipnet_ros.training.batches import batches
from ipnet_ros.training.distributed import Distributed

TWO_STEPS = f"""
import sys
from pathlib import Path

import torch

from ipnet_ros.training.distributed import init_distributed
from ipnet_ros.training.loop import Run
from ipnet_ros.training.options import Budget, Machine, RunFolder
from ipnet_ros.training.start import from_preset

folder = Path(sys.argv[1])
start = from_preset("detector", {TINY["detector"]}, Budget(samples=8), dict(batch_size=4))
with init_distributed("cpu") as distributed:
    run = Run(start, Machine("cpu", 1), distributed=distributed)
    parameters = list(run.learner.network.parameters())
    before = torch.cat([each.detach().flatten() for each in parameters])
    run.train(RunFolder(folder), print, print)
after = torch.cat([each.detach().flatten() for each in parameters])
torch.save([before, after], folder / f"{{distributed.rank}}.pt")
"""


class Counting:
    def sample(self, index):
        return {"index": index}


def test_two_processes_draw_every_sample_once():
    shares = []
    for rank in (0, 1):
        own = batches(Counting(), 10, 18, 4, "cpu", distributed=Distributed(rank, world_size=2))
        shares.append([batch["index"].tolist() for batch in own])
    assert shares == [[[10, 11], [14, 15]], [[12, 13], [16, 17]]]


def test_two_processes_end_with_the_same_weights_and_one_log(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    address = ["--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [*torchrun, *address, "--no-python", sys.executable, "-c", TWO_STEPS, tmp_path]
    subprocess.run(command, check=True, timeout=300, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    (before, first), (_, second) = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert torch.equal(first, second)
    assert not torch.equal(first, before)
    assert json.loads((tmp_path / "log.jsonl").read_text())["samples_seen"] == 8
