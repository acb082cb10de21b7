"""Cortex of known thickness, with exact partial volumes."""

import numpy as np
from matplotlib.path import Path as Polygon
from nibabel import affines
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from bids_app.volume import Grid, Volume


def _phantom(depth_of, thickness, spacing, size, fine=4):
    """`depth_of` gives the distance outside the white surface. Returns white and cortex fractions."""
    shape = [round(size / step) for step in spacing]
    axes = [((np.arange(n * fine) + 0.5) / fine - n / 2) * step for n, step in zip(shape, spacing, strict=True)]
    depth = depth_of(*np.meshgrid(*axes, indexing="ij", sparse=True))

    def fraction(inside):
        blocks = inside.reshape(shape[0], fine, shape[1], fine, shape[2], fine)
        return Volume(blocks.mean(axis=(1, 3, 5), dtype=np.float32), np.diag([*spacing, 1.0]))

    return fraction(depth < 0), fraction((depth >= 0) & (depth < thickness))


def shell(thickness, spacing=(1, 1, 1), radius=12):
    return _phantom(lambda x, y, z: np.sqrt((x - 0.3) ** 2 + y**2 + (z + 0.2) ** 2) - radius, thickness, spacing, 40)


def folds(thickness, sulcus, spacing=(1, 1, 1)):
    """Oblique blades of white matter whose banks lie `sulcus` mm apart; at 0 they touch."""
    blade, period = 3, 3 + 2 * thickness + sulcus

    def depth(x, y, z):
        return np.abs((0.9 * x + 0.35 * y + 0.26 * z) % period - period / 2) - blade / 2

    return _phantom(depth, thickness + 1e-6, spacing, 48)


def as_flair(head, *, tumour, lesions=None):
    """A simulated T1w head with FLAIR's contrast and 3 mm slices; and its tumour, in the right frontal lobe."""
    level = ndimage.gaussian_filter(head.data / 400, 0.6)
    flair = np.interp(level, [0, 0.2, 0.45, 0.68, 1, 1.4], [0, 0.15, 0.8, 1.2, 0.95, 1.1])
    if lesions is not None:
        flair += 0.65 * ndimage.gaussian_filter(lesions.astype(np.float32), 0.6)
    x, y, z = np.ogrid[tuple(map(slice, level.shape))]
    lumps = 3 * np.sin(x / 6) * np.sin(y / 7) * np.sin(z / 5)
    inside = tumour * ((x - 112) ** 2 + (y - 130) ** 2 + (z - 112) ** 2 < (19 + lumps) ** 2)
    flair += ndimage.gaussian_filter(inside * 1.0, 1) * (1.8 + lumps / 20 - flair)
    grid = Grid((170, 206, 58), head.affine @ affines.from_matvec(np.diag([1, 1, 3]), [0, 0, 1]))
    scan, drawn = (head.like(data).on(grid) for data in (flair, inside))
    return scan.quantised(0.004, np.int16), drawn.like((drawn.data > 0.5).astype(np.uint8))


def gyri(thickness, sulcus, seed=0):
    """A closed solid with three ring-shaped gyri, about a tilted axis: white, cortex, and the white surface's area.

    Its sulci are 12 mm deep with round floors, and their banks lie `sulcus` mm apart; at 0 they touch.
    """
    crown, floor, turn = 1.6, thickness + sulcus / 2, np.linspace(0, np.pi, 400)
    tops = 2 * (crown + floor) * np.arange(-1, 2)
    corners = [[0 + 1j * (tops[0] - crown)]]  # of the outline, as radius + i × height
    for top in tops:
        corners += [26 + 1j * top - 1j * crown * np.exp(1j * turn)]
        corners += [17 + 1j * (top + crown + floor) - 1j * floor * np.exp(-1j * turn)] * (top < tops[-1]).item()
    outline = np.concatenate([*corners, [1j * (tops[-1] + crown)]])
    length = np.r_[0, np.abs(np.diff(outline)).cumsum()]
    outline = np.interp(np.arange(0, length[-1], 0.02), length, outline)
    points = np.c_[outline.real, outline.imag]
    plane = np.stack(np.meshgrid(np.arange(0, 34, 0.1), np.arange(-22, 22, 0.1), indexing="ij"), -1).reshape(-1, 2)
    inside = Polygon(np.r_[points[::5], points[::-5] * [-1, 1]]).contains_points(plane)
    depths = (KDTree(points).query(plane, distance_upper_bound=6)[0].clip(max=6) * (1 - 2 * inside)).reshape(340, -1)
    axis = Rotation.random(random_state=seed).apply([0, 0, 1])

    def depth(x, y, z):
        height = axis[0] * x + axis[1] * y + axis[2] * z
        radius = np.sqrt((x**2 + y**2 + z**2 - height**2).clip(min=0))
        return ndimage.map_coordinates(depths, [10 * radius, 10 * height + 220], order=1, cval=6)

    area = 2 * np.pi * 0.02 * outline.real.sum()
    return *_phantom(depth, thickness + 0.01 * (sulcus == 0), (1, 1, 1), 76, fine=3), area
