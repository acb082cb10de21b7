"""A solid without handles or cavities, as like a probability map as can be found.

Adding or removing a simple voxel leaves the topology as it is (Bertrand and Malandain 1994). So a solid grown from one
voxel by simple voxels is a ball, with each handle cut where it is least probable. Where closing the handle's hole is
cheaper than its cut, the hole is closed. The solid's voxels join at corners, and the background's only at faces.
"""

import numpy as np
from scipy import ndimage

from bids_app.image.jit import jit
from bids_app.image.morphology import filled, largest_component

PLUG_REACH = 3  # voxels from a cut
MAX_CUTS_TRIED = 1000
LEVELS = 64  # of priority

# A voxel's 3 × 3 × 3 block is 27 bits, with z running fastest.
_STEPS = np.array(list(np.ndindex(3, 3, 3))) - 1
_BITS = 1 << np.arange(27)
FACES, FACES_AND_EDGES, BLOCK = (int(_BITS[(abs(_STEPS).sum(1) <= most) & _STEPS.any(1)].sum()) for most in (1, 2, 3))
BELOW_Y, ABOVE_Y, BELOW_Z, ABOVE_Z = (int(_BITS[_STEPS[:, axis] != end].sum()) for axis in (1, 2) for end in (1, -1))


def genus_zero(probability: np.ndarray) -> tuple[np.ndarray, int]:
    """The solid, and the number of defects mended. The map must be 0 on the array's faces."""
    confidence = (probability + ndimage.uniform_filter(probability, 3)) / 2
    priority = (confidence * (LEVELS - 1)).astype(np.uint8)
    wanted, solid = filled(largest_component(probability > 0.5)), np.zeros(probability.shape, bool)
    depth = ndimage.uniform_filter(wanted[::3, ::3, ::3].astype(np.float32), 3) * wanted[::3, ::3, ::3]
    solid[::3, ::3, ::3].flat[depth.argmax()] = True
    _spread(solid, True, wanted, priority)

    cuts, count = ndimage.label(wanted & ~solid, np.ones((3, 3, 3)))
    gain = np.where(wanted, probability.clip(min=0.5) - 0.45, probability.clip(max=0.5) - 0.55)
    for number, box in enumerate(ndimage.find_objects(cuts, min(count, MAX_CUTS_TRIED)) if count else (), 1):
        box = tuple(slice(max(side.start - PLUG_REACH - 1, 0), side.stop + PLUG_REACH + 1) for side in box)
        near = ndimage.maximum_filter(cuts[box] == number, 2 * PLUG_REACH + 1) & ~solid[box]
        plugged = solid[box].copy()
        _spread(plugged, True, near, priority[box])
        _spread(plugged, False, near & ~wanted[box], LEVELS - 1 - priority[box])
        if gain[box][plugged & near].sum() > 0:
            solid[box] = plugged
    return solid, count


def _spread(solid: np.ndarray, value: bool, allowed: np.ndarray, priority: np.ndarray) -> None:
    """Give `value` to as many of the allowed voxels as the topology lets, those of high priority first."""
    waiting = np.pad((allowed & (solid != value))[1:-1, 1:-1, 1:-1], 1)
    steps = _STEPS @ np.array(solid.strides)
    _flip_simple(solid.reshape(-1), value, waiting.ravel(), priority.ravel(), steps)


@jit
def _flip_simple(solid: np.ndarray, value: bool, waiting: np.ndarray, priority: np.ndarray, steps: np.ndarray) -> None:
    """There is a queue for each priority. A voxel that is not simple waits until a neighbour changes."""
    first, last, following = np.full(LEVELS, -1), np.full(LEVELS, -1), np.empty(len(solid), np.int32)
    arrivals, count, level = np.flatnonzero(waiting), 0, 0
    for voxel in arrivals:
        for step in steps:
            if solid[voxel + step] == value:
                arrivals[count], waiting[voxel] = voxel, False
                count += 1
                break
    while True:
        for voxel in arrivals[:count]:
            own, following[voxel] = priority[voxel], -1
            if first[own] < 0:
                first[own] = voxel
            else:
                following[last[own]] = voxel
            last[own], level = voxel, max(level, own)
        while level >= 0 and first[level] < 0:
            level -= 1
        if level < 0:
            return
        voxel, count, block = first[level], 0, 0
        first[level] = following[voxel]
        for bit in range(27):
            block |= solid[voxel + steps[bit]] << bit
        if not is_simple(block):
            waiting[voxel] = True
            continue
        solid[voxel] = value
        for step in steps:
            if waiting[voxel + step]:
                arrivals[count], waiting[voxel + step] = voxel + step, False
                count += 1


@jit
def is_simple(block: int) -> bool:
    """Whether the solid around the block's centre is in one piece, and so is the background that touches its faces."""
    inside, outside = block & BLOCK, ~block & FACES_AND_EDGES
    touching = outside & FACES
    return inside != 0 and touching != 0 and _piece(inside, inside, True) == inside and (
        _piece(touching, outside, False) & touching == touching
    )  # fmt: skip


@jit
def _piece(seeds: int, within: int, by_corners: bool) -> int:
    """The bits that the lowest seed is joined to."""
    piece, before = seeds & -seeds, 0
    while piece != before:
        before = piece
        piece |= (before & BELOW_Z) << 1 | (before & ABOVE_Z) >> 1
        source = piece if by_corners else before
        piece |= (source & BELOW_Y) << 3 | (source & ABOVE_Y) >> 3
        source = piece if by_corners else before
        piece = (piece | source << 9 | source >> 9) & within
    return piece
