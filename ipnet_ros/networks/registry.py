"""The networks by name, and their configs to and from plain data."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from ipnet_ros.errors import OptionError
from ipnet_ros.networks.detector import Detector, DetectorConfig
from ipnet_ros.networks.ipnet.config import IPNetConfig, JointSet
from ipnet_ros.networks.ipnet.network import IPNet
from ipnet_ros.networks.keypoint_transformer.config import KeypointTransformerConfig
from ipnet_ros.networks.keypoint_transformer.network import KeypointTransformer

# Fields that older weights and checkpoints lack, with the values that describe their networks.
_ADDED_FIELDS: dict[str, dict[str, Any]] = {
    "ipnet": {"holding": False},
    "detector": {"depth_votes": False},
}


def stored_config(kind: str, config: Mapping[str, Any]) -> dict[str, Any]:
    """A config from a file, completed with the fields that were added after it was written."""
    return {**_ADDED_FIELDS.get(kind, {}), **config}


def build_network(
    kind: str, config: Mapping[str, Any], pretrained_backbone: bool = False
) -> nn.Module:
    """`config` is the fields of the network's config as JSON holds them; those left out keep their defaults."""
    try:
        fields = _with_tuples(config)
        if kind == "ipnet":
            return IPNet(
                IPNetConfig(**{**fields, "joints": JointSet(**fields.get("joints", {}))}),
                pretrained_backbone,
            )
        if kind == "keypoint_transformer":
            return KeypointTransformer(KeypointTransformerConfig(**fields), pretrained_backbone)
        if kind == "detector":
            return Detector(DetectorConfig(**fields))
    except (TypeError, ValueError, RuntimeError) as error:
        raise OptionError(f"bad {kind} config: {error}") from error
    raise OptionError(
        f"unknown network {kind!r}; choose from ipnet, keypoint_transformer, detector"
    )


def _with_tuples(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_tuples(entry) for key, entry in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
