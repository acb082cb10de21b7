"""Measures of a written mesh that share no code with the product."""

from pathlib import Path

import nibabel as nib
import numpy as np
from scipy.spatial import KDTree


def load_mesh(path: Path) -> tuple[np.ndarray, np.ndarray]:
    points, faces = nib.load(path).agg_data()
    return points.astype(float), faces


def euler_number(faces: np.ndarray) -> int:
    edges = np.sort(faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)).astype(np.int64)
    return len(np.unique(faces)) - len(np.unique(edges @ [2**32, 1])) + len(faces)


def folds(sphere: np.ndarray, faces: np.ndarray) -> int:
    return int((~(np.linalg.det(sphere[faces]) > 0)).sum())


def distances(points: np.ndarray, faces: np.ndarray, places: np.ndarray) -> np.ndarray:
    """From each place to the mesh; positive where the mesh lies outside it."""
    corners = points[faces[KDTree(points[faces].mean(axis=1), balanced_tree=False).query(places, 8)[1]]]
    corners, edges = corners - places[:, None, None], np.roll(corners, -1, axis=2) - corners
    normals = np.cross(edges[:, :, 0], edges[:, :, 1])
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-12
    heights = (corners[:, :, 0] * normals).sum(axis=-1)
    over = ((np.cross(corners, edges) * normals[:, :, None]).sum(axis=-1) >= 0).all(axis=-1)
    shares = (-(corners * edges).sum(axis=-1) / ((edges**2).sum(axis=-1) + 1e-12)).clip(0, 1)
    gaps = np.where(over, np.abs(heights), np.linalg.norm(corners + shares[..., None] * edges, axis=-1).min(axis=-1))
    nearest = np.arange(len(places)), gaps.argmin(axis=1)
    return gaps[nearest] * np.sign(heights[nearest])


def crossing_faces(points: np.ndarray, faces: np.ndarray, pairs: np.ndarray | None = None) -> np.ndarray:
    """A mask, by Möller and Trumbore's test of each edge against each face that is near, or of the pairs given."""
    corners, found = points[faces], np.zeros(len(faces), bool)
    if pairs is None:
        centres = corners.mean(axis=1)
        reach = np.linalg.norm(corners - centres[:, None], axis=-1).max(axis=1)
        near = KDTree(centres).query_ball_point(centres, 2 * reach)  # the larger of two faces finds the other
        pairs = np.c_[np.repeat(np.arange(len(faces)), [len(own) for own in near]), np.concatenate(near)]
        low, high = corners.min(axis=1), corners.max(axis=1)
        pairs = pairs[reach[pairs[:, 0]] >= reach[pairs[:, 1]]]
        for axis in range(3):
            pairs = pairs[(low[pairs, axis] <= high[pairs[:, ::-1], axis]).all(axis=1)]
    for one, other in (pairs.T, pairs.T[::-1]):
        free = (faces[one][:, :, None] != faces[other][:, None]).all(axis=2)
        for edge in range(3):
            a, b = (own[free[:, edge] & free[:, edge - 1]] for own in (one, other))
            line, start = corners[a, edge - 1] - corners[a, edge], corners[a, edge] - corners[b, 0]
            first, second = corners[b, 1] - corners[b, 0], corners[b, 2] - corners[b, 0]
            p, q = np.cross(line, second), np.cross(start, first)
            with np.errstate(all="ignore"):
                u, v, t = (np.sum(own, axis=1) / (first * p).sum(axis=1) for own in (start * p, line * q, second * q))
            hit = (u > 0) & (v > 0) & (u + v < 1) & (t > 0) & (t < 1)
            found[a[hit]] = found[b[hit]] = True
    return found
