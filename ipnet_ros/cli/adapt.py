"""`ipnet adapt`."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from ipnet_ros.atomic import write_atomically
from ipnet_ros.cli import inputs
from ipnet_ros.cli.options import (
    AsJson,
    ExitStatus,
    Overwrite,
    announce_compiling,
    print_figures,
    progress_bar,
    say,
    share_bar,
    warn,
)
from ipnet_ros.cli.output_rule import check_outputs
from ipnet_ros.cli.train import Device, Threads, require_training_extra
from ipnet_ros.stopping import stop_signals
from ipnet_ros.training.options import Budget, RunFolder

if TYPE_CHECKING:
    from ipnet_ros.sources.source import Faults, Frame, Source

DEFAULT_MINUTES = 7.5
DEFAULT_OUTPUT = Path("adapted.safetensors")


def adapt(
    path: Annotated[
        Path,
        typer.Argument(
            metavar="INPUT", help="A folder of depth images, an NPY or NPZ stack, or a bag."
        ),
    ],
    output: Annotated[
        Path, Option("--output", "-o", help="The weights file to write.")
    ] = DEFAULT_OUTPUT,
    minutes: Annotated[
        float | None,
        Option(help="Train for this long.", show_default=f"{DEFAULT_MINUTES}, without --samples"),
    ] = None,
    samples: Annotated[int | None, Option(help="Train on this many samples.")] = None,
    topic: inputs.Topic = None,
    camera_info_topic: inputs.CameraInfoTopic = None,
    camera_info: inputs.CameraInfoFile = None,
    camera_info_section: inputs.CameraInfoSection = None,
    rectified: inputs.Rectified = False,
    pattern: inputs.Pattern = None,
    fps: inputs.Fps = None,
    depth_scale: inputs.DepthScale = None,
    mirrored: inputs.Mirrored = False,
    radial: inputs.Radial = False,
    side: inputs.OnlySide = "any",
    workspace: inputs.Workspace = "",
    excluded: inputs.Excluded = None,
    device: Device = "auto",
    threads: Threads = None,
    weights: inputs.PoseWeights = None,
    detector_weights: inputs.DetectorWeights = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Fine-tune the pose weights to your camera and hand, from a minute or so of unlabelled depth.

    If the new weights explain held-out frames worse, the output is a copy of the old. Ctrl-C ends
    the training early, and what was learnt is still checked and written. The exit status is then
    130; it is 3 if part of the input was unreadable.
    """
    read = (path, camera_info, weights, detector_weights, *inputs.shipped_weights())
    check_outputs(files=[output], inputs=read, overwrite=overwrite)
    if samples is None and minutes is None:
        minutes = DEFAULT_MINUTES
    budget = Budget(samples, minutes)

    require_training_extra()
    from ipnet_ros.sources.opening import open_recording
    from ipnet_ros.sources.options import ReadOptions
    from ipnet_ros.sources.source import Faults
    from ipnet_ros.training.adaptation.steps import Adaptation
    from ipnet_ros.training.loop import keep_freed_memory

    keep_freed_memory()
    reading = ReadOptions(
        fps=fps,
        pattern=pattern,
        topic=topic,
        camera_info_topic=camera_info_topic,
        camera_info=camera_info,
        camera_info_section=camera_info_section,
        rectified=rectified,
        depth_scale=depth_scale,
        mirrored=mirrored,
        radial=radial,
    )
    faults = Faults()
    with ExitStack() as stack:
        stack.enter_context(announce_compiling())
        recording = stack.enter_context(closing(open_recording(path, reading)))
        scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="ipnet-adapt-"))
        run = RunFolder(Path(scratch))
        adaptation = Adaptation(
            budget,
            threads,
            side=side,
            device=device,
            weights=weights,
            detector_weights=detector_weights,
            **inputs.boxes(workspace, excluded),
        )
        for remark in recording.remarks:
            say(remark)
        with _frames("Finding hands", recording, faults) as frames:
            adaptation.read(frames)
        for fault in faults.first:
            warn(fault)
        with share_bar("Studying the hand and the camera") as advance:
            adaptation.study(advance)

        is_stopped = stack.enter_context(stop_signals())
        with share_bar("Training") as advance:
            finished = adaptation.train(run, advance)
        with _frames("Checking", recording, Faults()) as frames:
            improved = adaptation.compare(frames, run.weights)
        better_weights = run.weights if improved else adaptation.old_weights
        write_atomically(output, better_weights.read_bytes())

    print_figures({**adaptation.figures, "finished": finished, "faults": faults.count}, as_json)
    if improved:
        say(f"Wrote {output}")
    else:
        say(f"The new weights did worse, so {output} is a copy of the old ones")
    if is_stopped() or not finished:
        raise typer.Exit(ExitStatus.INTERRUPTED)
    if faults.count:
        raise typer.Exit(ExitStatus.INCOMPLETE_INPUT)


@contextmanager
def _frames(description: str, recording: "Source", faults: "Faults") -> Iterator[Iterator["Frame"]]:
    """Yield the recording's frames, under a progress bar that follows them."""

    def counted() -> Iterator["Frame"]:
        for frame in recording.frames(faults):
            yield frame
            advance()

    with progress_bar(description, recording.frame_count) as advance:
        yield counted()
