"""How the two papers train on each data set."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ipnet_ros.datasets.public.catalogue import DATASETS
from ipnet_ros.datasets.public.epochs import Epochs
from ipnet_ros.datasets.public.ho3d import Ho3d
from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.networks.ipnet.config import OPTIONAL_VERDICTS, IPNetConfig
from ipnet_ros.training.options import Recipe


@dataclass(frozen=True)
class Published:
    """A paper's schedule for one network on one data set, and its changes to the config."""

    epochs: int
    drop_epoch: int | None = None  # from which the learning rate is a tenth
    guided_epochs: int = 0  # at the start, in which keypoints come from the true heatmap
    config: dict[str, Any] = field(default_factory=dict)


# By data set, then by network. A data set's first network is its default.
# IPNet's paper does not use ICVL or MSRA15, so they take its schedule for NYU.
PUBLISHED: dict[str, dict[str, Published]] = {
    "nyu": {"ipnet": Published(epochs=30, drop_epoch=25)},
    "icvl": {"ipnet": Published(epochs=30, drop_epoch=25)},
    "msra": {"ipnet": Published(epochs=30, drop_epoch=25)},
    "dexycb": {"ipnet": Published(epochs=15, drop_epoch=10)},
    "ho3d": {
        "ipnet": Published(epochs=30, drop_epoch=25),
        "keypoint_transformer": Published(
            epochs=50, guided_epochs=25, config={"backbone": "resnet50_large", "decoder_layers": 6}
        ),
    },
    "h2o3d": {"keypoint_transformer": Published(epochs=50, guided_epochs=25)},
    "interhand": {
        "keypoint_transformer": Published(
            epochs=50,
            guided_epochs=5,
            config={"representation": "2.5d", "objects": False, "hand_tokens": 100},
        )
    },
}
_PAPER_PRESETS = {"ipnet": "paper", "keypoint_transformer": "keypoint_transformer_paper"}
_SIMULATED_CROPS = {"cube_mm": IPNetConfig.cube_mm, "fingers_up": True}


def paper_preset(dataset: str) -> str:
    """Returns the `--network` that trains on this data set by default."""
    default_network = next(iter(PUBLISHED[dataset]))
    return _PAPER_PRESETS[default_network]


def published(recipe: Recipe) -> Published:
    """Returns the paper's schedule for the recipe's network on its data set."""
    by_network = PUBLISHED[recipe.dataset]
    # The data sets feed IPNet with depth, and the Keypoint Transformer with colour only.
    takes_these_images = recipe.network == "ipnet" or recipe.config.get("colour")
    if recipe.network not in by_network or not takes_these_images:
        title = DATASETS[recipe.dataset].title
        presets = " or ".join(_PAPER_PRESETS[network] for network in by_network)
        raise OptionError(f"this network does not train on {title}; use --network {presets}")
    return by_network[recipe.network]


def for_its_samples(recipe: Recipe, is_new: bool) -> Recipe:
    """Returns the recipe with the crop, config and schedule that its source of samples needs.

    Only a network that `is_new` can also take on the data set's joints and the paper's sizes.
    """
    if not recipe.dataset:
        if is_new or recipe.network != "ipnet":
            return recipe
        # These weights may come from a data set, whose crops differ from the simulator's.
        return replace(recipe, config=recipe.config | _SIMULATED_CROPS)

    schedule = published(recipe)
    dataset = DATASETS[recipe.dataset]
    changes = dict(schedule.config) if is_new else {}
    if recipe.network == "ipnet":
        # Every frame holds a hand of known side, so a data set cannot teach presence or side.
        changes |= {"cube_mm": dataset.cube_mm, "fingers_up": False, "verdicts": False}
        if is_new:
            changes |= {"joints": dataset.skeleton.graph, "mano": bool(recipe.mano_path)}
            changes |= dict.fromkeys(OPTIONAL_VERDICTS, False)
    drop_at = 1.0
    if schedule.drop_epoch is not None and not recipe.decay:
        drop_at = schedule.drop_epoch / schedule.epochs
    return replace(recipe, config=recipe.config | changes, drop_at=drop_at)


def with_guided_epochs(recipe: Recipe, frames_per_epoch: int) -> Recipe:
    """Returns the recipe with the paper's guided epochs, unless it sets `warmup_samples` itself."""
    guided_samples = published(recipe).guided_epochs * frames_per_epoch
    if not guided_samples:
        return recipe
    return replace(recipe, config={"warmup_samples": guided_samples, **recipe.config})


def open_epochs(recipe: Recipe) -> Epochs:
    """Opens the recipe's training frames, and its validation frames if there are any."""
    reader = DATASETS[recipe.dataset]
    root = Path(recipe.root)
    training = [reader(root, "train", recipe.setup)]
    if recipe.ho3d_root:
        training.append(Ho3d(Path(recipe.ho3d_root), "train"))

    validation = None
    reason = f"{reader.title} has no validation split"
    if "val" in reader.splits:
        try:
            validation = reader(root, "val", recipe.setup)
        except InputError as error:
            reason = str(error)
    if validation is None:
        training[0].remarks.append(f"the closing figures are of training frames: {reason}")
    return Epochs(training, validation)
