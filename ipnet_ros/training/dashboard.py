"""A run's figures for TensorBoard."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torch.utils.tensorboard import SummaryWriter


@contextmanager
def dashboard(folder: Path, samples_seen: int) -> Iterator[Callable[[dict[str, float]], None]]:
    """Yields a function that plots one line of the log against its `samples_seen`.

    A killed run may have plotted beyond its last checkpoint, so later points are dropped first.
    """
    with SummaryWriter(str(folder), purge_step=samples_seen + 1) as writer:

        def plot(figures: dict[str, float]) -> None:
            for name in figures.keys() - {"samples_seen"}:
                writer.add_scalar(name, figures[name], int(figures["samples_seen"]))
            writer.flush()

        yield plot
