"""The one training loop."""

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
from ipnet_ros.training.distributed import ALONE, Team
from ipnet_ros.training.learner import Learner
from ipnet_ros.training.options import PATHS, Machine, Recipe, RunFolder
from ipnet_ros.training.pool import pooled
from ipnet_ros.training.task_choice import make_task
from ipnet_ros.training.tasks import Task

LOG_SECONDS, CHECKPOINT_SECONDS = 60.0, 120.0
SETTLING_SAMPLES, SETTLING_BATCHES = 1024, 4
MOST_STEPS_SKIPPED_IN_A_ROW = 50
Figures = dict[str, float]


class DivergedError(Error):
    """Training no longer gives finite gradients."""


class Run:
    def __init__(
        self,
        start: Checkpoint,
        machine: Machine,
        pretrained_backbone: bool = False,
        team: Team = ALONE,
        task: Task | None = None,
    ) -> None:
        size = start.recipe.batch_size
        if size % team.size or size < 2 * team.size:
            raise OptionError(
                f"a batch of {size} does not split into {team.size} equal shares of 2 or more"
            )
        self.team = team
        self.epochs = open_epochs(start.recipe) if start.recipe.dataset else None
        frames = len(self.epochs or ())
        self.budget, self.progress, self.machine = (
            start.budget.in_samples(frames),
            replace(start.progress),
            machine,
        )
        self.device = resolve_device(machine.device)
        if machine.threads:
            torch.set_num_threads(machine.threads)
            cv2.setNumThreads(machine.threads)
        recipe = (
            with_guided_epochs(start.recipe, frames)
            if frames and start.learner is None
            else start.recipe
        )
        network = _build(recipe, pretrained_backbone)
        # In full, so that a later release's defaults cannot change a run that is under way.
        self.recipe = replace(recipe, config=asdict(network.config))
        self.task = task or make_task(network.config, self.recipe, self.epochs)
        self.learner = Learner(network, self.task, self.recipe, self.device, team, machine.compiled)
        if start.learner is not None:
            self.learner.restore(start.learner)

    @property
    def spent(self) -> float:
        return self.budget.spent(self.progress.samples, self.progress.seconds)

    @property
    def rate(self) -> float:
        warmth = min(1.0, (self.learner.steps + 1) / max(1, self.recipe.warmup_steps))
        drop = 0.1 if self.recipe.drop_at < 1 and self.spent >= self.recipe.drop_at else 1.0
        return self.recipe.rate * warmth * drop * (1 - self.spent if self.recipe.decay else 1.0)

    def train(
        self, folder: RunFolder, report: Callable[[Figures], None], advance: Callable[[float], None]
    ) -> bool:
        """True if the budget is spent, False if SIGINT or SIGTERM came first. Either way there is a checkpoint."""
        folder.path.mkdir(parents=True, exist_ok=True)
        self._save(folder)
        progress, size = self.progress, self.recipe.batch_size
        stream, seen = self._stream(), progress.samples_seen
        window, saved_at, skipped = _Window(), progress.seconds, 0
        began = time.monotonic() - progress.seconds
        # Launchers pass a signal on to processes that have had it already.
        with stop_signals(hold_all=True) as is_stopped, contextlib.closing(stream):
            stopping = 0.0
            while self.spent < 1 and not stopping:
                batch, is_fresh = next(stream)
                figures = self.learner.step(batch, self.rate)
                skipped = skipped + 1 if figures is None else 0
                if skipped >= MOST_STEPS_SKIPPED_IN_A_ROW:
                    raise DivergedError(
                        f"{skipped} steps in a row were not finite; the last checkpoint is kept"
                    )
                progress.skipped_steps += figures is None
                progress.samples += size
                seen += size * is_fresh
                progress.seconds, stopping, most = self.team.largest(
                    time.monotonic() - began, is_stopped(), seen
                )
                progress.samples_seen = int(most)
                window.add(figures, size)
                advance(self.spent)
                if self.team.is_leader and (window.seconds >= LOG_SECONDS or self.spent >= 1):
                    self._log(folder, window, report)
                    window = _Window()
                if progress.seconds - saved_at >= CHECKPOINT_SECONDS:
                    self._save(folder)
                    saved_at = progress.seconds
            self._save(folder)
        return self.spent >= 1

    def export(self, path: Path) -> Figures:
        """Writes the averaged network, and gives its figures on the reserved samples."""
        size, seen = self.recipe.batch_size, self.progress.samples_seen
        settling = max(SETTLING_SAMPLES, SETTLING_BATCHES * size)
        recent = batches(self.task, max(0, seen - settling), max(seen, size), size, self.device)
        network = self.learner.settled_average(recent)
        window = _Window()
        end = VALIDATION_START + self.machine.validation_samples
        with torch.no_grad():
            for batch in batches(self.task, VALIDATION_START, end, size, self.device):
                loss, figures = self.task.score(self.task.predict(network, batch), batch)
                window.add({"loss": loss, **figures}, size)
        recipe = {
            name: value
            for name, value in asdict(self.recipe).items()
            if name not in ("config", *PATHS)
        }
        examples = self.task.example_crops()
        export_network(network, path, seen, {**recipe, "validation": window.means()}, examples)
        return {"samples_seen": seen, **window.means()}

    def _stream(self) -> Generator[tuple[Batch, bool], None, None]:
        """Each step's batch, and whether it used up fresh samples."""
        first, size, machine = self.progress.samples_seen, self.recipe.batch_size, self.machine
        fresh = batches(
            self.task,
            first,
            VALIDATION_START,
            size,
            self.device,
            machine.workers,
            self.team,
            machine.pool > 0,
        )
        return pooled(fresh, machine.pool) if machine.pool else ((batch, True) for batch in fresh)

    def _save(self, folder: RunFolder) -> None:
        if self.team.is_leader:
            checkpoint = Checkpoint(self.recipe, self.budget, self.progress, self.learner.state())
            write_checkpoint(folder.checkpoint, checkpoint)

    def _log(self, folder: RunFolder, window: "_Window", report: Callable[[Figures], None]) -> None:
        line = {
            "samples_seen": self.progress.samples_seen,
            **({"epoch": self.progress.samples / len(self.epochs)} if self.epochs else {}),
            "minutes": self.progress.seconds / 60,
            **window.means(),
            "rate": self.rate,
            **window.speeds(),
            "skipped_steps": self.progress.skipped_steps,
        }
        with folder.log.open("a") as file:
            print(json.dumps(line), file=file)
        report(line)


class _Window:
    """Running figures since its creation."""

    def __init__(self) -> None:
        self._sums: dict[str, Tensor] = {}
        self._batches = self._samples = 0
        self._began, self._cpu_began = time.monotonic(), time.process_time()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    def add(self, figures: dict[str, Tensor] | None, samples: int) -> None:
        self._samples += samples
        if figures is not None:
            self._batches += 1
            self._sums = {name: value + self._sums.get(name, 0) for name, value in figures.items()}

    def means(self) -> Figures:
        return {name: float(total) / self._batches for name, total in self._sums.items()}

    def speeds(self) -> Figures:
        return {
            "samples_per_s": self._samples / max(self.seconds, 1e-6),
            "samples_per_cpu_s": self._samples / max(time.process_time() - self._cpu_began, 1e-6),
        }


def _build(recipe: Recipe, pretrained_backbone: bool) -> Any:
    torch.manual_seed(recipe.seed)
    try:
        network = build_network(recipe.network, recipe.config, pretrained_backbone)
    except OSError as error:
        if not pretrained_backbone:
            raise
        raise OptionError(
            f"cannot download ImageNet weights; --no-pretrained does without them. {error}"
        ) from error
    if hands := recipe.mano_path and [
        module for module in network.modules() if isinstance(module, ManoHand)
    ]:
        arrays = read_mano_arrays(Path(recipe.mano_path))
        for hand in hands:
            hand.load(arrays)
    return network


def keep_freed_memory() -> None:
    """Stops glibc from handing each step's tensors back to the kernel, only to fault them in again."""
    trim_threshold, mmap_threshold = -1, -3
    with contextlib.suppress(OSError):
        libc = ctypes.CDLL("libc.so.6")
        libc.mallopt(mmap_threshold, 32 << 20)
        libc.mallopt(trim_threshold, 1 << 30)
