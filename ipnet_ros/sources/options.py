"""What the user says about a source."""

from dataclasses import dataclass
from pathlib import Path

from ipnet_ros.errors import OptionError


@dataclass(frozen=True)
class ReadOptions:
    """The command line's options of the same names. None leaves the choice to the source."""

    fps: float | None = None
    pattern: str | None = None
    topic: str | None = None
    camera_info_topic: str | None = None
    camera_info: Path | None = None
    camera_info_section: str | None = None
    rectified: bool = False
    depth_scale: float | None = None  # Metres per unit.
    mirrored: bool = False
    radial: bool = False

    def __post_init__(self) -> None:
        if self.fps is not None and not 0.1 <= self.fps <= 1000:
            raise OptionError(f"--fps must be 0.1 to 1000, not {self.fps:g}")
        if self.depth_scale is not None and not 1e-6 <= self.depth_scale <= 1:
            raise OptionError(
                f"--depth-scale is metres per unit, 0.000001 to 1, not {self.depth_scale:g}"
            )

    def refuse(self, *names: str, because: str) -> None:
        """Raise if one of the named options is set, for a source that would ignore it."""
        for name in names:
            if getattr(self, name):
                raise OptionError(f"--{name.replace('_', '-')} does not apply: {because}")
