"""A short animation as a GIF that is small enough for a web page."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

_COLOURS = 160
_PALETTE_PICTURES = 8
# A pixel that changes by less than this, of 255, keeps its colour. Depth noise is most of the size.
_VISIBLE_CHANGE = 12


def write_small_gif(path: Path, pictures: Sequence[np.ndarray], fps: float) -> None:
    """Writes uint8 BGR pictures of one size with one palette, and stores only what changes."""
    samples = np.vstack(pictures[:: max(len(pictures) // _PALETTE_PICTURES, 1)])
    palette = Image.fromarray(samples[..., ::-1]).quantize(_COLOURS, kmeans=1)
    shown = pictures[0].copy()
    frames = []
    for picture in pictures:
        has_changed = np.abs(picture.astype(np.int16) - shown).max(axis=2) > _VISIBLE_CHANGE
        shown[has_changed] = picture[has_changed]
        frame = Image.fromarray(shown[..., ::-1])
        frames.append(frame.quantize(palette=palette, dither=Image.Dither.NONE))
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *others = frames
    first.save(path, "GIF", save_all=True, append_images=others, duration=1000 / fps, loop=0)
