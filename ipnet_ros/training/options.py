"""A training run's settings: what it learns, when it stops, where it runs, and its files."""

import fcntl
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ipnet_ros.errors import OptionError

# The recipe's fields that are paths. These alone may change when a run is resumed.
PATHS = ("root", "ho3d_root", "mano_path")


@dataclass(frozen=True)
class Recipe:
    """All that decides what a run learns. The checkpoint keeps it, for the run to resume with."""

    network: str = "ipnet"
    config: dict[str, Any] = field(default_factory=dict)  # changes to the network's default config
    batch_size: int = 64  # over all processes
    rate: float = 0.008  # the peak learning rate
    weight_decay: float = 0.05
    optimiser: str = "muon"
    paper_loss: bool = False  # IPNet learns by its paper's loss, rather than by ours.
    warmup_steps: int = 100
    decay: bool = False  # The rate falls linearly to zero over the run's budget.
    seed: int = 0  # of the initial weights; a sample is decided by its index alone
    drop_at: float = 1.0  # the share of the run's budget from which the rate is a tenth
    backbone_rate_share: float = 1.0
    # How often each kind of simulated scene is drawn. Empty means the network's usual shares.
    scene_shares: dict[str, float] = field(default_factory=dict)
    dataset: str = ""  # Without one, samples are simulated.
    setup: str = ""  # which of the data set's ways to split it
    root: str = ""
    ho3d_root: str = ""
    mano_path: str = ""

    def __post_init__(self) -> None:
        if self.optimiser not in ("muon", "adamw"):
            raise OptionError(f"unknown optimiser {self.optimiser!r}; choose from muon, adamw")
        if self.batch_size < 2:
            raise OptionError(f"batch norm needs a batch size of 2 or more, not {self.batch_size}")
        if not 0 < self.rate < 1:
            raise OptionError(f"the rate must be between 0 and 1, not {self.rate}")
        if not 0 <= self.weight_decay < 1:
            raise OptionError(f"the weight decay must be from 0 to 1, not {self.weight_decay}")
        if self.dataset and not self.root:
            raise OptionError("--dataset needs --root, the folder that holds it")
        if not self.dataset and (self.root or self.setup or self.mano_path):
            raise OptionError("--root, --setup and --mano-path need --dataset")
        if self.ho3d_root and self.dataset != "h2o3d":
            raise OptionError("--ho3d-root goes with --dataset h2o3d")
        if self.mano_path and self.network != "ipnet":
            raise OptionError("only IPNet holds MANO; drop --mano-path")


@dataclass(frozen=True)
class Budget:
    """When a run ends: at the first limit that it reaches. Resuming does not reset the counts."""

    samples: int | None = None
    minutes: float | None = None
    epochs: float | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.samples, self.minutes, self.epochs) if limit is not None]
        if not limits:
            raise OptionError("say when to stop: give --samples, --minutes or both")
        if not all(0 < limit < math.inf for limit in limits):
            raise OptionError("--samples, --minutes and --epochs must be above 0")

    def in_samples(self, frames: int) -> "Budget":
        """Returns the same budget with its epochs, of `frames` each, turned into samples."""
        if self.epochs is None:
            return self
        if frames <= 0:
            raise OptionError(
                "simulated samples never repeat, so they have no epochs; use --samples or --minutes"
            )
        samples = math.ceil(self.epochs * frames)
        return replace(self, samples=min(samples, self.samples or samples), epochs=None)

    def spent(self, samples: int, seconds: float) -> float:
        """Returns the share of the budget that so many samples and seconds use, from 0 to 1."""
        share_of_samples = samples / (self.samples or math.inf)
        share_of_time = seconds / 60 / (self.minutes or math.inf)
        return min(1.0, max(share_of_samples, share_of_time))


@dataclass(frozen=True)
class Machine:
    """How a run uses the computer. These may change when it is resumed."""

    device: str = "auto"
    threads: int | None = None
    workers: int = 0  # processes that make samples
    validation_samples: int = 1024
    pool: int = 0  # samples kept for reuse; with 0 each is used once
    compiled: bool = False  # by torch.compile

    def __post_init__(self) -> None:
        if self.threads is not None and self.threads < 1:
            raise OptionError(f"--threads must be 1 or more, not {self.threads}")
        if self.workers < 0:
            raise OptionError(f"--workers must be 0 or more, not {self.workers}")
        if self.pool < 0:
            raise OptionError(f"--pool must be 0 or more, not {self.pool}")
        if self.validation_samples < 0:
            raise OptionError("--validation-samples must be 0 or more")


@dataclass(frozen=True)
class RunFolder:
    """The files that a run writes."""

    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def weights(self) -> Path:
        return self.path / "weights.safetensors"

    @property
    def log(self) -> Path:
        return self.path / "log.jsonl"

    @property
    def tensorboard(self) -> Path:
        return self.path / "tensorboard"

    def remove_earlier_run(self) -> None:
        """Delete what an earlier run wrote, so that none of it can pass for the next run's."""
        plots = self.tensorboard.glob("events.out.tfevents.*")
        for path in (self.weights, self.log, *plots, self.checkpoint):
            path.unlink(missing_ok=True)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Locks the folder, so that a second trainer cannot overwrite this one's checkpoints."""
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise OptionError(f"another process is training in {self.path}") from None
            yield
