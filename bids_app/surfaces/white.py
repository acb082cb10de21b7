"""The white surface: where the probability of a filled hemisphere is one half."""

import numpy as np
from skimage.measure import marching_cubes

from bids_app.errors import UnusableScanError
from bids_app.image.interpolation import interpolate
from bids_app.surfaces.decimation import decimate
from bids_app.surfaces.fields import sharpened
from bids_app.surfaces.mesh import Mesh, along, lengths
from bids_app.surfaces.topology import genus_zero

SHARPENING = 1.5  # at which the training people have FreeSurfer's area
SHORT_EDGE_MM = 0.55
STEPS = 4
LEVEL = 1 / 8  # of a mask, at which voxels that meet at a corner are joined


def white_surface(inner: np.ndarray) -> tuple[Mesh, np.ndarray, int]:
    """A mesh like a sphere, its points in voxels, and the number of topological defects that were mended."""
    field = sharpened(inner, SHARPENING)
    solid, defects = genus_zero(field)
    field = np.where(solid == (field > 0.5), field, np.where(solid, np.float32(0.7), np.float32(0.3)))
    mesh, points = _tessellate(solid, field)
    if mesh.euler_number != 2:
        raise UnusableScanError(f"the white surface could not be made a sphere (Euler number {mesh.euler_number})")
    for _ in range(2):
        crowded = (_shortest_edges(mesh, points) < SHORT_EDGE_MM) & (mesh.flatness(mesh.normals(points)) > 0.7)
        step = decimate(mesh, points, np.flatnonzero(crowded))
        mesh, points = step.coarse, points[step.kept]
    for _ in range(STEPS):  # smoothing only slides along the surface, which keeps its area, except at spikes
        normals, pull = mesh.normals(points), (mesh.neighbours @ points - points) / 2
        rise = (0.6 * (interpolate(field, points) - 0.5)).clip(-0.2, 0.2) - along(pull, normals)
        points += pull + (rise * (mesh.flatness(normals) > 0.35))[:, None] * normals
    return mesh, points, defects


def _tessellate(solid: np.ndarray, field: np.ndarray) -> tuple[Mesh, np.ndarray]:
    """The mask decides the faces, and the field where each vertex lies between its two voxels."""
    points, faces, _, _ = marching_cubes(solid, LEVEL, gradient_direction="ascent")
    points = points.astype(float)
    outside = points.round()
    inward = (points - outside) / LEVEL
    on_edge = np.abs(lengths(inward) - 1) < 1e-3
    low, high = (field[tuple(own[on_edge].round().astype(int).T)] for own in (outside, outside + inward))
    points[on_edge] = outside[on_edge] + inward[on_edge] * ((0.5 - low) / (high - low)).clip(0.05, 0.95)[:, None]
    return Mesh(faces), points


def _shortest_edges(mesh: Mesh, points: np.ndarray) -> np.ndarray:
    starts, ring = mesh.rings
    return np.minimum.reduceat(lengths(points[ring[:, 0]] - np.repeat(points, np.diff(starts), axis=0)), starts[:-1])
