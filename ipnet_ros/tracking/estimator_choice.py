"""Which estimator the options ask for. Only the networks that it needs are loaded."""

from pathlib import Path

from ipnet_ros.estimators.cascade import CascadeEstimator
from ipnet_ros.estimators.ipnet import IPNetEstimator
from ipnet_ros.estimators.ipnet_weights import ipnet_estimator
from ipnet_ros.estimators.keypoint_transformer import KeypointEstimator
from ipnet_ros.estimators.refined import RefinedEstimator
from ipnet_ros.runtime import load_network
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.tracking.options import TrackerOptions

ASSETS = Path(__file__).parent.parent / "assets"


def weights_path(given: str, kind: str) -> Path:
    return Path(given or ASSETS / f"{kind}.safetensors").expanduser()


def make_estimator(
    options: TrackerOptions,
) -> IPNetEstimator | KeypointEstimator | CascadeEstimator | RefinedEstimator:
    kind = estimator_kind(options)
    path, shipped_ipnet = weights_path(options.weights, kind), weights_path("", "ipnet")
    if kind == "ipnet":
        ipnet = ipnet_estimator(path, options.device, judge=shipped_ipnet)
        if options.estimator == "ipnet":
            return ipnet
        # It runs on few frames, so a GPU would not repay its start-up.
        return CascadeEstimator(
            ipnet, KeypointEstimator(load_network(weights_path("", "keypoint_transformer"), "cpu"))
        )
    keypoints = KeypointEstimator(
        load_network(path, options.device, kind), _object_number(options.object)
    )
    if options.estimator == "auto" and not options.weights:
        return RefinedEstimator(
            keypoints, IPNetEstimator(load_network(shipped_ipnet, options.device))
        )
    return keypoints


def _object_number(name: str) -> int:
    if not name:
        return 0
    from ipnet_ros.objects.models import OBJECT_NAMES  # SciPy comes with it

    return 1 + OBJECT_NAMES.index(name)


def estimator_kind(options: TrackerOptions) -> str:
    if options.estimator != "auto":
        return options.estimator
    given = read_weights(weights_path(options.weights, "")).info.kind if options.weights else None
    return "keypoint_transformer" if options.object or given == "keypoint_transformer" else "ipnet"
