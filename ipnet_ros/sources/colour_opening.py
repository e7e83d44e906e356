"""Finds and opens the colour images that belong to a source's depth."""

from pathlib import Path

from ipnet_ros.sources.bag import BagSource
from ipnet_ros.sources.colour import ColourSource
from ipnet_ros.sources.colour_bag import ColourBag, choose_colour_topic
from ipnet_ros.sources.colour_folder import ColourFolder, find_colour_files
from ipnet_ros.sources.options import ReadOptions
from ipnet_ros.sources.source import Source

NO_COLOUR = "none"


def open_colour(depth: Source, options: ReadOptions, wanted: str | None) -> ColourSource | None:
    """The colour of one recorded camera, or None if it has none. Close it after use.

    `wanted` is a bag's topic, or a folder or pattern of files, or `NO_COLOUR`.
    """
    if wanted == NO_COLOUR:
        return None
    if isinstance(depth, BagSource):
        topic = choose_colour_topic(depth.bag, depth.name, wanted)
        return ColourBag(depth.bag.path, topic, options.rectified) if topic else None
    path = Path(depth.provenance["path"])
    files = find_colour_files(path, wanted)
    return ColourFolder(files, path, options) if files else None
