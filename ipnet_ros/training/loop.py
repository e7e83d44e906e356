"""The training loop of every network: steps, logs, checkpoints and the final export."""

import contextlib
import ctypes
import json
import time
from collections.abc import Callable, Generator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import cv2
import torch
from torch import Tensor

from ipnet_ros.datasets.simulated import VALIDATION_START
from ipnet_ros.errors import Error, OptionError
from ipnet_ros.hand.mano_file import read_mano_arrays
from ipnet_ros.networks.ipnet.loss import Batch
from ipnet_ros.networks.mano_hand import ManoHand
from ipnet_ros.networks.registry import build_network
from ipnet_ros.runtime import resolve_device
from ipnet_ros.runtime.export import export_network
from ipnet_ros.stopping import stop_signals
from ipnet_ros.training.batches import batches
from ipnet_ros.training.checkpoint import Checkpoint, write_checkpoint
from ipnet_ros.training.dataset_recipes import open_epochs, with_guided_epochs
from ipnet_ros.training.distributed import SINGLE_PROCESS, Distributed
from ipnet_ros.training.learner import Learner
from ipnet_ros.training.options import PATHS, Machine, Recipe, RunFolder
from ipnet_ros.training.pool import pooled
from ipnet_ros.training.task_choice import make_task
from ipnet_ros.training.tasks import Task

LOG_SECONDS = 60.0
CHECKPOINT_SECONDS = 120.0
# The exported network's batch statistics come from at least so many samples, and batches.
SETTLING_SAMPLES = 1024
SETTLING_BATCHES = 4
MOST_STEPS_SKIPPED_IN_A_ROW = 50
RATE_AFTER_DROP = 0.1

Figures = dict[str, float]


class DivergedError(Error):
    """Training no longer gives finite gradients."""


class Run:
    """A training run that goes on from `start`. Call `train`, then `export`.

    Without `task`, the samples and the loss are those that the recipe calls for.
    """

    def __init__(
        self,
        start: Checkpoint,
        machine: Machine,
        pretrained_backbone: bool = False,
        distributed: Distributed = SINGLE_PROCESS,
        task: Task | None = None,
    ) -> None:
        recipe = start.recipe
        processes = distributed.world_size
        if recipe.batch_size % processes or recipe.batch_size < 2 * processes:
            raise OptionError(
                f"a batch of {recipe.batch_size} cannot be shared equally between {processes} "
                "processes with 2 or more samples each"
            )
        self.distributed = distributed
        self.machine = machine
        self.progress = replace(start.progress)
        self.epochs = open_epochs(recipe) if recipe.dataset else None
        frames_per_epoch = len(self.epochs or ())
        self.budget = start.budget.in_samples(frames_per_epoch)
        self.device = resolve_device(machine.device)
        if machine.threads:
            torch.set_num_threads(machine.threads)
            cv2.setNumThreads(machine.threads)

        if frames_per_epoch and start.learner is None:
            recipe = with_guided_epochs(recipe, frames_per_epoch)
        network = _new_network(recipe, pretrained_backbone)
        # The config is kept in full, so that a later release's defaults cannot change this run.
        self.recipe = replace(recipe, config=asdict(network.config))
        self.task = task or make_task(network.config, self.recipe, self.epochs)
        self.learner = Learner(
            network, self.task, self.recipe, self.device, distributed, machine.compiled
        )
        if start.learner is not None:
            self.learner.restore(start.learner)

    @property
    def spent(self) -> float:
        """The share of the budget that is used, from 0 to 1."""
        return self.budget.spent(self.progress.samples, self.progress.seconds)

    @property
    def rate(self) -> float:
        """The next step's learning rate: the recipe's peak, under warm-up, drop and decay."""
        recipe = self.recipe
        warmup = min(1.0, (self.learner.steps + 1) / max(1, recipe.warmup_steps))
        has_dropped = recipe.drop_at < 1 and self.spent >= recipe.drop_at
        drop = RATE_AFTER_DROP if has_dropped else 1.0
        decay = 1 - self.spent if recipe.decay else 1.0
        return recipe.rate * warmup * drop * decay

    def train(
        self, folder: RunFolder, report: Callable[[Figures], None], advance: Callable[[float], None]
    ) -> bool:
        """Trains until the budget is spent (True), or until SIGINT or SIGTERM (False).

        Either way it leaves a checkpoint in `folder`. `report` gets each line of the log, and
        `advance` gets the share of the budget that is used after each step.
        """
        folder.path.mkdir(parents=True, exist_ok=True)
        self._save(folder)
        progress = self.progress
        batch_size = self.recipe.batch_size
        stream = self._training_batches()
        meter = _Meter()
        seen_here = progress.samples_seen  # With a pool, each process has its own count.
        saved_at = progress.seconds
        began = time.monotonic() - progress.seconds
        skipped_in_a_row = 0

        # Repeated signals are held too, as torchrun passes on those that we have had already.
        with stop_signals(hold_all=True) as is_stopped, contextlib.closing(stream):
            while self.spent < 1:
                batch, is_fresh = next(stream)
                figures = self.learner.step(batch, self.rate)
                if figures is None:
                    progress.skipped_steps += 1
                    skipped_in_a_row += 1
                else:
                    skipped_in_a_row = 0
                if skipped_in_a_row >= MOST_STEPS_SKIPPED_IN_A_ROW:
                    raise DivergedError(
                        f"training diverged: the gradient was not finite for {skipped_in_a_row} "
                        "steps in a row; the last checkpoint is kept"
                    )

                if is_fresh:
                    seen_here += batch_size
                seconds, must_stop, samples_seen = self.distributed.all_reduce_max(
                    time.monotonic() - began, is_stopped(), seen_here
                )
                progress.seconds = seconds
                progress.samples += batch_size
                progress.samples_seen = int(samples_seen)
                meter.add(figures, batch_size)
                advance(self.spent)

                if self.distributed.is_main and (meter.seconds >= LOG_SECONDS or self.spent >= 1):
                    self._log(folder, meter, report)
                    meter = _Meter()
                if seconds - saved_at >= CHECKPOINT_SECONDS:
                    self._save(folder)
                    saved_at = seconds
                if must_stop:
                    break
            self._save(folder)
        return self.spent >= 1

    def export(self, path: Path) -> Figures:
        """Writes the averaged network as a weights file, and returns its validation figures."""
        batch_size = self.recipe.batch_size
        seen = self.progress.samples_seen
        first = max(0, seen - max(SETTLING_SAMPLES, SETTLING_BATCHES * batch_size))
        recent = batches(self.task, first, max(seen, batch_size), batch_size, self.device)
        network = self.learner.settled_average(recent)
        validation = self._validate(network)

        # The weights hold the config already, and paths would give away the trainer's folders.
        left_out = ("config", *PATHS)
        notes = {name: value for name, value in asdict(self.recipe).items() if name not in left_out}
        notes["validation"] = validation
        export_network(network, path, seen, notes, self.task.example_crops())
        return {"samples_seen": seen, **validation}

    @torch.no_grad()
    def _validate(self, network: torch.nn.Module) -> Figures:
        """Returns the mean figures on samples that training never draws."""
        batch_size = self.recipe.batch_size
        end = VALIDATION_START + self.machine.validation_samples
        meter = _Meter()
        for batch in batches(self.task, VALIDATION_START, end, batch_size, self.device):
            prediction = self.task.predict(network, batch)
            loss, figures = self.task.score(prediction, batch)
            meter.add({"loss": loss, **figures}, batch_size)
        return meter.means()

    def _training_batches(self) -> Generator[tuple[Batch, bool], None, None]:
        """Yields each step's batch, and whether it used up fresh samples."""
        fresh = batches(
            self.task,
            first=self.progress.samples_seen,
            end=VALIDATION_START,
            size=self.recipe.batch_size,
            device=self.device,
            workers=self.machine.workers,
            distributed=self.distributed,
            half_images=self.machine.pool > 0,
        )
        if self.machine.pool:
            return pooled(fresh, self.machine.pool)
        return ((batch, True) for batch in fresh)

    def _save(self, folder: RunFolder) -> None:
        if self.distributed.is_main:
            checkpoint = Checkpoint(self.recipe, self.budget, self.progress, self.learner.state())
            write_checkpoint(folder.checkpoint, checkpoint)

    def _log(self, folder: RunFolder, meter: "_Meter", report: Callable[[Figures], None]) -> None:
        epoch = {"epoch": self.progress.samples / len(self.epochs)} if self.epochs else {}
        line = {
            "samples_seen": self.progress.samples_seen,
            **epoch,
            "minutes": self.progress.seconds / 60,
            **meter.means(),
            "rate": self.rate,
            **meter.speeds(),
            "skipped_steps": self.progress.skipped_steps,
        }
        with folder.log.open("a") as file:
            print(json.dumps(line), file=file)
        report(line)


class _Meter:
    """The mean figures and the throughput of the batches added since it was made."""

    def __init__(self) -> None:
        self._sums: dict[str, Tensor] = {}
        self._batches = 0
        self._samples = 0
        self._began = time.monotonic()
        self._cpu_began = time.process_time()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def add(self, figures: dict[str, Tensor] | None, samples: int) -> None:
        """Counts one batch. A skipped step has no figures, and counts for throughput only."""
        self._samples += samples
        if figures is not None:
            self._batches += 1
            self._sums = {name: value + self._sums.get(name, 0) for name, value in figures.items()}

    def means(self) -> Figures:
        return {name: float(total) / self._batches for name, total in self._sums.items()}

    def speeds(self) -> Figures:
        cpu_seconds = time.process_time() - self._cpu_began
        return {
            "samples_per_s": self._samples / max(self.seconds, 1e-6),
            "samples_per_cpu_s": self._samples / max(cpu_seconds, 1e-6),
        }


def _new_network(recipe: Recipe, pretrained_backbone: bool) -> Any:
    """Builds the recipe's network from its seed, with the user's MANO if it holds one."""
    torch.manual_seed(recipe.seed)
    try:
        network = build_network(recipe.network, recipe.config, pretrained_backbone)
    except OSError as error:
        if not pretrained_backbone:
            raise
        raise OptionError(
            f"cannot download ImageNet weights; use --no-pretrained to train without them. {error}"
        ) from error
    mano_hands = [module for module in network.modules() if isinstance(module, ManoHand)]
    if recipe.mano_path and mano_hands:
        arrays = read_mano_arrays(Path(recipe.mano_path))
        for hand in mano_hands:
            hand.load(arrays)
    return network


def keep_freed_memory() -> None:
    """Makes glibc keep freed memory, which it would else return and fault in again each step."""
    trim_threshold, mmap_threshold = -1, -3  # M_TRIM_THRESHOLD and M_MMAP_THRESHOLD in malloc.h
    with contextlib.suppress(OSError):
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(mmap_threshold, 32 * 2**20)
        libc.mallopt(trim_threshold, 2**30)
