"""Labelled brains, preprocessed as inference preprocesses them, with the labels standing in for the mask network."""

from dataclasses import dataclass

import numpy as np
import torch

from bids_app.anatomy import preindicator
from bids_app.image import bias, n4, registration
from bids_app.image.sampling import sample_classes
from bids_app.schema import labels
from bids_app.training.boundaries import Reference
from bids_app.training.samples import MASK_MARGIN_MM, Sample, envelope_distance
from bids_app.volume import Volume, bounding_box


@dataclass(frozen=True)
class LabelledBrain:
    """Arrays on one 1 mm grid."""

    head: Volume  # bias-corrected and rescaled, with whatever lies around the brain
    ids: np.ndarray
    distance: np.ndarray  # mm outside the brain
    to_template: np.ndarray
    reference: Reference | None = None

    @property
    def mask(self) -> np.ndarray:
        return self.distance < MASK_MARGIN_MM

    @property
    def brain(self) -> Volume:
        return self.head.like(self.head.data * self.mask)

    @property
    def classes(self) -> np.ndarray:
        return labels.to_classes(self.ids)


def load_brain(sample: Sample) -> LabelledBrain:
    scan, ids = sample.load()
    return prepare(scan, ids, sample.reference())


def prepare(scan: Volume, ids: Volume, reference: Reference | None = None) -> LabelledBrain:
    tissue = ids.like(labels.to_classes(ids.data) != labels.OUTSIDE)
    box = bounding_box(tissue.data, margin=8)
    grid = ids.grid.crop(box)
    distance = envelope_distance(tissue).on(grid).data
    mask = Volume(distance < MASK_MARGIN_MM, grid.affine)
    head, _ = preindicator.rescale(bias.remove_bias(scan, n4.fit_bias(scan, mask), mask.grid), mask)
    to_template = registration.register(head.like(head.data * mask.data), registration.load_template())
    return LabelledBrain(head, ids.crop(box).data, distance, to_template, reference)


def partial_volumes(classes: torch.Tensor, points: torch.Tensor) -> torch.Tensor:
    """(structures, ...): each one's indicator, interpolated at (..., 3) points as the image is."""
    return sample_classes(classes, len(labels.STRUCTURES), points)
