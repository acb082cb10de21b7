"""Slices of a brain, tiled into one picture."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

WIDTH_PIXELS = 1200
DPI = 100

# A row is a list of cuts: the axis, and how far along it.
Row = list[tuple[int, float]]
THREE_PLANES: list[Row] = [[(2, 0.35), (2, 0.55), (2, 0.78), (1, 0.48), (0, 0.3), (0, 0.53)]]
CLOSE_UP: list[Row] = [[(2, 0.35), (2, 0.55), (2, 0.78), (1, 0.25)], [(1, 0.5), (1, 0.72), (0, 0.25), (0, 0.55)]]


@dataclass(frozen=True)
class Mosaic:
    """For arrays in RAS+ axis order with cubic voxels. The subject's left is on the left."""

    rows: list[Row]

    def tile(self, data: np.ndarray) -> np.ndarray:
        strips = []
        for row in self.rows:
            cuts = [data.take(int(place * data.shape[axis]), axis).T[::-1] for axis, place in row]
            height = max(len(cut) for cut in cuts)
            strips.append(np.hstack([_centred(cut, 0, height) for cut in cuts]))
        width = max(strip.shape[1] for strip in strips)
        return np.vstack([_centred(strip, 1, width) for strip in strips])

    def over(self, background: np.ndarray, white: float = 1.2, pixels: int = WIDTH_PIXELS) -> tuple[Figure, Axes]:
        """A figure that shows the background, ready for overlays of tiled arrays."""
        tiled = self.tile(background)
        height = round(pixels * tiled.shape[0] / tiled.shape[1])
        figure = Figure((pixels / DPI, height / DPI), DPI, facecolor="black")
        axes = figure.add_axes((0, 0, 1, 1))
        axes.set_axis_off()
        axes.imshow(tiled, "gray", vmin=0, vmax=white, interpolation="bilinear")
        axes.text(0.003, 0.98, "L", color="white", va="top", transform=axes.transAxes)
        return figure, axes


def _centred(picture: np.ndarray, axis: int, size: int) -> np.ndarray:
    spare = size - picture.shape[axis]
    return np.pad(picture, [(spare // 2, spare - spare // 2) if side == axis else (0, 0) for side in range(2)])
