"""The kinds of network: how each is built, and what it reads.

A new network gets an entry in `NETWORK_KINDS`. Only building a network imports torch, so code that
runs exported weights can look its kind up here too.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ipnet_ros.camera.crop import CROP_CHANNELS, CROP_CONVENTION
from ipnet_ros.camera.pair_crop import PAIR_CROP_CONVENTION
from ipnet_ros.errors import OptionError
from ipnet_ros.networks.detector_config import DetectorConfig
from ipnet_ros.networks.ipnet.config import IPNetConfig, JointSet
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig

if TYPE_CHECKING:
    from torch import nn

_TYPICAL_OVERVIEW = (112, 160)  # rows and columns


@dataclass(frozen=True)
class NetworkKind:
    """What exporting, loading and running need to know about one kind of network."""

    config_type: type
    # Takes the config's fields, and whether the backbone starts from ImageNet weights.
    build: Callable[[dict[str, Any], bool], "nn.Module"]
    input_shape: Callable[[Any], list[int]]  # of a config: channels, height and width
    crop_convention: str = CROP_CONVENTION
    # It reads crops of one size, and gives joints. Otherwise it reads one overview of any size.
    reads_crops: bool = True
    batches_on_cpu: bool = False  # Its 8-bit graph can take two crops at once.
    # Fields that older weights and checkpoints lack, with the values that describe their networks.
    added_fields: Mapping[str, Any] = field(default_factory=dict)


def _build_ipnet(fields: dict[str, Any], pretrained_backbone: bool) -> "nn.Module":
    from ipnet_ros.networks.ipnet.network import IPNet

    joints = JointSet(**fields.get("joints", {}))
    return IPNet(IPNetConfig(**{**fields, "joints": joints}), pretrained_backbone)


def _build_keypoint_transformer(fields: dict[str, Any], pretrained_backbone: bool) -> "nn.Module":
    from ipnet_ros.networks.keypoint_transformer.network import KeypointTransformer

    return KeypointTransformer(KeypointTransformerConfig(**fields), pretrained_backbone)


def _build_detector(fields: dict[str, Any], _pretrained_backbone: bool) -> "nn.Module":
    from ipnet_ros.networks.detector import Detector

    return Detector(DetectorConfig(**fields))


NETWORK_KINDS = {
    "ipnet": NetworkKind(
        IPNetConfig,
        _build_ipnet,
        input_shape=lambda config: [CROP_CHANNELS, config.crop_size, config.crop_size],
        batches_on_cpu=True,
        added_fields={"holding": False, "touching": False},
    ),
    "keypoint_transformer": NetworkKind(
        KeypointTransformerConfig,
        _build_keypoint_transformer,
        # The extra plane holds the number of the object to look for.
        input_shape=lambda config: [config.channels + 1, config.crop_size, config.crop_size],
        crop_convention=PAIR_CROP_CONVENTION,
    ),
    "detector": NetworkKind(
        DetectorConfig,
        _build_detector,
        input_shape=lambda config: [config.channels, *_TYPICAL_OVERVIEW],
        reads_crops=False,
        added_fields={"depth_votes": False},
    ),
}


def network_kind(name: str) -> NetworkKind:
    """The entry of `NETWORK_KINDS`. Raises `OptionError` if there is none."""
    if name not in NETWORK_KINDS:
        raise OptionError(f"unknown network {name!r}; choose from {', '.join(NETWORK_KINDS)}")
    return NETWORK_KINDS[name]


def kind_name(config: Any) -> str:
    """The name of the kind that a config dataclass describes."""
    return next(name for name, kind in NETWORK_KINDS.items() if type(config) is kind.config_type)


def stored_config(kind: str, config: Mapping[str, Any]) -> dict[str, Any]:
    """A config from a file, completed with the fields that were added after it was written."""
    return {**network_kind(kind).added_fields, **config}


def build_network(
    kind: str, config: Mapping[str, Any], pretrained_backbone: bool = False
) -> "nn.Module":
    """A new network. `config` holds fields as JSON does; those left out keep their defaults."""
    build = network_kind(kind).build
    try:
        return build(_with_tuples(config), pretrained_backbone)
    except (TypeError, ValueError, RuntimeError) as error:
        raise OptionError(f"bad {kind} config: {error}") from error


def _with_tuples(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_tuples(entry) for key, entry in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
