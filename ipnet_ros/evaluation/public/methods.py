"""Chooses how to run a weights file on a data set."""

from ipnet_ros.datasets.public.dataset import Dataset
from ipnet_ros.errors import OptionError
from ipnet_ros.estimators.detector import HandDetector
from ipnet_ros.estimators.ipnet import IPNetEstimator
from ipnet_ros.evaluation.public.answers import Method
from ipnet_ros.evaluation.public.ipnet import IPNetMethod
from ipnet_ros.evaluation.public.keypoints import ColourMethod, DepthMethod
from ipnet_ros.runtime import Network, load_network
from ipnet_ros.tracking.estimator_choice import estimator_kind, weights_path
from ipnet_ros.tracking.options import TrackerOptions


def make_method(
    dataset: Dataset, options: TrackerOptions, use_detector: bool
) -> tuple[Method, Network]:
    """Returns the method for the weights that `options` name, and their network."""

    def load(kind: str, given: str = "") -> Network:
        return load_network(weights_path(given, kind), options.device, kind)

    network = load(estimator_kind(options), options.weights)
    if network.config.get("colour"):
        if use_detector:
            raise OptionError(
                "our detector reads depth, so colour weights are scored with the set's own boxes"
            )
        return ColourMethod(dataset, network), network
    if not dataset.has_depth:
        raise OptionError(
            f"{dataset.title} has no depth images; give --weights of a colour network, "
            "or --predictions"
        )
    detector = HandDetector(load("detector", options.detector_weights)) if use_detector else None
    if network.info["kind"] == "ipnet":
        search = None if detector is None else (detector, IPNetEstimator(load("ipnet")))
        return IPNetMethod(dataset, network, search), network
    guide = detector or IPNetMethod(dataset, load("ipnet"))
    return DepthMethod(dataset, network, guide), network
