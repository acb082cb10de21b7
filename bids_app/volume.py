"""Voxels with their affine, and moves between grids that share their axes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from nibabel import affines, orientations

Box = tuple[slice, ...]
Kernel = Literal["nearest", "point", "linear", "lanczos"]  # a point is linear without anti-aliasing


@dataclass(frozen=True)
class Grid:
    """A lattice; the affine maps voxel indices to RAS+ millimetres."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @property
    def spacing(self) -> np.ndarray:
        return affines.voxel_sizes(self.affine)

    @property
    def voxel_volume(self) -> float:
        return float(abs(np.linalg.det(self.affine)))

    def with_spacing(self, mm: float) -> "Grid":
        """The same axes and field of view with cubic voxels. An axis already at `mm` keeps its voxels."""
        step = np.where(np.isclose(self.spacing, mm, rtol=1e-3), 1.0, mm / self.spacing)
        shape = np.ceil(self.shape / step - 1e-3).astype(int)
        first = (np.array(self.shape) - 1 - (shape - 1) * step) / 2
        return Grid(tuple(shape.tolist()), self.affine @ affines.from_matvec(np.diag(step), first))

    def widened(self, voxels: int) -> "Grid":
        return self.crop(tuple(slice(-voxels, size + voxels) for size in self.shape))

    def around(self, other: "Grid") -> Box:
        """Our voxels that a grid with parallel axes covers, and one more on each side."""
        corners = affines.apply_affine(np.linalg.inv(self.affine) @ other.affine, [(-1, -1, -1), other.shape])
        low, high = (
            np.floor(corners.min(axis=0)).clip(0, self.shape),
            np.ceil(corners.max(axis=0) + 1).clip(0, self.shape),
        )
        return tuple(slice(int(start), int(stop)) for start, stop in zip(low, high, strict=True))

    def crop(self, box: Box) -> "Grid":
        shift = affines.from_matvec(np.eye(3), [side.start for side in box])
        return Grid(tuple(side.stop - side.start for side in box), self.affine @ shift)


@dataclass(frozen=True)
class Volume:
    data: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid(self.data.shape, self.affine)

    def like(self, data: np.ndarray) -> "Volume":
        return Volume(data, self.affine)

    def crop(self, box: Box) -> "Volume":
        return Volume(np.ascontiguousarray(self.data[box]), self.grid.crop(box).affine)

    def quantised(self, step: float, dtype: type[np.integer]) -> "Volume":
        """The values as whole multiples of `step`."""
        scaled = self.data * np.float32(1 / step)
        return self.like(np.rint(scaled, out=scaled).astype(dtype))

    def oriented(self, affine: np.ndarray) -> "Volume":
        """Permute and flip the axes, without interpolation, to run as those of `affine` do."""
        turn = orientations.io_orientation(np.linalg.inv(affine) @ self.affine)
        data = orientations.apply_orientation(self.data, turn)
        return Volume(data, self.affine @ orientations.inv_ornt_aff(turn, self.data.shape))

    def on(self, grid: Grid, kernel: Kernel = "linear") -> "Volume":
        """Resample, with anti-aliasing, to a grid whose axes are parallel to ours. Outside is zero."""
        source = self.oriented(grid.affine)
        to_source = np.linalg.inv(source.affine) @ grid.affine
        if not np.allclose(to_source[:3, :3], np.diag(np.diag(to_source)[:3]), atol=1e-3):
            raise ValueError("the grids' axes are not parallel")
        data = source.data if kernel == "nearest" else source.data.astype(np.float32, copy=False)
        for axis in np.argsort(np.divide(grid.shape, data.shape)):  # shrink first
            step = to_source[axis, axis]
            positions = to_source[axis, 3] + step * np.arange(grid.shape[axis])
            data = _resample_axis(data, axis, positions, step, kernel)
        return Volume(data, grid.affine)

    def filed(
        self, grid: Grid, kernel: Kernel = "nearest", quantum: tuple[float, type[np.integer]] | None = None
    ) -> "Volume":
        """As `on` and then `quantised`, for a file's much larger grid: only our box is computed, in NIfTI's order."""
        box = grid.around(self.grid)
        part = self.on(grid.crop(box), kernel)
        part = part.quantised(*quantum) if quantum else part
        data = np.zeros(grid.shape, part.data.dtype, order="F")
        for index in range(part.data.shape[1]):  # a slice at a time stays in the cache
            data[box][:, index] = part.data[:, index]
        return Volume(data, grid.affine)

    def at_spacing(self, mm: float, kernel: Kernel = "linear") -> "Volume":
        return self.on(self.grid.with_spacing(mm), kernel)


def bounding_box(mask: np.ndarray, margin: int = 0) -> Box:
    """The box around a non-empty mask, widened by `margin` voxels where the array allows."""
    occupied = [np.flatnonzero(mask.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    return tuple(
        slice(max(int(index[0]) - margin, 0), min(int(index[-1]) + 1 + margin, size))
        for index, size in zip(occupied, mask.shape, strict=True)
    )


def _resample_axis(data: np.ndarray, axis: int, positions: np.ndarray, step: float, kernel: Kernel) -> np.ndarray:
    size = data.shape[axis]
    nearest = np.floor(positions + 0.501).astype(int)
    inside = np.abs(positions - (size - 1) / 2) <= size / 2 + 0.001
    if kernel == "nearest" or (abs(step - 1) < 1e-3 and np.allclose(positions, nearest, atol=1e-2)):
        if inside.all() and (np.diff(nearest) == 1).all() and 0 <= nearest[0] <= nearest[-1] < size:
            return data[(slice(None),) * axis + (slice(nearest[0], nearest[-1] + 1),)].copy("K")
        picked = np.take(data, nearest, axis, mode="clip")
        np.moveaxis(picked, axis, 0)[~inside] = 0
        return picked
    distance = np.abs(positions[inside, None] - np.arange(size)) / (1 if kernel == "point" else max(step, 1))
    if kernel != "lanczos":
        taps = np.maximum(1 - distance, 0)
    else:
        taps = np.sinc(distance) * np.sinc(distance / 3) * (distance < 3)
    weights = np.zeros((len(positions), size), np.float32)
    weights[inside] = taps / taps.sum(axis=1, keepdims=True)
    return np.moveaxis(np.tensordot(weights, data, (1, axis)), 0, axis)
