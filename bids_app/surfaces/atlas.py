"""Parcels from an atlas on fsaverage5 that knows how its parcels lie in the folds.

As in FreeSurfer (Fischl et al. 2004), each place on the sphere has a probability for each parcel, and the sulcal depth
and curvature usual there for that parcel. Here a guide adds its vote: the network's parcels for Desikan-Killiany, and
Desikan-Killiany for the other atlases.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bids_app.surfaces import fsaverage
from bids_app.surfaces.mesh import Mesh
from bids_app.surfaces.resampling import Sphere, resample

GUIDES = 36  # Desikan-Killiany's numbers, with 0 for the medial wall
P = dict(blur=2, w=(1.,1.), beta=1., gs=4, eps=.003, geps=.02, gamma=3., its=2, ms=3, shrink=.05, pre=2)


@dataclass(frozen=True)
class Atlas:
    """One hemisphere's."""

    moments: np.ndarray  # (3, fsaverage5's vertices, parcels): the probability, and it times each feature
    guidance: np.ndarray  # (GUIDES, parcels): the probability of the guide's label, given the parcel


@dataclass(frozen=True)
class Folds:
    """What an atlas is told of a hemisphere."""

    sphere: Sphere
    sulc: np.ndarray
    curv: np.ndarray
    guide: np.ndarray

    def features(self) -> np.ndarray:
        both = np.stack([self.sulc, self.sphere.mesh.smooth(self.curv, 4).clip(-0.4, 0.4)], axis=1)
        return ((both - both.mean(axis=0)) / both.std(axis=0)).astype(np.float32)


def learn_atlas(examples: Iterable[tuple[Folds, np.ndarray]], hemi: str, size: int) -> Atlas:
    """From hemispheres with the true parcel of each vertex, numbered below `size`."""
    target, moments, counts = fsaverage.sphere(hemi), [], np.zeros((GUIDES, size))
    for folds, parcels in examples:
        sphere, member = folds.sphere, np.eye(size, dtype=np.float32)[parcels]
        values = np.concatenate([member, *(member * own[:, None] for own in folds.features().T)], axis=1)
        moments.append(resample(values, sphere.mesh.vertex_areas(sphere.points), sphere, target))
        np.add.at(counts, (folds.guide, parcels), 1)
    return Atlas(np.stack(np.split(np.mean(moments, axis=0), 3, axis=1)), counts / counts.sum(axis=0).clip(min=1))


def classify(folds: Folds, atlas: Atlas, hemi: str) -> np.ndarray:
    """Each vertex's parcel."""
    template, mesh = fsaverage.sphere(hemi), folds.sphere.mesh
    chance, *sums = (template.mesh.smooth(own.astype(np.float32), P['blur']) for own in atlas.moments)
    means = [(own + P['shrink'] * own.sum(axis=1, keepdims=True)) / (chance + P['shrink']) for own in sums]
    weights = template.interpolation(folds.sphere.points)
    scores = weights @ (np.log(chance + P['eps']) - sum(w * mean**2 / 2 for w, mean in zip(P['w'], means)))
    for w, mean, feature in zip(P['w'], means, folds.features().T):
        scores += weights @ (w * mean) * feature[:, None]
    guides = mesh.smooth(np.eye(GUIDES, dtype=np.float32)[folds.guide], P['gs'])
    scores += P['beta'] * np.log(guides @ atlas.guidance.astype(np.float32) + P['geps'])
    total = scores
    for _ in range(P['its']):
        belief = np.exp(total - total.max(axis=1, keepdims=True))
        total = scores + P['gamma'] * mesh.smooth(belief / belief.sum(axis=1, keepdims=True), P['ms'])
    return total.argmax(axis=1)
