"""Sizes and switches of the Keypoint Transformer."""

from dataclasses import dataclass

from ipnet_ros.errors import OptionError

_CHOICES = {
    "backbone": ("unet", "resnet50", "resnet50_large"),
    "architecture": ("keypoints", "cnn_sa", "cnn_sa_ca"),
    "representation": ("points", "bones", "2.5d", "angles"),
}
POSITION_CODE = 32


@dataclass(frozen=True)
class KeypointTransformerConfig:
    """The defaults suit depth and one CPU core. Radii and `sigma` are in heatmap pixels."""

    colour: bool = False
    crop_size: int = 128
    backbone: str = "unet"  # the ResNet has the paper's small or large decoder
    widths: tuple[int, ...] = (48, 96, 160, 192)  # of the small U-Net
    blocks: tuple[int, ...] = (1, 2, 2, 1)
    image_width: int = 64

    architecture: str = "keypoints"  # or a baseline, whose tokens are the cells of the deepest map
    hand_tokens: int = 96
    object_tokens: int = 32
    sigma: float = 0.8
    suppression: int = 1
    label_radius: float = 1.0
    padded: bool = False  # spare tokens are masked, or else go to the next highest pixels
    warmup_samples: int = 0  # samples whose keypoints are taken from the true heatmap and mask
    hand_token_widths: tuple[int, ...] = (192,)
    object_token_widths: tuple[int, ...] = (192,)
    object_levels: int = 4  # object tokens sample so many of the coarsest levels

    width: int = 128
    heads: int = 4
    feed_forward: int = 256
    encoder_layers: int = 3
    decoder_layers: int = 3
    pre_norm: bool = True
    dropout: float = 0.0

    representation: str = (
        "points"  # absolute 3D points, which takes depth; the others are the paper's
    )
    objects: bool = True
    hypotheses: int = 4  # rotations offered for the object

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise OptionError(
                    f"unknown {name} {getattr(self, name)!r}; choose from {', '.join(choices)}"
                )
        multiple = 2 ** (len(self.widths) + 1) if self.backbone == "unet" else 32
        if self.crop_size <= 0 or self.crop_size % multiple:
            raise OptionError(
                f"crop_size must be a positive multiple of {multiple}, not {self.crop_size}"
            )
        if not all(
            0 < count <= self.heatmap_size**2 for count in (self.hand_tokens, self.object_tokens)
        ):
            raise OptionError(
                f"hand_tokens and object_tokens must be from 1 to {self.heatmap_size**2}"
            )
        if (
            min(
                self.heads,
                self.encoder_layers,
                self.decoder_layers,
                self.hypotheses,
                self.object_levels,
            )
            < 1
        ):
            raise OptionError(
                "heads, encoder_layers, decoder_layers, hypotheses and object_levels must be 1 or more"
            )
        if self.width <= POSITION_CODE or self.width % self.heads:
            raise OptionError(
                f"width must be above {POSITION_CODE} and a multiple of heads, not {self.width}"
            )
        if self.representation == "points" and (self.colour or self.architecture != "keypoints"):
            raise OptionError(
                "the points representation needs depth and keypoints; choose bones, 2.5d or angles"
            )

    @property
    def channels(self) -> int:
        return 3 if self.colour else 4

    @property
    def heatmap_size(self) -> int:
        return self.crop_size // (4 if self.backbone == "unet" else 2)


PAPER = KeypointTransformerConfig(
    colour=True,
    crop_size=256,
    backbone="resnet50",
    hand_tokens=50,
    object_tokens=50,
    sigma=1.25,
    suppression=4,  # a square as large as the published disc of radius 5
    label_radius=3.0,
    padded=True,
    hand_token_widths=(1024, 512, 256),
    object_token_widths=(512, 256, 256),
    object_levels=2,
    width=256,
    heads=8,
    feed_forward=2048,
    encoder_layers=6,
    decoder_layers=1,
    pre_norm=False,
    dropout=0.1,
    representation="bones",
    hypotheses=1,
)
