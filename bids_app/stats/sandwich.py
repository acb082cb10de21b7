"""Cluster-robust covariance that holds for few people.

It is Bell and McCaffrey's (2002) bias-reduced form, with the degrees of freedom of Pustejovsky and Tipton (2018).
"""

import numpy as np

from bids_app.stats.mixed import RandomEffects


def bias_reduced(weights: np.ndarray, span: np.ndarray, random: RandomEffects) -> np.ndarray:
    """Each person's (visits, rows) `weights`, enlarged by what a fit on the orthonormal `span` takes of their error."""
    order, starts, enlarged = np.argsort(random.person), random.visits.cumsum() - random.visits, weights.copy()
    for count in np.unique(random.visits):
        own = order[starts[random.visits == count, None] + np.arange(count)]
        left, axes = np.linalg.eigh(np.eye(count) - span[own] @ span[own].mT)
        enlarged[own] = (axes / np.sqrt(np.where(left > 1e-9, left, np.inf))[:, None]) @ axes.mT @ weights[own]
    return enlarged


def wishart_df(enlarged: np.ndarray, span: np.ndarray, random: RandomEffects) -> float:
    """Of the Wishart distribution that varies as much as the covariance. For one row, it is Satterthwaite's."""
    own, fitted = (
        np.stack([random.by_person @ (column[:, None] * other) for column in enlarged.T], axis=1)
        for other in (enlarged, span)
    )
    variances, axes = np.linalg.eigh((own - fitted @ fitted.mT).sum(axis=0))
    standard = (axes / np.sqrt(variances.clip(1e-300))).T
    own, fitted = standard @ own @ standard.T, standard @ fitted
    shared, pairs = fitted @ fitted.mT, np.tensordot(fitted, fitted, (0, 0))
    alone, twice = ((part**2).sum() + (part.trace(0, 1, 2) ** 2).sum() for part in (own - shared, shared))
    return len(axes) * (len(axes) + 1) / (alone - twice + (pairs * (pairs + pairs.transpose(2, 1, 0, 3))).sum())
