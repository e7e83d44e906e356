"""Sizes and switches of the hand detector."""

from dataclasses import dataclass

from ipnet_ros.errors import OptionError


@dataclass(frozen=True)
class DetectorConfig:
    """The defaults suit one CPU core."""

    channels: int = 8  # how many of the overview's features it reads
    widths: tuple[int, ...] = (32, 64, 128)  # of the U-Net's levels
    blocks: tuple[int, ...] = (1, 1, 3)  # residual blocks in each of them
    features: int = 32  # channels of its finest output
    # Each cell gives the hand's depth from its own surface, and says how sure it is. Without this,
    # depth counts from the nearest surface in 3 x 3 cells, which may be an elbow before the hand.
    depth_votes: bool = True

    def __post_init__(self) -> None:
        if not 2 <= len(self.widths) <= 3:
            raise OptionError(
                "a detector has 2 or 3 widths, as an overview's sides are only multiples of 16"
            )
