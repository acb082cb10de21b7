"""Simultaneous truth and performance level estimation, for binary masks (Warfield et al. 2004)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MAX_ITERATIONS = 10_000
TOLERANCE = 1e-9


@dataclass(frozen=True)
class Consensus:
    probability: np.ndarray
    sensitivity: np.ndarray  # of each rater
    specificity: np.ndarray

    @property
    def mask(self) -> np.ndarray:
        """A tie, as when one of two raters misses the lesion, counts as lesion."""
        return self.probability > 0.5 - 1e-4


def staple(masks: Sequence[np.ndarray]) -> Consensus:
    """As in ITK, the prior is the share of all voxels that the raters mark, and the first guess is their mean vote."""
    marked = np.logical_or.reduce(masks)
    probability = np.zeros(marked.shape, np.float32)
    if not marked.any():
        return Consensus(probability, np.full(len(masks), np.nan), np.ones(len(masks)))
    # Voxels with the same votes have the same answer, so each pattern of votes is one row. The last row is unmarked.
    votes = np.stack([mask[marked] for mask in masks], axis=1)
    votes, pattern, counts = np.unique(votes, axis=0, return_inverse=True, return_counts=True)
    votes, counts = np.pad(votes, [(0, 1), (0, 0)]), np.append(counts, (~marked).sum())
    truth = votes.mean(axis=1)
    prior = truth @ counts / counts.sum()
    for _ in range(MAX_ITERATIONS):
        sensitivity = (counts * truth) @ votes / (counts @ truth)
        specificity = (counts * (1 - truth)) @ ~votes / (counts @ (1 - truth))
        present = prior * np.where(votes, sensitivity, 1 - sensitivity).prod(axis=1)
        absent = (1 - prior) * np.where(votes, 1 - specificity, specificity).prod(axis=1)
        previous, truth = truth, present / (present + absent)
        if np.abs(truth - previous).max() < TOLERANCE:
            break
    probability[...] = truth[-1]
    probability[marked] = truth[pattern]
    return Consensus(probability, sensitivity, specificity)
