"""The options that name a public data set."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ipnet_ros.cli.options import warn

if TYPE_CHECKING:
    from ipnet_ros.datasets.public.dataset import Dataset

Name = Annotated[
    str | None, Option("--dataset", help="nyu, icvl, msra, dexycb, ho3d, h2o3d or interhand.")
]
Root = Annotated[Path | None, Option(help="The folder in which the data set was unpacked.")]
Setup = Annotated[
    str | None,
    Option(help="DexYCB: s0 to s3. MSRA15: p0 to p8, left out. ICVL: seq1 or seq2 alone."),
]


def key(name: str) -> str:
    """The catalogue's key for a data set, however the user spelt its name."""
    from ipnet_ros.datasets.public.catalogue import dataset_key

    return dataset_key(name)


def warn_of(dataset: "Dataset") -> None:
    for remark in dataset.remarks:
        warn(remark)
