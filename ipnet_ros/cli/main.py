"""The `ipnet` program. Commands import their heavy libraries when they run, so that `--help` is instant."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from ipnet_ros import __version__
from ipnet_ros.cli.adapt import adapt
from ipnet_ros.cli.benchmark import benchmark
from ipnet_ros.cli.evaluate import evaluate
from ipnet_ros.cli.options import ExitStatus, say
from ipnet_ros.cli.simulate import simulate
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
app.command()(simulate)
app.command()(evaluate)
app.command()(train)
app.command()(export)
app.command()(adapt)
app.command()(benchmark)


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, prog_name="ipnet")
    except (Error, OSError) as error:
        say(f"error: {' '.join(str(error).splitlines())}")
        sys.exit(ExitStatus.FAILED)


if __name__ == "__main__":
    main()
