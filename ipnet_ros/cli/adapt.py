"""`ipnet adapt`."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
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
    print_figures,
    progress_bar,
    say,
    share_bar,
)
from ipnet_ros.cli.output_rule import check_outputs
from ipnet_ros.cli.train import Device, Threads, require_training_extra
from ipnet_ros.stopping import stop_signals
from ipnet_ros.training.options import Budget, RunFolder

if TYPE_CHECKING:
    from ipnet_ros.sources.recording import Faults, RecordedFrame, Recording

DEFAULT_MINUTES = 7.5


def adapt(
    path: inputs.Input,
    output: Annotated[Path, Option("--output", "-o", help="The weights file to write.")] = Path(
        "adapted.safetensors"
    ),
    minutes: Annotated[
        float | None,
        Option(help="Train for this long.", show_default=f"{DEFAULT_MINUTES}, without --samples"),
    ] = None,
    samples: Annotated[int | None, Option(help="Train on this many samples.")] = None,
    topic: inputs.Topic = None,
    camera_info_topic: inputs.CameraInfoTopic = None,
    camera_info: inputs.CameraInfoFile = None,
    rectified: inputs.Rectified = False,
    pattern: inputs.Pattern = None,
    fps: inputs.Fps = 30,
    depth_scale: inputs.DepthScale = 0.001,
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

    If the new weights explain held-out frames worse, the output is a copy of the old. Ctrl-C ends the training early,
    and what was learnt is still checked and written; the exit status is then 130, or 3 for partly unreadable input.
    """
    read = (path, camera_info, weights, detector_weights, *inputs.shipped_weights())
    check_outputs(files=[output], inputs=read, overwrite=overwrite)
    budget = Budget(samples, DEFAULT_MINUTES if samples is None and minutes is None else minutes)

    require_training_extra()
    from ipnet_ros.sources.opening import open_recording
    from ipnet_ros.sources.recording import Faults, ReadOptions
    from ipnet_ros.training.adaptation.steps import Adaptation
    from ipnet_ros.training.loop import keep_freed_memory

    keep_freed_memory()
    reading, faults = (
        ReadOptions(fps, pattern, topic, camera_info_topic, camera_info, rectified, depth_scale),
        Faults(),
    )
    tracking = {
        "side": side,
        "device": device,
        "weights": weights,
        "detector_weights": detector_weights,
    }
    scratch = tempfile.TemporaryDirectory(prefix="ipnet-adapt-")
    with scratch as folder, closing(open_recording(path, reading)) as recording:
        adaptation, run = (
            Adaptation(budget, threads, **tracking, **inputs.boxes(workspace, excluded)),
            RunFolder(Path(folder)),
        )
        with _frames("Finding hands", recording, faults) as frames:
            adaptation.read(frames)
        for fault in faults.first:
            say(f"warning: {fault}")
        with share_bar("Studying the hand and the camera") as advance:
            adaptation.study(advance)
        with stop_signals() as is_stopped:
            with share_bar("Training") as advance:
                finished = adaptation.train(run, advance)
            with _frames("Checking", recording, Faults()) as frames:
                improved = adaptation.compare(frames, run.weights)
            write_atomically(
                output, (run.weights if improved else adaptation.old_weights).read_bytes()
            )

    print_figures({**adaptation.figures, "finished": finished, "faults": faults.count}, as_json)
    say(
        f"Wrote {output}"
        if improved
        else f"The new weights did worse, so {output} is a copy of the old ones"
    )
    if is_stopped() or not finished:
        raise typer.Exit(ExitStatus.INTERRUPTED)
    if faults.count:
        raise typer.Exit(ExitStatus.INCOMPLETE_INPUT)


@contextmanager
def _frames(
    description: str, recording: "Recording", faults: "Faults"
) -> Iterator[Iterator["RecordedFrame"]]:
    def counted() -> Iterator["RecordedFrame"]:
        for frame in recording.frames(faults):
            yield frame
            advance()

    with progress_bar(description, recording.frame_count) as advance:
        yield counted()
