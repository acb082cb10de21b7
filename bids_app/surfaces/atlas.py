"""Parcels from an atlas on fsaverage.

As in FreeSurfer (Fischl et al. 2004), a built-in atlas gives each place on the sphere a probability for each parcel,
and the sulcal depth and curvature that are usual there for that parcel. So its borders follow the person's folds.
Smoothing the scores takes the place of FreeSurfer's Markov field.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy
from scipy import sparse
from scipy.spatial import KDTree

from bids_app.surfaces import fsaverage
from bids_app.surfaces.resampling import Sphere, resample

SHIPPED = Path(__file__).with_name("atlases.safetensors")  # made by scripts/learn_atlases.py
FEATURE_WEIGHTS = (0.6, 0.5)  # of depth and curvature, in units of their SD
GUIDE_WEIGHT = 0.4
RARE = 0.003  # a probability below which a parcel is not stored
SHRINKAGE = 0.1  # a parcel this improbable has features halfway to those of all the parcels there


@dataclass(frozen=True)
class Folds:
    """What an atlas is told of a hemisphere."""

    sphere: Sphere
    sulc: np.ndarray
    curv: np.ndarray

    def features(self) -> np.ndarray:
        both = np.stack([self.sulc, self.sphere.mesh.smooth(self.curv, 4).clip(-0.4, 0.4)])
        return ((both - both.mean(axis=1, keepdims=True)) / both.std(axis=1, keepdims=True)).astype(np.float32)


def learn_atlas(examples: Iterable[tuple[Folds, np.ndarray]], size: int) -> np.ndarray:
    """From hemispheres with the true parcel of each vertex, numbered below `size`.

    An atlas is (3, fsaverage5's vertices, size): each parcel's probability, and that times each feature's mean.
    """
    people = []
    for folds, parcels in examples:
        sphere, member = folds.sphere, np.eye(size, dtype=np.float32)[parcels]
        values = np.concatenate([member, *(member * feature[:, None] for feature in folds.features())], axis=1)
        people.append(resample(values, sphere.mesh.vertex_areas(sphere.points), sphere, fsaverage.sphere()))
    return np.stack(np.split(np.mean(people, axis=0), 3, axis=1))


def save_atlases(atlases: dict[tuple[str, str], np.ndarray], path: Path) -> None:
    """By name and hemisphere."""
    arrays = {}
    for (name, hemi), atlas in atlases.items():
        possible = atlas[0] > RARE
        arrays[f"{name}.{hemi}.possible"] = np.packbits(possible, axis=0)
        arrays[f"{name}.{hemi}.values"] = np.ascontiguousarray(atlas[:, possible], np.float16)
    safetensors.numpy.save_file(arrays, path)


@cache
def shipped_atlas(name: str, hemi: str) -> np.ndarray:
    arrays = safetensors.numpy.load_file(SHIPPED)
    possible = np.unpackbits(arrays[f"{name}.{hemi}.possible"], axis=0, count=fsaverage.VERTICES).view(bool)
    atlas = np.zeros((3, *possible.shape), np.float32)
    atlas[:, possible] = arrays[f"{name}.{hemi}.values"]
    return atlas


def classify(folds: Folds, atlas: np.ndarray, cortex: np.ndarray, guide: np.ndarray | None = None) -> np.ndarray:
    """A parcel for each vertex of the mask `cortex`, and 0 elsewhere. `guide` is another opinion, (vertices, size)."""
    template = fsaverage.sphere()
    chance, *sums = (template.mesh.smooth(own.astype(np.float32), 1) for own in atlas)
    spread = template.mesh.smooth(chance, 20)  # decides where the atlas has only medial wall
    weights, prior = template.interpolation(folds.sphere.points), np.log(chance + 0.03 * spread + 1e-5)
    slopes = []
    for weight, total in zip(FEATURE_WEIGHTS, sums, strict=True):
        mean = (total + SHRINKAGE * total.sum(axis=1, keepdims=True)) / (chance + SHRINKAGE)
        prior -= weight * mean**2 / 2
        slopes.append(weight * mean)
    terms = sparse.hstack([weights, *(sparse.diags_array(feature) @ weights for feature in folds.features())], "csr")
    scores = terms @ np.concatenate([np.where(atlas[0].any(axis=0), prior, -100), *slopes])
    if guide is not None:
        scores += GUIDE_WEIGHT * np.log(guide + 0.02)
    return (1 + folds.sphere.mesh.smooth(scores, 2)[:, 1:].argmax(axis=1)) * cortex


def carry(parcels: np.ndarray, sphere: Sphere, cortex: np.ndarray) -> np.ndarray:
    """A user's atlas, given at fsaverage's vertices: each vertex of the cortex takes the nearest one's parcel."""
    template = fsaverage.sphere(len(parcels)).points[: len(parcels)]
    return parcels[KDTree(template, balanced_tree=False).query(sphere.points)[1]] * cortex
