"""Labelled brains, preprocessed as inference preprocesses them, with the labels standing in for the mask network."""

import itertools
from dataclasses import dataclass

import numpy as np
import torch

from bids_app.anatomy import preindicator
from bids_app.image import bias, registration
from bids_app.schema import labels
from bids_app.training.samples import MASK_MARGIN_MM, envelope_distance
from bids_app.volume import Volume, bounding_box


@dataclass(frozen=True)
class LabelledBrain:
    """Arrays on one 1 mm grid."""

    head: Volume  # bias-corrected and rescaled, with whatever lies around the brain
    ids: np.ndarray
    distance: np.ndarray  # mm outside the brain
    to_template: np.ndarray

    @property
    def mask(self) -> np.ndarray:
        return self.distance < MASK_MARGIN_MM

    @property
    def brain(self) -> Volume:
        return self.head.like(self.head.data * self.mask)

    @property
    def classes(self) -> np.ndarray:
        return labels.to_classes(self.ids)


def prepare(scan: Volume, ids: Volume) -> LabelledBrain:
    tissue = ids.like(labels.to_classes(ids.data) != labels.OUTSIDE)
    box = bounding_box(tissue.data, margin=8)
    grid = ids.grid.crop(box)
    distance = envelope_distance(tissue).on(grid).data
    mask = Volume(distance < MASK_MARGIN_MM, grid.affine)
    head, _ = preindicator.rescale(bias.remove_bias(scan, bias.fit_bias(scan, mask)), mask)
    to_template = registration.register(head.like(head.data * mask.data), registration.load_template())
    return LabelledBrain(head, ids.crop(box).data, distance, to_template)


def partial_volumes(classes: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    """Each structure's indicator, interpolated at (n, 3) points as the image is."""
    points = points.clamp(min=0).minimum(torch.tensor(classes.shape) - 1.001)
    corner, fraction = points.floor(), points.frac().T
    strides = torch.tensor(classes.stride())
    first, weights = (corner.long() * strides).sum(1), (1 - fraction, fraction)
    target = torch.zeros(len(points), len(labels.STRUCTURES))
    for x, y, z in itertools.product((0, 1), repeat=3):
        found = classes.view(-1)[first + int(x * strides[0] + y * strides[1] + z * strides[2])]
        target.scatter_add_(1, found.long()[:, None], (weights[x][0] * weights[y][1] * weights[z][2])[:, None])
    return target
