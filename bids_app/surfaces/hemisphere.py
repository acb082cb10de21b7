"""One hemisphere's surfaces and vertex maps, from its tissue probabilities."""

from dataclasses import dataclass

import numpy as np
from nibabel import affines

from bids_app.errors import UnusableScanError
from bids_app.image.interpolation import interpolate
from bids_app.io.working_maps import WorkingMaps
from bids_app.schema.legends import DEFAULT_ATLAS
from bids_app.surfaces.atlas import Folds, classify, shipped_atlas
from bids_app.surfaces.filling import Filled
from bids_app.surfaces.mesh import Mesh
from bids_app.surfaces.pial import pial_surface
from bids_app.surfaces.registration import Template, shipped_template
from bids_app.surfaces.resampling import Sphere
from bids_app.surfaces.unfolding import unfold
from bids_app.surfaces.untangling import untangle
from bids_app.surfaces.white import white_surface

NUMBERS = 36  # of Desikan-Killiany's parcels, with the medial wall's 0


@dataclass(frozen=True)
class Registered:
    """A white surface, in voxels of its filled hemisphere, and its place on fsaverage."""

    white: np.ndarray
    inflated: np.ndarray
    folds: Folds
    votes: np.ndarray  # (vertices, NUMBERS): the network's parcels
    defects: int


@dataclass(frozen=True)
class Hemisphere:
    """Points are in the scan's RAS mm. The medial wall has parcel 0 and no thickness."""

    white: np.ndarray
    pial: np.ndarray
    inflated: np.ndarray
    folds: Folds
    parcels: np.ndarray  # Desikan-Killiany's numbers
    thickness: np.ndarray  # mm
    defects: int  # topological, and mended
    crossings: int  # faces of either surface that still cross another

    @property
    def mesh(self) -> Mesh:
        return self.folds.sphere.mesh


def register_hemisphere(filled: Filled, template: Template) -> Registered:
    mesh, white, defects = white_surface(filled.inner)
    curvature, votes = mesh.curvature(white), _votes(mesh, white, filled.parcels)
    unfolded = unfold(mesh, white, curvature, votes, template)
    if mesh.folds(unfolded.sphere):
        raise UnusableScanError("the white surface could not be mapped to a sphere without folds")
    folds = Folds(Sphere(mesh, unfolded.sphere), unfolded.depth, curvature)
    return Registered(white, unfolded.inflated, folds, votes, defects)


def build_hemisphere(filled: Filled, maps: WorkingMaps, hemi: str, *, damaged: bool = False) -> Hemisphere:
    """A hole in the cortex drags the registration, so a `damaged` hemisphere keeps the network's parcels."""
    own = register_hemisphere(filled, shipped_template(hemi))
    mesh, lined = own.folds.sphere.mesh, 1 - own.votes[:, 0].astype(float)
    thickness = thickness_at(maps.thickness, own.white + filled.corner)
    cortex = (lined > 0.5) & (thickness > 0)
    if damaged:
        parcels = (1 + own.votes[:, 1:].argmax(axis=1)) * cortex
    else:
        parcels = classify(own.folds, shipped_atlas(DEFAULT_ATLAS, hemi), cortex, own.votes)
    pial = pial_surface(mesh, own.white, filled, thickness, free=(2 * lined - 0.4).clip(0, 1))
    white, pial, crossings = untangle(mesh, own.white, pial)
    white, pial, inflated = (
        affines.apply_affine(maps.affine, each + filled.corner) for each in (white, pial, own.inflated)
    )
    return Hemisphere(white, pial, inflated, own.folds, parcels, thickness * cortex, own.defects, crossings)


def thickness_at(thickness: np.ndarray, points: np.ndarray) -> np.ndarray:
    """From the map of `measure_thickness`. Of the voxels around each point, only those with a value count."""
    return interpolate(thickness, points) / interpolate((thickness > 0).astype(np.float32), points).clip(min=1e-9)


def _votes(mesh: Mesh, white: np.ndarray, parcels: np.ndarray) -> np.ndarray:
    """The first parcel that each vertex's normal meets within 2 mm, smoothed."""
    normals, found = mesh.normals(white), np.zeros(mesh.size, np.uint8)
    for mm in (2, 1.5, 1, 0.5):
        met = parcels.take(np.ravel_multi_index(np.rint(white + mm * normals).astype(int).T, parcels.shape, "clip"))
        found = np.where(met > 0, met, found)
    return mesh.smooth(np.eye(NUMBERS, dtype=np.float32)[found], 4)
