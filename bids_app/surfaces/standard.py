"""A hemisphere's maps on a template's vertices."""

import numpy as np

from bids_app.surfaces import fsaverage
from bids_app.surfaces.resampling import Sphere, resample


def maps_on(target: Sphere, source: Sphere, areas: np.ndarray, maps: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Thickness is the cortex's alone: it does not fade into the medial wall, where it is 0."""
    *values, cortex = resample(np.stack([*maps.values(), maps["thickness"] != 0], axis=1), areas, source, target).T
    moved = dict(zip(maps, values, strict=True))
    return moved | {"thickness": np.where(cortex < 0.5, 0, moved["thickness"] / cortex.clip(min=0.5))}


def areas_on_fsaverage5(areas: np.ndarray, source: Sphere) -> np.ndarray:
    """Each vertex's area is shared among the three template vertices around it, so the total is kept."""
    return fsaverage.sphere().interpolation(source.points).T @ areas
