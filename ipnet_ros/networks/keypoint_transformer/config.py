"""Sizes and switches of the Keypoint Transformer."""

from dataclasses import dataclass

from ipnet_ros.errors import OptionError

_CHOICES = {
    "backbone": ("unet", "resnet50", "resnet50_large"),
    "architecture": ("keypoints", "cnn_sa", "cnn_sa_ca"),
    "representation": ("points", "bones", "2.5d", "angles"),
}
POSITION_CODE = 32  # the channels of a token that encode where it is


@dataclass(frozen=True)
class KeypointTransformerConfig:
    """The defaults suit depth and one CPU core. `PAPER` holds the published sizes."""

    # The backbone.
    colour: bool = False  # The input is RGB, not x, y, z and a mask.
    crop_size: int = 128
    backbone: str = "unet"  # or ResNet-50, with the paper's small or large decoder
    widths: tuple[int, ...] = (48, 96, 160, 192)  # of the U-Net's levels
    blocks: tuple[int, ...] = (1, 2, 2, 1)  # residual blocks in each of them
    image_width: int = 64  # of its finest output

    # The tokens. Distances are in heatmap pixels.
    architecture: str = "keypoints"  # or a baseline, whose tokens are the cells of the deepest map
    hand_tokens: int = 96
    object_tokens: int = 32
    sigma: float = 0.8  # of each joint's Gaussian in the true heatmap
    suppression: int = 1  # the radius of non-maximum suppression
    label_radius: float = 1.0  # A token this near to a joint is labelled as that joint.
    padded: bool = False  # Spare tokens are masked, rather than given to the next highest pixels.
    warmup_samples: int = 0  # So many samples take their keypoints from the true heatmap and mask.
    hand_token_widths: tuple[int, ...] = (192,)  # the hidden layers of the MLP that makes a token
    object_token_widths: tuple[int, ...] = (192,)
    object_levels: int = 4  # Object tokens sample so many of the coarsest levels.

    # The transformer.
    width: int = 128
    heads: int = 4
    feed_forward: int = 256
    encoder_layers: int = 3
    decoder_layers: int = 3
    pre_norm: bool = True
    dropout: float = 0.0

    # The outputs.
    representation: str = "points"  # absolute 3D points, from depth; the others are the paper's
    objects: bool = True
    hypotheses: int = 4  # of the object's rotation

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if value not in choices:
                raise OptionError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
        multiple = 2 ** (len(self.widths) + 1) if self.backbone == "unet" else 32
        if self.crop_size <= 0 or self.crop_size % multiple:
            raise OptionError(
                f"crop_size must be a positive multiple of {multiple}, not {self.crop_size}"
            )
        cells = self.heatmap_size**2
        for name in ("hand_tokens", "object_tokens"):
            if not 1 <= getattr(self, name) <= cells:
                raise OptionError(f"{name} must be from 1 to {cells}, not {getattr(self, name)}")
        for name in ("heads", "encoder_layers", "decoder_layers", "hypotheses", "object_levels"):
            if getattr(self, name) < 1:
                raise OptionError(f"{name} must be 1 or more, not {getattr(self, name)}")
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
