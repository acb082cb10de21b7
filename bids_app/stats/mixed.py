"""Each person's own level, and their own slope where the data allow, by restricted maximum likelihood.

Statsmodels' MixedLM agrees, and takes seconds for each region.
"""

import numpy as np
import pandas as pd
from scipy import linalg, optimize, sparse

MIN_SLOPE_PEOPLE = 5  # with three visits: two lie on any line
MAX_RATIO = 3000  # of a random effect's SD to the residuals'


def nearest_zero(years: np.ndarray | pd.Series) -> float:
    """The time that stands for the first visit: 0, or the nearest that the study has."""
    return float(np.clip(0, years.min(), years.max()))


class RandomEffects:
    """A covariance here is that of a person's intercept and slope a year, over the variance of the residuals."""

    def __init__(self, people: np.ndarray, years: np.ndarray) -> None:
        self.person = pd.factorize(people)[0]
        self.visits = np.bincount(self.person)
        times = np.bincount(np.unique(np.c_[self.person, np.nan_to_num(years)], axis=0)[:, 0].astype(int))
        self.has_slope = bool(np.isfinite(years).all() and (times >= 3).sum() >= MIN_SLOPE_PEOPLE)
        if self.has_slope:  # the intercept is at a time that was seen, also when years count from long before
            years = years - nearest_zero(years)
        self.design = np.column_stack([np.ones(len(people)), *[years] * self.has_slope])
        self.standard = linalg.inv([[1, years.mean()], [0, years.std()]]) if self.has_slope else np.eye(1)
        self.by_person = sparse.csr_array((np.ones(len(people)), (self.person, np.arange(len(people)))))
        size = self.design.shape[1]
        places = (size * self.person[:, None] + np.arange(size)).ravel(), np.arange(len(people)).repeat(size)
        self.sums = sparse.csr_array((self.design.ravel(), places))
        self.gram = self._summed(self.design)

    @property
    def repeated(self) -> bool:
        return bool(self.visits.max() > 1)

    def within(self, values: np.ndarray) -> np.ndarray:
        """Columns less each person's mean."""
        return values - (self.by_person @ values / self.visits[:, None])[self.person]

    def covariance(self, span: np.ndarray, outcome: np.ndarray) -> np.ndarray:
        """`span` has orthonormal columns. The search is over a Cholesky factor, as in lme4 (Bates et al. 2015)."""
        left = outcome - span @ (span.T @ outcome)
        data = np.column_stack([span, left / linalg.norm(left)])
        sums, size = self._summed(data), self.design.shape[1]
        weights = np.r_[np.ones(span.shape[1]), len(span) - span.shape[1]]
        noise = (self.within(data[:, -1:]) ** 2).sum() * len(span) / (len(span) - len(self.visits))
        unit, lower = np.clip(max(noise, 1e-12) ** -0.5, 1, MAX_RATIO / 3), np.tril_indices(size)

        def root(parameters: np.ndarray) -> np.ndarray:
            factor = np.zeros((size, size))
            factor[lower] = parameters
            return unit * self.standard @ factor

        def deviance(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            factor = root(parameters)
            covariance = factor @ factor.T
            inflation = np.eye(size) + self.gram @ covariance
            shrink = np.linalg.inv(inflation)
            shrunk = shrink @ sums
            explained = np.tensordot(sums, covariance @ shrunk, ((0, 1), (0, 1)))
            upper = linalg.cholesky(np.eye(len(weights)) - explained, check_finite=False)
            scores = shrunk @ np.linalg.inv(upper)
            slope = (shrink @ self.gram).sum(axis=0) - np.tensordot(scores * weights, scores, ((0, 2), (0, 2)))
            value = np.log(np.linalg.det(inflation)).sum() + 2 * weights @ np.log(upper.diagonal())
            return value, 2 * unit * (self.standard.T @ slope @ factor)[lower]

        start = np.diag([1, 0.3][:size])[lower]
        bounds = [(-MAX_RATIO / unit, MAX_RATIO / unit)] * len(start)
        found = root(optimize.minimize(deviance, start, jac=True, bounds=bounds, method="L-BFGS-B").x)
        return found @ found.T

    def whiten(self, values: np.ndarray, covariance: np.ndarray) -> np.ndarray:
        """Columns whose rows are independent, with the residuals' variance. People are never mixed."""
        variances, axes = np.linalg.eigh(covariance)
        root = axes * np.sqrt(variances.clip(0))
        variances, axes = np.linalg.eigh(root.T @ self.gram @ root)
        spread, axes = np.sqrt(1 + variances.clip(0)), root @ axes
        shares = (axes / (spread * (1 + spread))[:, None]) @ axes.mT
        return values - self.sums.T @ (shares @ self._summed(values)).reshape(-1, values.shape[1])

    def _summed(self, values: np.ndarray) -> np.ndarray:
        """(people, random effects, columns)"""
        return (self.sums @ values).reshape(len(self.visits), self.design.shape[1], -1)
