"""The data sets by name."""

from ipnet_ros.datasets.public.dataset import Dataset
from ipnet_ros.datasets.public.dexycb import DexYcb
from ipnet_ros.datasets.public.ho3d import H2o3d, Ho3d
from ipnet_ros.datasets.public.icvl import Icvl
from ipnet_ros.datasets.public.interhand import InterHand
from ipnet_ros.datasets.public.msra import Msra
from ipnet_ros.datasets.public.nyu import Nyu
from ipnet_ros.errors import OptionError

DATASETS: dict[str, type[Dataset]] = {
    "nyu": Nyu,
    "icvl": Icvl,
    "msra": Msra,
    "dexycb": DexYcb,
    "ho3d": Ho3d,
    "h2o3d": H2o3d,
    "interhand": InterHand,
}


def dataset_key(name: str) -> str:
    """Returns the key in DATASETS for a name that a user gave. A title such as HO-3D will do."""
    for key, reader in DATASETS.items():
        title = reader.title.lower()
        if name.lower() in (key, title, title.replace("-", "")):
            return key
    raise OptionError(f"unknown data set {name!r}; choose from {', '.join(DATASETS)}")
