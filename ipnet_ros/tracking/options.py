"""The tracker's options, for the Python API, the command line and the node alike."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ipnet_ros.errors import OptionError
from ipnet_ros.options import checked_value, option


@dataclass(frozen=True)
class TrackerOptions:
    max_hands: int = option(2, "The most hands to report.", range=(1, 8))
    device: str = option(
        "auto", "Where the networks run; auto is CUDA if it works.", choices=("auto", "cpu", "cuda")
    )
    estimator: str = option(
        "auto",
        "The pose network; auto is IPNet, helped by the other where hands touch or an object is "
        "named.",
        choices=("auto", "ipnet", "keypoint_transformer"),
    )
    object: str = option(
        "", "A YCB object, such as mug, whose pose to report while it is seen at a hand."
    )
    weights: str = option("", "A pose weights file; empty means the shipped one.")
    detector_weights: str = option("", "A detector weights file; empty means the shipped one.")
    smoothing: bool = option(True, "Filter jitter, the less the faster a hand moves.")
    mano_path: str = option(
        "", "Your MANO_RIGHT.pkl, or its folder or zip; empty means the open hand model."
    )
    side: str = option(
        "any", "Report only this side, once it is sure.", choices=("any", "left", "right")
    )
    workspace: tuple[float, ...] = option(
        (), "Follow hands only in this box, in their frame: min x, y, z, max x, y, z."
    )
    excluded: tuple[float, ...] = option(
        (), "Ignore hands in these boxes, six numbers each, like the workspace."
    )

    def __post_init__(self) -> None:
        for definition in fields(self):
            value = checked_value(definition, getattr(self, definition.name))
            object.__setattr__(self, definition.name, value)
        for name in ("workspace", "excluded"):
            object.__setattr__(self, name, _checked_boxes(name, getattr(self, name)))
        if self.object:
            from ipnet_ros.objects.models import load_object

            load_object(self.object)
            if self.estimator == "ipnet":
                raise OptionError(
                    "IPNet sees no objects; with object, estimator must be auto or "
                    "keypoint_transformer"
                )
        if len(self.workspace) > 6:
            raise OptionError(f"workspace is one box of 6 numbers, not {len(self.workspace)}")

    @staticmethod
    def from_keywords(keywords: dict[str, Any]) -> "TrackerOptions":
        names = [definition.name for definition in fields(TrackerOptions)]
        if unknown := sorted(set(keywords) - set(names)):
            raise OptionError(
                f"unknown option {', '.join(unknown)}; the options are {', '.join(names)}"
            )
        return TrackerOptions(**keywords)

    def allows(self, centre: np.ndarray) -> bool:
        """Whether a hand with this centre is one to follow."""
        is_in_workspace = not self.workspace or _in_any(self.workspace, centre)
        return is_in_workspace and not _in_any(self.excluded, centre)


def _checked_boxes(name: str, values: tuple[Any, ...]) -> tuple[float, ...]:
    try:
        boxes = np.array(values, np.float64).reshape(-1, 2, 3)
    except (TypeError, ValueError) as error:
        raise OptionError(
            f"{name} takes 6 numbers a box: min x, y, z, max x, y, z; not {list(values)}"
        ) from error
    if not (boxes[:, 0] < boxes[:, 1]).all():
        raise OptionError(
            f"{name} needs min x, y, z and then a larger max x, y, z, not {list(values)}"
        )
    return tuple(boxes.ravel().tolist())


def _in_any(boxes: tuple[float, ...], point: np.ndarray) -> bool:
    return any(
        all(boxes[first + axis] <= point[axis] <= boxes[first + 3 + axis] for axis in range(3))
        for first in range(0, len(boxes), 6)
    )
