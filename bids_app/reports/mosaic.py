"""Six slices of a brain in one picture, at a pixel a millimetre: what the group page shows for rating."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageDraw

from bids_app.image.morphology import eroded
from bids_app.io.atomic import atomic

SAGITTAL, CORONAL, AXIAL = range(3)
Cut = tuple[int, int]  # an axis, and a slice along it
Pictures = dict[str, Image.Image]


def save(picture: Image.Image, path: Path, *, lossless: bool = False) -> Path:
    with atomic(path) as partial:
        picture.save(partial, quality=72, lossless=lossless)
    return path


@dataclass(frozen=True)
class Mosaic:
    """For 1 mm arrays in RAS+ axis order. The subject's left is on the left."""

    rows: list[list[Cut]]

    @classmethod
    def through(cls, where: np.ndarray) -> Self:
        """Spread over a mask."""
        axial, coronal = _slices(where, AXIAL, 0.15, 0.5, 0.85), _slices(where, CORONAL, 0.55)
        return cls([axial, coronal + _slices(where, SAGITTAL, 0.22, 0.78)])

    @classmethod
    def of_anatomy(cls, mask: np.ndarray, left: np.ndarray, right: np.ndarray) -> Self:
        """Along each hippocampus, and across their heads, where the entorhinal cortex is."""
        if not (left.any() and right.any()):
            return cls.through(mask)
        axial = _slices(left | right, AXIAL, 0.3) + _slices(mask, AXIAL, 0.55, 0.88)
        sagittal = _slices(left, SAGITTAL, 0.5) + _slices(right, SAGITTAL, 0.5)
        return cls([axial, _slices(left | right, CORONAL, 0.75) + sagittal])

    def picture(self, head: np.ndarray, outlined: np.ndarray | None = None) -> Image.Image:
        """An 8-bit head with the sides marked, and perhaps a mask's outline."""
        pixels = np.dstack([self._tile(head)] * 3)
        if outlined is not None:
            inside = self._tile(outlined)
            pixels[inside & ~eroded(np.stack([inside] * 3))[1]] = 255, 82, 82
        picture = Image.fromarray(pixels)
        draw = ImageDraw.Draw(picture)
        for (axis, index), (top, left, _, width) in self._places(head.shape):
            if axis == SAGITTAL:
                draw.text((left + 4, top + 2), "Left" if 2 * index < len(head) else "Right")
            else:
                draw.text((left + 6, top + 2), "L")
                draw.text((left + width - 12, top + 2), "R")
        return picture

    def regions(self, *masks: np.ndarray) -> Image.Image:
        """Up to three masks as red, green and blue, whose borders the page draws over the picture."""
        tiles = [self._tile(mask) for mask in masks]
        return Image.fromarray(np.dstack(tiles + [np.zeros_like(tiles[0])] * (3 - len(tiles))).astype(np.uint8) * 255)

    def _tile(self, data: np.ndarray) -> np.ndarray:
        places = self._places(data.shape)
        size = np.max([(top + height, left + width) for _, (top, left, height, width) in places], axis=0)
        tiled = np.zeros(size, data.dtype)
        for (axis, index), (top, left, height, width) in places:
            tiled[top : top + height, left : left + width] = data.take(index, axis).T[::-1]
        return tiled

    def _places(self, shape: tuple[int, ...]) -> list[tuple[Cut, tuple[int, int, int, int]]]:
        """Each cut's top, left, height and width. The rows are centred."""
        sizes = [np.array([np.delete(shape, axis) for axis, _ in row]) for row in self.rows]
        places, top, widest = [], 0, max(own[:, 0].sum() for own in sizes)
        for row, own in zip(self.rows, sizes, strict=True):
            left = (widest - own[:, 0].sum()) // 2
            for cut, (width, height) in zip(row, own, strict=True):
                places.append((cut, (top, left, height, width)))
                left += width
            top += own[:, 1].max()
        return places


def _slices(where: np.ndarray, axis: int, *shares: float) -> list[Cut]:
    """Those below which these shares of a mask lie."""
    below = np.count_nonzero(where, tuple(other for other in range(3) if other != axis)).cumsum()
    return [(axis, int(np.searchsorted(below, share * below[-1]))) for share in shares]
