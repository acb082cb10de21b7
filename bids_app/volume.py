"""Voxels with their affine, and moves between grids that share their axes."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from nibabel import affines, orientations
from numpy.typing import DTypeLike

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
        """Our voxels that another grid covers, and one more on each side."""
        theirs = list(itertools.product(*((-1, size) for size in other.shape)))
        corners = affines.apply_affine(np.linalg.inv(self.affine) @ other.affine, theirs)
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

    def holding(self, values: np.ndarray) -> "Volume":
        """For a mask: these values in its voxels, and zeros around them."""
        data = np.zeros(self.data.shape, values.dtype)
        data[self.data] = values
        return self.like(data)

    def quantised(self, step: float, dtype: type[np.integer]) -> "Volume":
        """The values as whole multiples of `step`."""
        whole = np.empty(self.data.shape, dtype)
        for target, plane in zip(whole, self.data, strict=True):
            np.rint(plane * np.float32(1 / step), out=target, casting="unsafe")
        return self.like(whole)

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
        axes = [
            _Axis(size, to_source[axis, 3], to_source[axis, axis], count, kernel)
            for axis, (size, count) in enumerate(zip(source.data.shape, grid.shape, strict=True))
        ]
        data = source.data[tuple(axis.needed for axis in axes)]
        data = in_c_order(data, data.dtype if kernel == "nearest" else np.float32, copy=all(own.crops for own in axes))
        for axis in np.argsort(np.divide(grid.shape, np.maximum(data.shape, 1))):  # shrink first
            data = axes[axis].resample(data, axis)
        return Volume(data, grid.affine)

    def on_file_grid(
        self, grid: Grid, kernel: Kernel = "nearest", quantum: tuple[float, type[np.integer]] | None = None
    ) -> "Volume":
        """As `on` and then `quantised`, for a file's much larger grid: only our box is computed, in NIfTI's order."""
        backwards = Grid(grid.shape[::-1], grid.affine[:, [2, 1, 0, 3]])
        box = backwards.around(self.grid)
        part = self.on(backwards.crop(box), kernel)
        data = (part.quantised(*quantum) if quantum else part).data
        if data.shape != backwards.shape:
            data, inner = np.zeros(backwards.shape, data.dtype), data
            data[box] = inner
        return Volume(data.T, grid.affine)

    def at_spacing(self, mm: float, kernel: Kernel = "linear") -> "Volume":
        return self.on(self.grid.with_spacing(mm), kernel)


def bounding_box(mask: np.ndarray, margin: int = 0) -> Box:
    """The box around a non-empty mask, widened by `margin` voxels where the array allows."""
    front = np.logical_or.reduce(mask)
    occupied = [np.flatnonzero(own) for own in (mask.any(axis=(1, 2)), front.any(axis=1), front.any(axis=0))]
    return tuple(
        slice(max(int(index[0]) - margin, 0), min(int(index[-1]) + 1 + margin, size))
        for index, size in zip(occupied, mask.shape, strict=True)
    )


def planes_of(mask: np.ndarray, affine: np.ndarray) -> Iterator[np.ndarray]:
    """Where the affine takes a mask's voxels, as (voxels, 3) for each plane in turn."""
    rows = np.indices(mask.shape[1:]).reshape(2, -1).T @ affine[:3, 1:3].T + affine[:3, 3]
    for index, plane in enumerate(mask):
        points = rows.compress(plane.ravel(), axis=0)
        for axis in range(3):
            points[:, axis] += index * affine[axis, 0]
        yield points


def in_c_order(data: np.ndarray, dtype: DTypeLike, *, copy: bool) -> np.ndarray:
    """NumPy's own copy of a transposed volume misses the cache at each voxel, so it is made a plane at a time."""
    fastest = int(np.abs(data.strides).argmin())
    if fastest == 2:
        return np.array(data, dtype, order="C", copy=copy or None)
    result = np.empty(data.shape, dtype)
    for target, plane in zip(*(np.moveaxis(own, 1 - fastest, 0) for own in (result, data)), strict=True):
        target[:] = plane.copy("K")
    return result


class _Axis:
    """How `count` samples, `step` apart from `first` on, are taken from the `needed` part of `size` voxels."""

    def __init__(self, size: int, first: float, step: float, count: int, kernel: Kernel) -> None:
        positions = first + step * np.arange(count)
        nearest = np.floor(positions + 0.501).astype(int)
        self.inside, self.weights = np.abs(positions - (size - 1) / 2) <= size / 2 + 0.001, None
        if kernel == "nearest" or (abs(step - 1) < 1e-3 and np.allclose(positions, nearest, atol=1e-2)):
            used = nearest.clip(0, size - 1)
            self.picks = used - used.min(initial=size)
        else:
            distance = np.abs(positions[self.inside, None] - np.arange(size)) / (
                1 if kernel == "point" else max(step, 1)
            )
            if kernel == "lanczos":
                taps = np.sinc(distance) * np.sinc(distance / 3) * (distance < 3)
            else:
                taps = np.maximum(1 - distance, 0)
            self.weights, used = np.zeros((count, size), np.float32), np.flatnonzero(taps.any(axis=0))
            self.weights[self.inside] = taps / taps.sum(axis=1, keepdims=True)
        self.needed = slice(used.min(initial=size), used.max(initial=0) + 1)
        self.crops = self.weights is None and self.inside.all() and (np.diff(used) == 1).all()

    def resample(self, data: np.ndarray, axis: int) -> np.ndarray:
        """From one array in C order to another."""
        if self.crops:
            return data
        if self.weights is None:
            picked = data.take(self.picks, axis)
            np.moveaxis(picked, axis, 0)[~self.inside] = 0
            return picked
        weights, (x, y, z) = self.weights[:, self.needed].copy(), data.shape
        if axis == 0:
            return (weights @ data.reshape(x, y * z)).reshape(len(weights), y, z)
        return weights @ data if axis == 1 else (data.reshape(x * y, z) @ weights.T).reshape(x, y, len(weights))
