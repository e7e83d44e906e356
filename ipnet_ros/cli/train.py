"""`ipnet train` and `ipnet export`."""

import json
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from ipnet_ros.cli import datasets
from ipnet_ros.cli.options import (
    AsJson,
    ExitStatus,
    Overwrite,
    print_figures,
    say,
    share_bar,
)
from ipnet_ros.cli.output_rule import check_outputs
from ipnet_ros.errors import OptionError
from ipnet_ros.extras import needs_extra
from ipnet_ros.training.options import PATHS, Budget, Machine, RunFolder

if TYPE_CHECKING:
    from ipnet_ros.training.checkpoint import Checkpoint
    from ipnet_ros.training.loop import Run

Device = Annotated[str, Option(help="auto, cpu or cuda.")]
Threads = Annotated[int | None, Option(help="Threads for torch.", show_default="all cores")]
ValidationSamples = Annotated[int, Option(help="Reserved samples on which to measure the weights.")]


def train(
    output: Annotated[
        Path,
        Argument(help="The run's folder: checkpoint, log and, at the end, weights.safetensors."),
    ],
    network: Annotated[
        str | None,
        Option(
            help="ipnet, keypoint_transformer, detector, paper or keypoint_transformer_paper.",
            show_default="ipnet, or a data set's paper",
        ),
    ] = None,
    config: Annotated[
        str | None, Option(help="Changes to the network's config, as a JSON object.")
    ] = None,
    dataset: datasets.Name = None,
    root: datasets.Root = None,
    setup: datasets.Setup = None,
    ho3d_root: Annotated[
        Path | None, Option(help="HO-3D's folder, to add it to H2O-3D as the paper does.")
    ] = None,
    mano_path: Annotated[
        Path | None, Option(help="Your MANO_RIGHT.pkl, to be IPNet's hand model.")
    ] = None,
    epochs: Annotated[
        float | None, Option(help="Stop after so many passes.", show_default="the paper's")
    ] = None,
    samples: Annotated[int | None, Option(help="Stop after this many samples in this run.")] = None,
    minutes: Annotated[
        float | None, Option(help="Stop after this many minutes in this run.")
    ] = None,
    decay: Annotated[
        bool, Option("--decay", help="Lower the rate linearly to zero over the run.")
    ] = False,
    start: Annotated[
        Path | None, Option(help="Go on from another run's folder, or from a weights file.")
    ] = None,
    focus: Annotated[
        bool,
        Option("--focus", help="Draw more often the kinds of scene that --start gets wrong."),
    ] = False,
    resume: Annotated[bool, Option("--resume", help="Go on with the run in OUTPUT.")] = False,
    rate: Annotated[float | None, Option(help="The peak learning rate.")] = None,
    batch_size: Annotated[int | None, Option(help="Samples per step, over all processes.")] = None,
    optimiser: Annotated[str | None, Option(help="muon or adamw.")] = None,
    pretrained: Annotated[
        bool | None,
        Option(help="Download ImageNet weights for a timm backbone.", show_default="on a data set"),
    ] = None,
    device: Device = "auto",
    threads: Threads = None,
    workers: Annotated[
        int, Option(help="Processes that make samples; with 0 the trainer does.")
    ] = 0,
    pool: Annotated[
        int, Option(help="Keep this many samples, and reuse them rather than wait for fresh ones.")
    ] = 0,
    compiled: Annotated[
        bool, Option("--compile", help="Use torch.compile: slow to start, quicker on a GPU.")
    ] = False,
    validation_samples: ValidationSamples = Machine.validation_samples,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Train a network on simulated depth, or on a public data set with the paper's recipe."""
    folder = RunFolder(output)
    machine = Machine(device, threads, workers, validation_samples, pool, compiled)
    given = {
        "rate": rate,
        "batch_size": batch_size,
        "optimiser": optimiser,
        "decay": decay or None,
        "dataset": dataset and datasets.key(dataset),
        "setup": setup,
        "root": _absolute(root),
        "ho3d_root": _absolute(ho3d_root),
        "mano_path": _absolute(mano_path),
    }
    changes = {name: value for name, value in given.items() if value is not None}
    if (resume or start) and (network or config or pretrained):
        raise OptionError(
            "--resume and --start bring their own network; "
            "drop --network, --config and --pretrained"
        )
    if resume and (start or focus or changes.keys() - set(PATHS)):
        raise OptionError(
            "--resume keeps the run's settings; to change them, branch off it with --start"
        )
    if not resume:
        read = (start, root, ho3d_root, mano_path)
        check_outputs(folders=[output], inputs=read, overwrite=overwrite)
    # A resumed run keeps its budget, and a data set has its paper's.
    has_own_end = (resume or dataset) and (samples, minutes, epochs) == (None, None, None)
    budget = None if has_own_end else Budget(samples, minutes, epochs)

    require_training_extra()
    from ipnet_ros.runtime import resolve_device
    from ipnet_ros.training import start as starts
    from ipnet_ros.training.distributed import init_distributed
    from ipnet_ros.training.focus import focused
    from ipnet_ros.training.loop import Run, keep_freed_memory

    if resume:
        checkpoint = starts.resumed(folder, budget, changes)
    elif start:
        checkpoint = starts.from_earlier(start, budget, changes)
    else:
        checkpoint = starts.from_preset(network, _parse_config(config), budget, changes)
    if focus:
        checkpoint = focused(checkpoint)
    keep_freed_memory()

    if pretrained is None:
        pretrained = _wants_imagenet(checkpoint)
    with init_distributed(resolve_device(device)) as distributed:
        run = Run(checkpoint, machine, pretrained, distributed)
        if run.epochs or run.recipe.config.get("colour"):
            # Data that cannot be used must fail before anything is written.
            run.task.sample(run.progress.samples_seen)
        if not distributed.is_main:
            run.train(folder, lambda _: None, lambda _: None)
            return
        finished = _train_and_report(run, folder, resume)
    if not finished:
        say(f"Stopped at a checkpoint. To go on: ipnet train {output} --resume")
        raise typer.Exit(ExitStatus.INTERRUPTED)
    print_figures(run.export(folder.weights), as_json)
    say(f"Wrote {folder.weights}")


def _absolute(path: Path | None) -> str | None:
    """The path as a recipe stores it, so that the run can be resumed from any folder."""
    return str(path.expanduser().resolve()) if path else None


def _wants_imagenet(start: "Checkpoint") -> bool:
    """Whether this is a new run of a paper's backbone on a data set."""
    is_new = start.learner is None
    has_timm_backbone = start.recipe.config.get("backbone", "unet") != "unet"
    return is_new and has_timm_backbone and bool(start.recipe.dataset)


def _train_and_report(run: "Run", folder: RunFolder, resume: bool) -> bool:
    """Trains as the main process, which writes and reports. True if the run reached its end."""
    for dataset in run.epochs.training if run.epochs else ():
        datasets.warn_of(dataset)
    with ExitStack() as stack:
        stack.enter_context(folder.claimed())
        show = stack.enter_context(share_bar("Training"))
        if not resume:
            folder.remove_earlier_run()
        plot = None
        if find_spec("tensorboard"):
            from ipnet_ros.training.dashboard import dashboard

            plot = stack.enter_context(dashboard(folder.tensorboard, run.progress.samples_seen))

        def report(figures: dict[str, float]) -> None:
            say(_as_line(figures))
            if plot:
                plot(figures)

        return run.train(folder, report, show)


def export(
    run: Annotated[Path, Argument(help="The folder of a run, which may still be training.")],
    output: Annotated[Path, Argument(help="The weights file to write.")],
    device: Device = "auto",
    threads: Threads = None,
    validation_samples: ValidationSamples = Machine.validation_samples,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write weights from a run's latest checkpoint, and measure them."""
    checkpoint = RunFolder(run).checkpoint
    check_outputs(files=[output], inputs=[run, checkpoint], overwrite=overwrite)
    machine = Machine(device, threads, validation_samples=validation_samples)

    require_training_extra()
    from ipnet_ros.training.checkpoint import read_checkpoint
    from ipnet_ros.training.loop import Run, keep_freed_memory

    keep_freed_memory()
    print_figures(Run(read_checkpoint(checkpoint), machine).export(output), as_json)


def require_training_extra() -> None:
    """Raises `OptionError` unless the packages for training are installed."""
    with needs_extra("train", "training"):
        import onnx  # noqa: F401
        import torch  # noqa: F401


def _parse_config(text: str | None) -> dict[str, Any]:
    try:
        config = json.loads(text or "{}")
    except json.JSONDecodeError as error:
        raise OptionError(f"--config is not JSON: {error}") from error
    if not isinstance(config, dict):
        raise OptionError(f'--config must be a JSON object such as {{"width": 96}}, not {text}')
    return config


def _as_line(figures: dict[str, float]) -> str:
    parts = [
        f"{name} {value}" if isinstance(value, int) else f"{name} {value:.4g}"
        for name, value in figures.items()
    ]
    return "  ".join(parts)
