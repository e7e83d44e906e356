"""The `ipnet` program. Commands import heavy libraries when they run, to keep `--help` instant."""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated

import typer

from ipnet_ros import __version__
from ipnet_ros.cli.adapt import adapt
from ipnet_ros.cli.benchmark import benchmark
from ipnet_ros.cli.calibrate import calibrate
from ipnet_ros.cli.compile import compile_loops
from ipnet_ros.cli.demonstrations import demonstrations
from ipnet_ros.cli.evaluate import evaluate
from ipnet_ros.cli.options import ExitStatus, say
from ipnet_ros.cli.simulate import simulate
from ipnet_ros.cli.teleop import teleop
from ipnet_ros.cli.track import track
from ipnet_ros.cli.train import export, train
from ipnet_ros.errors import Error

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Hand tracking from a depth camera."""


app.command()(track)
app.command()(teleop)
app.command()(demonstrations)
app.command()(calibrate)
app.command()(simulate)
app.command()(evaluate)
app.command()(train)
app.command()(export)
app.command()(adapt)
app.command()(benchmark)
app.command("compile")(compile_loops)


@contextmanager
def _termination_as_interrupt() -> Iterator[None]:
    """Make SIGTERM and SIGHUP act like Ctrl-C, so that unfinished outputs are cleaned up."""
    # Under nohup, SIGHUP is ignored and must stay so.
    fatal = [
        number
        for number in (signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) is signal.SIG_DFL
    ]
    for number in fatal:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        with _termination_as_interrupt():
            app(arguments, prog_name="ipnet")
    except (Error, OSError) as error:
        say(f"error: {' '.join(str(error).splitlines())}")
        sys.exit(ExitStatus.FAILED)


if __name__ == "__main__":
    main()
