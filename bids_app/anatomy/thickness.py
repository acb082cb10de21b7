"""Sub-voxel cortical thickness from soft tissue maps.

A ray leaves each point of the white surface along its normal. Thickness is the distance from the white
surface that the ray gains while in tissue. Where two banks of a sulcus touch, that distance stops growing
halfway between them, so each bank keeps its own thickness.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from bids_app.image.interpolation import interpolate, value_at
from bids_app.image.jit import inlined, jit
from bids_app.image.vectors import Vector, gap, row
from bids_app.volume import Volume

MAX_THICKNESS_MM = 5.0  # as in FreeSurfer
REACH_MM = 6.5
STEP_MM = 0.25
NORMAL_SIGMA_MM = 0.8
ONE_MM = np.ones(3)
NO_POINT = 2**63 - 1  # its lower half reads as -1


@dataclass(frozen=True)
class Surface:
    """One row for each point at which the white surface crosses between two voxels."""

    voxel: np.ndarray  # flat index of the voxel on the cortex side
    points: np.ndarray  # mm along the array's axes
    area: np.ndarray  # mm²
    thickness: np.ndarray  # mm


def measure_thickness(white: Volume, cortex: Volume, learnt: Volume | None = None) -> tuple[Surface, Volume]:
    """The white surface, and a map that gives voxels near it the thickness at their nearest point.

    `learnt` is the network's own estimate, if it makes one. It is the better guide from point to point, but leans
    towards what is usual. So the two are averaged, and the mean over the whole cortex stays the rays'.
    """
    spacing = white.grid.spacing
    voxel, points, normals, area = _white_surface(white.data, cortex.data, spacing)
    nearest = nearest_points(points, normals, white.data.shape, spacing)
    tissue = np.ascontiguousarray(white.data + cortex.data, np.float32)
    thickness = np.minimum(_trace(points, normals, spacing, nearest, tissue), MAX_THICKNESS_MM)
    if learnt:
        estimate = interpolate(learnt.data, points / spacing).clip(0, MAX_THICKNESS_MM)
        shift = (estimate - thickness) / 2
        thickness = (thickness + shift - shift @ area / max(area.sum(), 1)).clip(0, MAX_THICKNESS_MM)
    return Surface(voxel, points, area, thickness), white.like(np.append(thickness, 0).astype(np.float32)[nearest])


def nearest_points(
    points: np.ndarray, normals: np.ndarray, shape: tuple[int, ...], spacing: np.ndarray = ONE_MM
) -> np.ndarray:
    """For each voxel within reach outside a surface, the index of its nearest point; and -1 for the others."""
    return _nearest_points(points, normals, spacing, np.full(shape, NO_POINT)).astype(np.int32)


def _white_surface(white: np.ndarray, cortex: np.ndarray, spacing: np.ndarray) -> tuple[np.ndarray, ...]:
    """Voxels, positions in mm along the array's axes, outward normals and areas."""
    inside = white >= 0.5
    lined = np.pad((~inside & (cortex > 1 - white - cortex))[1:-1, 1:-1, 1:-1], 1)
    found = []
    for axis, sign in np.ndindex(3, 2):
        step = np.eye(3, dtype=int)[axis] * (2 * sign - 1)
        outer = np.stack(np.unravel_index(np.flatnonzero(lined & np.roll(inside, step[axis], axis)), white.shape), 1)
        low, high = white[tuple(outer.T)], white[tuple((outer - step).T)]
        found.append((outer, outer - step * ((0.5 - low) / (high - low))[:, None], np.tile(step, (len(outer), 1))))
    outer, points, steps = (np.concatenate(column) for column in zip(*found, strict=True))
    voxel = np.asarray(np.ravel_multi_index(outer.T, white.shape))
    order = voxel.argsort(kind="stable")  # neighbours then follow each other, and share the cache
    voxel, points, steps = (own.take(order, axis=0) for own in (voxel, points, steps))
    smooth = ndimage.gaussian_filter(white, NORMAL_SIGMA_MM / spacing, truncate=3)
    half = np.eye(3) / 2
    slopes = [np.subtract(*(interpolate(smooth, points + d) for d in (-h, h))) for h in half]
    normals = np.stack(slopes, axis=1) / spacing + 1e-6 * steps
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    # A patch of surface is crossed along each axis in proportion to its normal, so these shares add up to its area.
    area = (normals * steps * spacing.prod() / spacing).sum(axis=1)
    keep = area > 0
    return voxel[keep], points[keep] * spacing, normals[keep], area[keep]


@inlined
def _cell(point: Vector, normal: Vector, along: float, spacing: np.ndarray) -> Vector:
    """Voxel coordinates of a place on a ray."""
    return (
        (point[0] + along * normal[0]) / spacing[0],
        (point[1] + along * normal[1]) / spacing[1],
        (point[2] + along * normal[2]) / spacing[2],
    )


@jit
def _within(x: float, y: float, z: float, shape: tuple[int, int, int]) -> bool:
    return 0 <= x < shape[0] - 1 and 0 <= y < shape[1] - 1 and 0 <= z < shape[2] - 1


@jit
def _corner(x: float, y: float, z: float, corner: int) -> tuple[np.uintp, np.uintp, np.uintp]:
    return np.uintp(int(x) + (corner >> 2)), np.uintp(int(y) + (corner >> 1 & 1)), np.uintp(int(z) + (corner & 1))


@inlined
def _in_mm(x: float, y: float, z: float, spacing: np.ndarray) -> Vector:
    return x * spacing[0], y * spacing[1], z * spacing[2]


@jit
def _nearest_points(points: np.ndarray, normals: np.ndarray, spacing: np.ndarray, best: np.ndarray) -> np.ndarray:
    """A voxel's nearest point faces it, so each point need only offer itself to the voxels along its ray.

    An offer has the squared distance in its upper 32 bits and the index in the lower, so that the least wins.
    """
    stride = spacing.min()
    for index in range(len(points)):
        point, normal = row(points, index), row(normals, index)
        for step in range(int(REACH_MM / stride) + 1):
            x, y, z = _cell(point, normal, step * stride, spacing)
            if not _within(x, y, z, best.shape):
                break
            for corner in range(8):
                i, j, k = _corner(x, y, z, corner)
                offer = int(2**20 * gap(_in_mm(np.intp(i), np.intp(j), np.intp(k), spacing), point)) << 32 | index
                best[i, j, k] = min(best[i, j, k], offer)
    return best


@jit
def _trace(
    points: np.ndarray, normals: np.ndarray, spacing: np.ndarray, nearest: np.ndarray, tissue: np.ndarray
) -> np.ndarray:
    thickness = np.zeros(len(points))
    for index in range(len(points)):
        point, normal, farthest, previous = row(points, index), row(normals, index), 0.0, 1.0
        for step in range(1, int(REACH_MM / STEP_MM) + 1):
            x, y, z = _cell(point, normal, step * STEP_MM, spacing)
            if not _within(x, y, z, nearest.shape):
                break
            fraction, here, squared = value_at(tissue, (x, y, z)), _in_mm(x, y, z, spacing), (step * STEP_MM) ** 2
            for corner in range(8):
                other = nearest[_corner(x, y, z, corner)]
                squared = min(squared, gap(here, row(points, other if other >= 0 else index)))
            distance = np.sqrt(squared)
            past_the_sulcus = previous < 0.5 and fraction > previous
            if past_the_sulcus or distance < farthest - STEP_MM or previous < 0.01:
                break
            thickness[index] += max(distance - farthest, 0) * (fraction + previous) / 2
            farthest, previous = max(distance, farthest), fraction
    return thickness
