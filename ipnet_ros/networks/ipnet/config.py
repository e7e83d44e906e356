"""Sizes and switches of IPNet."""

from dataclasses import dataclass
from itertools import chain, pairwise

from ipnet_ros.camera.crop import CUBE_HALF_M
from ipnet_ros.errors import OptionError

BACKBONES = ("unet", "resnet18", "convnext_tiny", "convnext_small", "convnext_base")
# Only the simulator labels these, and only where the answer is clear.
OPTIONAL_VERDICTS = ("holding", "touching")


@dataclass(frozen=True)
class JointSet:
    """Which of the network's joints are joined by bones. The default is our 21."""

    hub: int = 0  # the wrist, or the centre of the palm
    # Five chains that leave the hub: the thumb first, and each from base to tip.
    fingers: tuple[tuple[int, ...], ...] = tuple(
        tuple(range(base, base + 4)) for base in range(1, 21, 4)
    )
    loose: tuple[int, ...] = ()  # joints that are joined only to the hub

    def __post_init__(self) -> None:
        joints = sorted([self.hub, *self.loose, *chain(*self.fingers)])
        if joints != list(range(len(joints))):
            raise OptionError(
                f"a joint set must name each of 0 to {len(joints) - 1} once, not {joints}"
            )

    @property
    def count(self) -> int:
        return 1 + len(self.loose) + sum(map(len, self.fingers))

    @property
    def bones(self) -> list[tuple[int, int]]:
        branches = [*self.fingers, *((joint,) for joint in self.loose)]
        return [bone for branch in branches for bone in pairwise((self.hub, *branch))]


@dataclass(frozen=True)
class IPNetConfig:
    """The defaults suit one CPU core. `PAPER` holds the published sizes.

    Lengths are in cube space. Capitals in the comments name the paper's ablation switches.
    """

    # The input and the outputs.
    joints: JointSet = JointSet()
    crop_size: int = 96
    cube_mm: float = 2000 * CUBE_HALF_M
    fingers_up: bool = True  # it learns from crops that are turned so, and not from upright ones
    verdicts: bool = True  # it learns whether a crop holds a hand, and of which side
    holding: bool = True  # it learns whether the hand grips something
    touching: bool = True  # it learns whether a second hand is near enough to touch this one

    # The image network.
    depth_only: bool = False  # it sees z alone, not x, y, z and the mask
    backbone: str = "unet"
    widths: tuple[int, ...] = (32, 64, 128, 128)  # of the U-Net's levels
    blocks: tuple[int, ...] = (1, 1, 2, 1)  # residual blocks in each of them
    image_width: int = 48  # channels of its finest output
    reach: float = 0.8  # how far away a joint may be that an element votes for

    # The point stages.
    stages: int = 2  # MC; 0 leaves the image network alone
    width: int = 64
    points: int = 128
    grid_points: bool = True  # points are the feature cells nearest to the hand, not pixels
    radii: tuple[float, ...] = (0.2, 0.4)  # of the balls about each anchor
    neighbours: int = 8  # points in each ball
    ball_width: int = 32
    graph_layers: int = 2  # GI; 0 switches it off
    gated_propagation: bool = True  # learned gates, or else the inverse-distance mean
    residual_votes: bool = True  # a stage predicts a change to the votes that its anchors imply
    point_position: bool = True  # PE
    pose_encoding: bool = True  # HE
    image_features: bool = True  # FE
    local_aggregation: bool = True  # LA

    # The hand model.
    hand_model_stages: tuple[int, ...] = (1,)  # HM; the stages, from 0, that add its vertices
    vertices: int = 48
    pool_width: int = 32
    mano: bool = False  # it is MANO, not ours

    def __post_init__(self) -> None:
        if self.backbone not in BACKBONES:
            raise OptionError(
                f"unknown backbone {self.backbone!r}; choose from {', '.join(BACKBONES)}"
            )
        multiple = 2 ** (len(self.widths) + 1) if self.backbone == "unet" else 32
        if self.crop_size <= 0 or self.crop_size % multiple:
            raise OptionError(
                f"crop_size must be a positive multiple of {multiple}, not {self.crop_size}"
            )
        available = (self.crop_size // 4 if self.grid_points else self.crop_size) ** 2
        if not self.neighbours <= self.points <= available:
            raise OptionError(
                f"points must be from {self.neighbours} to {available}, not {self.points}"
            )
        if not set(self.hand_model_stages) <= set(range(self.stages)):
            raise OptionError(
                f"hand_model_stages {self.hand_model_stages} must be below stages ({self.stages})"
            )
        # A vertex has no image features.
        carries_image = self.image_features and not self.hand_model_stages
        if not (self.point_position or self.pose_encoding or carries_image):
            raise OptionError(
                "points need point_position, pose_encoding, "
                "or image_features without the hand model"
            )

    @property
    def optional_verdicts(self) -> tuple[str, ...]:
        """The outputs that it has besides presence and side."""
        return tuple(name for name in OPTIONAL_VERDICTS if getattr(self, name))

    @property
    def half_m(self) -> float:
        return self.cube_mm / 2000


PAPER = IPNetConfig(
    crop_size=128,
    holding=False,
    touching=False,
    depth_only=True,
    backbone="convnext_tiny",
    image_width=128,
    stages=3,
    width=128,
    points=1024,
    grid_points=False,
    radii=(0.1, 0.2, 0.4),
    neighbours=64,
    ball_width=128,
    graph_layers=3,
    residual_votes=False,
    hand_model_stages=(0, 1, 2),
    vertices=778,
    pool_width=128,
)
