"""How the two papers train on each data set."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ipnet_ros.datasets.public.catalogue import DATASETS
from ipnet_ros.datasets.public.epochs import Epochs
from ipnet_ros.datasets.public.ho3d import Ho3d
from ipnet_ros.errors import InputError, OptionError
from ipnet_ros.networks.ipnet.config import IPNetConfig
from ipnet_ros.training.options import Recipe


@dataclass(frozen=True)
class Published:
    epochs: int
    drop_epoch: int | None = None  # from which the rate is a tenth
    guided_epochs: int = 0  # whose keypoints are the true ones
    config: dict[str, Any] = field(default_factory=dict)


# By data set and network; a set's first is its default. IPNet's paper skips ICVL and MSRA15, which take NYU's.
PUBLISHED: dict[str, dict[str, Published]] = {
    "nyu": {"ipnet": Published(30, 25)},
    "icvl": {"ipnet": Published(30, 25)},
    "msra": {"ipnet": Published(30, 25)},
    "dexycb": {"ipnet": Published(15, 10)},
    "ho3d": {
        "ipnet": Published(30, 25),
        "keypoint_transformer": Published(
            50, None, 25, {"backbone": "resnet50_large", "decoder_layers": 6}
        ),
    },
    "h2o3d": {"keypoint_transformer": Published(50, None, 25)},
    "interhand": {
        "keypoint_transformer": Published(
            50, None, 5, {"representation": "2.5d", "objects": False, "hand_tokens": 100}
        )
    },
}
_PAPER_PRESETS = {"ipnet": "paper", "keypoint_transformer": "keypoint_transformer_paper"}
_SIMULATORS_CROPS = {"cube_mm": IPNetConfig.cube_mm, "fingers_up": True}


def paper_preset(dataset: str) -> str:
    return _PAPER_PRESETS[next(iter(PUBLISHED[dataset]))]


def published(recipe: Recipe) -> Published:
    by_network = PUBLISHED[recipe.dataset]
    if recipe.network not in by_network or not (
        recipe.network == "ipnet" or recipe.config.get("colour")
    ):
        presets = " or ".join(_PAPER_PRESETS[network] for network in by_network)
        raise OptionError(
            f"this network does not train on {DATASETS[recipe.dataset].title}; use --network {presets}"
        )
    return by_network[recipe.network]


def for_its_samples(recipe: Recipe, is_new: bool) -> Recipe:
    """With the schedule and config that its data set calls for. A network that `is_new` takes on its joints."""
    if not recipe.dataset:
        crops = {} if is_new or recipe.network != "ipnet" else _SIMULATORS_CROPS
        return replace(recipe, config={**recipe.config, **crops})
    plan, reader = published(recipe), DATASETS[recipe.dataset]
    config = dict(plan.config) if is_new else {}
    if recipe.network == "ipnet":
        # A data set holds only hands, and tells their sides, so it cannot teach the network's verdicts.
        config |= {"cube_mm": reader.cube_mm, "fingers_up": False, "verdicts": False}
        config |= (
            {"joints": reader.skeleton.graph, "mano": bool(recipe.mano_path)} if is_new else {}
        )
    drop_at = 1.0 if recipe.decay or plan.drop_epoch is None else plan.drop_epoch / plan.epochs
    return replace(recipe, config={**recipe.config, **config}, drop_at=drop_at)


def with_guided_epochs(recipe: Recipe, frames: int) -> Recipe:
    guided = published(recipe).guided_epochs * frames
    return replace(recipe, config={"warmup_samples": guided, **recipe.config}) if guided else recipe


def open_epochs(recipe: Recipe) -> Epochs:
    reader, root = DATASETS[recipe.dataset], Path(recipe.root)
    training, validation = [reader(root, "train", recipe.setup)], None
    if recipe.ho3d_root:
        training.append(Ho3d(Path(recipe.ho3d_root), "train"))
    reason = f"{reader.title} has no validation split"
    if "val" in reader.splits:
        try:
            validation = reader(root, "val", recipe.setup)
        except InputError as error:
            reason = str(error)
    if validation is None:
        training[0].remarks.append(f"the closing figures are of training frames: {reason}")
    return Epochs(training, validation)
