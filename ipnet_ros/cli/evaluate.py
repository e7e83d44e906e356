"""`ipnet evaluate`."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ipnet_ros.cli import datasets, inputs
from ipnet_ros.cli.evaluate_pairs import score_pairs, write_attention
from ipnet_ros.cli.options import (
    AsJson,
    Overwrite,
    print_figures,
    progress_bar,
    say,
)
from ipnet_ros.cli.output_rule import check_outputs
from ipnet_ros.errors import OptionError

_SCENES, _SECONDS = 100, 30.0


class Centre(str, Enum):
    TRUE = "true"
    DETECTOR = "detector"


def evaluate(
    weights: inputs.PoseWeights = None,
    detector_weights: inputs.DetectorWeights = None,
    estimator: Annotated[str | None, Option(help="auto, ipnet or keypoint_transformer.")] = None,
    scenes: Annotated[
        int | None,
        Option(min=1, help="Scenes in each row of the suite.", show_default=str(_SCENES)),
    ] = None,
    suite: Annotated[
        int | None, Option(min=1, help="The one-hand suite's version.", show_default="the newest")
    ] = None,
    streams: Annotated[
        bool, Option("--streams", help="Measure jitter, lag and ids on moving hands.")
    ] = False,
    seconds: Annotated[
        float, Option(min=1, help="The length of each sensor's endurance stream.")
    ] = _SECONDS,
    two_hands: Annotated[
        bool, Option("--two-hands", help="Use the suite of touching hands and objects.")
    ] = False,
    noisy_keypoints: Annotated[
        str | None, Option(help="With --two-hands: 30 are `added`, or only 30 `kept`.")
    ] = None,
    attention: Annotated[
        str | None,
        Option(
            metavar="JOINT",
            help="Draw to --output what a joint, such as left_index_tip, attends to.",
        ),
    ] = None,
    scene: Annotated[
        int | None, Option(min=0, help="The two-hand scene for --attention.", show_default="0")
    ] = None,
    dataset: datasets.Name = None,
    root: datasets.Root = None,
    setup: datasets.Setup = None,
    split: Annotated[str | None, Option(help="train, val or test.", show_default="test")] = None,
    centre: Annotated[
        Centre | None,
        Option(
            help="Crop about the labels, as papers do, or by our detector.", show_default="true"
        ),
    ] = None,
    predictions: Annotated[
        Path | None, Option(help="Score this result file; no network is run.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the set's result or submission file.")
    ] = None,
    report: Annotated[
        Path | None, Option(help="A folder for the curves, the worst frames and the figures.")
    ] = None,
    mano_path: Annotated[
        Path | None, Option(help="Your MANO_RIGHT.pkl, for meshes in HO-3D's submission.")
    ] = None,
    device: Annotated[str, Option(help="auto, cpu or cuda.")] = "auto",
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Score the tracker on whole frames of the simulated suite, or on a public --dataset."""
    networks = {"weights": weights, "detector_weights": detector_weights, "estimator": estimator}
    on_suite = {
        "scenes": scenes,
        "suite": suite,
        "streams": streams,
        "two_hands": two_hands,
        "noisy_keypoints": noisy_keypoints,
    }
    on_dataset = {
        "root": root,
        "setup": setup,
        "split": split,
        "centre": centre,
        "predictions": predictions,
        "report": report,
        "mano_path": mano_path,
    }
    options = {**networks, "estimator": estimator or "auto", "device": device}

    if dataset is not None:
        _refuse("does not go with --dataset", **on_suite, attention=attention, scene=scene)
        if predictions:
            _refuse(
                "does not go with --predictions, which runs no network", **networks, centre=centre
            )
        if centre is not Centre.DETECTOR:
            _refuse("needs --centre detector", detector_weights=detector_weights)
        if root is None:
            raise OptionError("--dataset needs --root, the folder that holds it")
        from ipnet_ros.cli.evaluate_dataset import Networks, Outputs, evaluate_dataset
        from ipnet_ros.datasets.public.catalogue import DATASETS

        reader = DATASETS[datasets.key(dataset)]
        outputs = Outputs(output, report, mano_path)
        read = (root, predictions, weights, detector_weights, mano_path)
        check_outputs(files=outputs.files, inputs=read, overwrite=overwrite)
        outputs.check(reader)
        source = predictions or Networks(options, centre is Centre.DETECTOR)
        evaluate_dataset(reader(root, split or "test", setup or ""), source, outputs, as_json)
        return

    _refuse("needs --dataset", **on_dataset)
    if attention is not None:
        _refuse("does not go with --attention", **{**on_suite, "two_hands": None})
        if output is None:
            raise OptionError("--attention needs --output, the picture to write")
        check_outputs(files=[output], inputs=[weights], overwrite=overwrite)
        write_attention(weights, attention, scene or 0, output)
        say(f"Wrote {output}")
        return

    _refuse("needs --attention", scene=scene)
    _refuse("needs --dataset or --attention", output=output)
    if two_hands or noisy_keypoints:
        _refuse(
            "has one hand, so it does not go with the two-hand suite", streams=streams, suite=suite
        )
        print_figures(score_pairs(options, scenes or _SCENES, noisy_keypoints), as_json)
    elif streams:
        _refuse("does not go with --streams", suite=suite)
        print_figures(_score_streams(options, seconds), as_json)
    else:
        print_figures(_score_suite(options, scenes or _SCENES, suite), as_json)


def _refuse(reason: str, **options: Any) -> None:
    """An option that would be ignored is a mistake."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise OptionError(f"--{name.replace('_', '-')} {reason}")


def _score_suite(options: dict[str, Any], scenes: int, version: int | None) -> dict[str, Any]:
    from ipnet_ros.evaluation.scoring import scene_count, score_suite
    from ipnet_ros.evaluation.suite import SUITE_VERSION
    from ipnet_ros.tracking.tracker import HandTracker

    version = version or SUITE_VERSION
    if version > SUITE_VERSION:
        raise OptionError(f"the newest --suite is {SUITE_VERSION}, not {version}")
    tracker = HandTracker(**options)
    with progress_bar(f"Suite version {version}", scene_count(scenes, version)) as advance:
        return score_suite(tracker, scenes, version, advance)


def _score_streams(options: dict[str, Any], seconds: float) -> dict[str, Any]:
    from ipnet_ros.evaluation.streams import score_streams
    from ipnet_ros.evaluation.suite import SENSORS
    from ipnet_ros.tracking.tracker import HandTracker

    tracker = HandTracker(**options)
    figures = {}
    with progress_bar("Streams", len(SENSORS)) as advance:
        for sensor in SENSORS:
            figures[sensor] = score_streams(tracker, sensor, seconds)
            advance()
    return figures
