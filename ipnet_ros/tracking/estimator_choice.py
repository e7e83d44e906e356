"""Builds the estimator that the options ask for, loading only the networks that it needs.

The user's `weights` take the role of their own kind of network. Shipped weights fill the others.
"""

from pathlib import Path

from ipnet_ros.errors import WeightsError
from ipnet_ros.estimators.cascade import CascadeEstimator
from ipnet_ros.estimators.hypothesis import Estimator
from ipnet_ros.estimators.ipnet import IPNetEstimator
from ipnet_ros.estimators.judged import JudgedEstimator, has_our_joints, joint_count
from ipnet_ros.estimators.keypoint_transformer import KeypointEstimator
from ipnet_ros.estimators.refined import RefinedEstimator
from ipnet_ros.hand.skeleton import JOINT_COUNT
from ipnet_ros.runtime import Network, load_network
from ipnet_ros.runtime.weights import read_weights
from ipnet_ros.tracking.options import TrackerOptions

ASSETS = Path(__file__).parent.parent / "assets"
IPNET, TRANSFORMER = "ipnet", "keypoint_transformer"


def weights_path(given: str, kind: str) -> Path:
    """The given file or, if none is given, the shipped weights of that kind."""
    return Path(given or ASSETS / f"{kind}.safetensors").expanduser()


def estimator_kind(options: TrackerOptions) -> str:
    """The kind of pose network that runs first on every frame."""
    if options.estimator != "auto":
        return options.estimator
    if options.object:
        return TRANSFORMER
    return _kind_of_given_weights(options) or IPNET


def make_estimator(options: TrackerOptions) -> Estimator:
    given_kind = _kind_of_given_weights(options)

    def load(kind: str, device: str = options.device) -> Network:
        return load_network(
            weights_path(options.weights if kind == given_kind else "", kind), device, kind
        )

    if options.estimator == IPNET:
        return _ipnet(load(IPNET), options)
    if options.estimator == TRANSFORMER or given_kind == TRANSFORMER:
        return KeypointEstimator(load(TRANSFORMER), _object_number(options.object))
    ipnet = _ipnet(load(IPNET), options)
    if options.object:
        finder = KeypointEstimator(load(TRANSFORMER), _object_number(options.object))
        return RefinedEstimator(finder, ipnet)
    # Here the transformer runs on few frames, so a GPU would not repay its start-up.
    finder = KeypointEstimator(load(TRANSFORMER, "cpu"))
    return CascadeEstimator(ipnet, RefinedEstimator(finder, ipnet))


def _kind_of_given_weights(options: TrackerOptions) -> str | None:
    """The role of the user's weights. Loading refuses a file that is not of that kind."""
    if not options.weights:
        return None
    if options.estimator != "auto":
        return options.estimator
    kind = read_weights(weights_path(options.weights, "")).info.kind
    return TRANSFORMER if kind == TRANSFORMER else IPNET


def _ipnet(network: Network, options: TrackerOptions) -> IPNetEstimator:
    if not has_our_joints(network):
        count = joint_count(network)
        found = f"{count} joints" if count != JOINT_COUNT else "joints in another order"
        raise WeightsError(
            f"{options.weights} gives {found}, and tracking needs {JOINT_COUNT} in MediaPipe's "
            "order, as from the simulator, DexYCB, HO-3D or MSRA15; `ipnet evaluate --dataset` "
            "can still score it"
        )
    if network.config.get("verdicts", True):
        return IPNetEstimator(network)
    judge = load_network(weights_path("", IPNET), options.device, IPNET)
    return JudgedEstimator(network, IPNetEstimator(judge))


def _object_number(name: str) -> int:
    if not name:
        return 0
    from ipnet_ros.objects.models import OBJECT_NAMES  # Slow to import, and seldom needed.

    return 1 + OBJECT_NAMES.index(name)
