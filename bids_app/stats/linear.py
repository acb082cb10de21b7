"""Linear models, with a random intercept for people who have several scans."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg, optimize, sparse
from statsmodels.regression.linear_model import OLS

COPIES_RATIO = 1e6  # beyond this, a person's scans are copies of one, and only their mean counts


@dataclass(frozen=True)
class Estimate:
    value: float
    se: float
    df: float


def design_matrix(variables: pd.DataFrame) -> np.ndarray:
    """An intercept, the numeric columns standardised, and indicators for the categories."""
    numbers = variables.select_dtypes("number")
    columns = [
        np.ones((len(variables), 1)),
        ((numbers - numbers.mean()) / numbers.std(ddof=0)).fillna(0).to_numpy(float),
    ]
    columns += [
        pd.get_dummies(variables[name], drop_first=True).to_numpy(float) for name in variables if name not in numbers
    ]
    return np.hstack(columns)


def basis(matrix: np.ndarray) -> np.ndarray:
    """Orthonormal columns with the same span, so that redundant covariates do no harm."""
    return linalg.orth(matrix, rcond=1e-9)


def residuals(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    span = basis(matrix)
    return values - span @ (span.T @ values)


def is_estimable(effect: np.ndarray, nuisance: np.ndarray) -> bool:
    return len(effect) > 1 and np.ptp(effect) > 0 and bool(residuals(effect, nuisance).std() > 1e-6 * effect.std())


class LinearModel:
    """One design, fitted to many outcomes. The effect's coefficient is what is estimated."""

    def __init__(self, effect: np.ndarray, nuisance: np.ndarray, people: np.ndarray) -> None:
        self.matrix = np.column_stack([effect - effect.mean(), basis(nuisance)])
        self.person, names = pd.factorize(people)
        self.visits = np.bincount(self.person)
        self.mixed = len(names) < len(people)
        self.average = sparse.csr_array((1 / self.visits[self.person], (self.person, np.arange(len(people)))))
        within = self.matrix - (self.average @ self.matrix)[self.person]
        between = self.matrix.shape[1] - np.linalg.matrix_rank(within, tol=1e-8)
        self.changes_within = bool(np.abs(within[:, 0]).max() > 1e-8)
        # Degrees of freedom count people, never scans.
        self.df = min(len(names) - between, len(people) - self.matrix.shape[1])

    def fit(self, outcome: np.ndarray) -> Estimate:
        data = np.column_stack([self.matrix, (outcome - outcome.mean()) / outcome.std()])
        if self.mixed:  # generalised least squares: take off a share of each person's mean
            means = self.average @ data
            ratio = self._variance_ratio(data, means)
            share = 1 - (1 + self.visits * ratio) ** -0.5
            data = means if ratio > COPIES_RATIO else data - (share[:, None] * means)[self.person]
        fitted = OLS(data[:, -1], data[:, :-1], hasconst=True).fit()
        se = fitted.bse[0]
        if self.changes_within and len(data) == len(outcome):  # people change at their own rates
            se = max(se, fitted.get_robustcov_results("cluster", groups=self.person).bse[0])
        return Estimate(fitted.params[0] * outcome.std(), se * outcome.std(), self.df)

    def _variance_ratio(self, data: np.ndarray, means: np.ndarray) -> float:
        """Between-person over within-person variance, by REML. Statsmodels' MixedLM agrees, and takes seconds."""
        within = data - means[self.person]
        scatter = within.T @ within
        sizes, counts = np.unique(self.visits, return_counts=True)
        between = np.stack([means[self.visits == size].T @ means[self.visits == size] for size in sizes])

        def deviance(log_ratio: float) -> float:
            inflation = 1 + sizes * np.exp(log_ratio)
            moments = scatter + np.tensordot(sizes / inflation, between, 1)
            design, whole = np.linalg.slogdet(moments[:-1, :-1])[1], np.linalg.slogdet(moments)[1]
            return float(counts @ np.log(inflation) + design + (len(data) - len(moments) + 1) * (whole - design))

        return float(np.exp(optimize.minimize_scalar(deviance, bounds=(-14, 15), method="bounded").x))
