"""A test's statistic under shuffles that respect sites and people.

What is shuffled is the tested regressor, less its fit on the other terms (Smith's method in Winkler et al. 2014).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_app.stats.linear import Fit, Hypothesis


@dataclass(frozen=True)
class Shuffles:
    """Both are (shuffles, visits). The first shuffle changes nothing."""

    order: np.ndarray
    signs: np.ndarray


def draw_shuffles(people: pd.Series, sites: pd.Series | None, count: int, seed: int = 0) -> Shuffles:
    """People change places within their site.

    Without `sites` they cannot, as when they have several visits or site is what is tested. Then each person's
    visits change sign together, as in a wild bootstrap.
    """
    rng, (person, names) = np.random.default_rng(seed), people.factorize()
    order, signs = np.tile(np.arange(len(people)), (count + 1, 1)), np.ones((count + 1, len(people)), np.int8)
    if sites is None:
        signs[1:] = rng.choice([-1, 1], (count, len(names)))[:, person]
    else:
        for members in sites.groupby(sites).indices.values():
            order[1:, members] = rng.permuted(order[1:, members], axis=1)
    return Shuffles(order, signs)


def shuffled_statistics(fit: Fit, hypothesis: Hypothesis, shuffles: Shuffles, rows: np.ndarray) -> np.ndarray:
    """(shuffles, outcomes): t, or the root of F. `rows` marks the visits that the fit has."""
    weights = fit.weights(hypothesis.rows)
    tested, size = _orthonormal(weights.T[None])[0], weights.shape[1]
    left = fit.residuals + tested.T @ (tested @ fit.outcomes)  # by the model without the effect
    whole = np.zeros((size, len(rows)))
    whole[:, rows] = tested
    shuffled = (whole[:, shuffles.order[:, rows]] * shuffles.signs[:, rows]).transpose(1, 0, 2).reshape(-1, len(left))
    shuffled += (shuffled @ tested.T) @ tested - (shuffled @ fit.span) @ fit.span.T
    shuffled = _orthonormal(shuffled.reshape(-1, size, len(left))).reshape(-1, len(left))
    correlations = (shuffled @ (left / np.linalg.norm(left, axis=0))).reshape(-1, size, left.shape[1])
    share = (correlations**2).sum(axis=1)
    root = np.sqrt(share / np.maximum(1 - share, 1e-12) * fit.model.residual_df / size)
    return root * np.sign(correlations[:, 0]) if size == 1 else root


def _orthonormal(stacks: np.ndarray) -> np.ndarray:
    """The nearest orthonormal rows for each stack, so that a single row keeps its sign."""
    variances, axes = np.linalg.eigh(stacks @ stacks.mT)
    return (axes / np.sqrt(np.maximum(variances, 1e-14 * variances.max()))[:, None]) @ axes.mT @ stacks
