"""What the commands share. Results go to standard output, and all else to standard error."""

import json
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from typing import Annotated, Any

import typer

Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that already exist.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]


class ExitStatus(IntEnum):
    FAILED = 1
    INCOMPLETE_INPUT = 3
    INTERRUPTED = 130


def say(remark: str) -> None:
    print(remark, file=sys.stderr)


def warn(warning: str) -> None:
    say(f"warning: {warning}")


@contextmanager
def announce_compiling() -> Iterator[None]:
    """Explain the wait, once, if numba compiles a loop that is not in its cache."""
    from numba.core import event

    class Announcer(event.Listener):
        has_spoken = False

        def on_start(self, _: event.Event) -> None:
            if not self.has_spoken:
                say("Compiling for this computer, which can take a minute. Later starts are quick.")
            self.has_spoken = True

        def on_end(self, _: event.Event) -> None:
            return

    with event.install_listener("numba:compile", Announcer()):
        yield


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[Callable[..., None]]:
    """Yield `advance(amount=1, note="")`. The bar is drawn on a terminal only."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress, TextColumn

    console = Console(stderr=True)
    columns = (
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    # Rich would otherwise send results that are printed under the bar to standard error.
    progress = Progress(
        *columns,
        console=console,
        transient=True,
        disable=not console.is_terminal,
        redirect_stdout=False,
    )
    with progress:
        task = progress.add_task(description, total=total, note="")
        yield lambda amount=1, note="": progress.update(task, advance=amount, note=note)


@contextmanager
def share_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yield `show(share)`, for work whose progress is known from 0 to 1."""
    shown = 0

    def show(share: float) -> None:
        nonlocal shown
        advance(int(100 * share) - shown)
        shown = int(100 * share)

    with progress_bar(description, 100) as advance:
        yield show


def print_figures(figures: Mapping[str, Any], as_json: bool) -> None:
    """Print `{name: value}` as a list, or `{row: {column: value}}` as a table."""
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    if figures and all(isinstance(row, Mapping) for row in figures.values()):
        columns = list(dict.fromkeys(column for row in figures.values() for column in row))
        rows = [["", *columns]]
        for name, row in figures.items():
            rows.append([name, *(_cell(row.get(column)) for column in columns)])
    else:
        rows = [[name, _cell(value)] for name, value in figures.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = [cell.ljust(width) for cell, width in zip(row, widths, strict=True)]
        print("  ".join(cells).rstrip())


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 100 else f"{value:.0f}"
    return "-" if value is None else str(value)
