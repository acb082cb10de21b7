"""Linear models of many outcomes, with random effects for people who have several visits."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import linalg, stats

from bids_app.stats.mixed import RandomEffects
from bids_app.stats.sandwich import bias_reduced, wishart_df

TOLERANCE = 1e-9  # of a singular value, below which a column is redundant
SAMPLED_OUTCOMES = 5


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """That these combinations of the coefficients are zero."""

    rows: np.ndarray
    within: bool = False  # what is tested changes between a person's visits
    over_time: bool = False  # only people with several visits tell of it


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
    return linalg.orth(matrix, rcond=TOLERANCE)


def residuals(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    span = basis(matrix)
    return values - span @ (span.T @ values)


class LinearModel:
    """One design, whose columns may be redundant."""

    def __init__(self, matrix: np.ndarray, people: np.ndarray, years: np.ndarray) -> None:
        self.scales = np.where((norms := linalg.norm(matrix, axis=0)) > 0, norms, 1)
        span, values, axes = linalg.svd(matrix / self.scales, full_matrices=False)
        kept = values > TOLERANCE * values[0]
        self.span, self.values, self.axes = span[:, kept], values[kept], axes[kept]
        self.random = RandomEffects(people, years)
        self.residual_df = len(people) - kept.sum()
        # Degrees of freedom count people, never scans.
        within = np.linalg.matrix_rank(self.random.within(self.span), tol=1e-8)
        self.df = min(len(self.random.visits) - (kept.sum() - within), self.residual_df)
        self.df_over_time = min((self.random.visits > 1).sum() - within, self.df)
        self.degrees_of_freedom = cache(self._degrees_of_freedom)  # each region asks again

    @property
    def kind(self) -> str:
        return "mixed_slope" if self.random.has_slope else "mixed" if self.random.repeated else "ols"

    def coordinates(self, rows: np.ndarray) -> np.ndarray | None:
        """Combinations of the coefficients, as those of the span's. None if the data cannot estimate them."""
        scaled = np.pad(rows, ((0, 0), (0, len(self.scales) - rows.shape[1]))) / self.scales
        found = scaled @ self.axes.T
        lost = linalg.norm(scaled - found @ self.axes, axis=1) >= 1e-6 * linalg.norm(scaled, axis=1)
        return None if lost.any() else found / self.values

    def _degrees_of_freedom(self, hypothesis: Hypothesis) -> int:
        """0 if it cannot be tested."""
        if (rows := self.coordinates(hypothesis.rows)) is None or np.linalg.matrix_rank(rows) < len(rows):
            return 0
        return max(int(self.df_over_time if hypothesis.over_time else self.df), 0)

    def varies(self, outcomes: np.ndarray) -> np.ndarray:
        """Whether the model leaves anything of each column to test against."""
        left = outcomes - self.span @ (self.span.T @ outcomes)
        return linalg.norm(left, axis=0) > 1e-7 * linalg.norm(outcomes, axis=0)


class Fit:
    """Generalised least squares. The outcomes share one covariance of random effects, the median of a few's."""

    def __init__(self, model: LinearModel, outcomes: np.ndarray) -> None:
        self.model, self.outcomes, span, spread = model, outcomes, model.span, 1.0
        if model.random.repeated:
            sample = outcomes.T[:: -(-outcomes.shape[1] // SAMPLED_OUTCOMES)]
            covariance = np.median([model.random.covariance(span, outcome) for outcome in sample], axis=0)
            span, self.outcomes = (model.random.whiten(values, covariance) for values in (span, outcomes))
            spread += covariance[0, 0]
        self.span, self.upper = linalg.qr(span, mode="economic")
        self.residuals = self.outcomes - self.span @ (self.span.T @ self.outcomes)
        self.variance = (self.residuals**2).sum(axis=0) / model.residual_df
        self.sd = np.sqrt(spread * self.variance)  # between people at their first visit, after the model's terms

    def weights(self, rows: np.ndarray) -> np.ndarray:
        """(visits, rows): what each whitened outcome adds to the estimates."""
        coordinates = self.model.coordinates(rows)
        assert coordinates is not None
        return self.span @ linalg.solve_triangular(self.upper, coordinates.T, trans="T")

    def test(self, hypothesis: Hypothesis) -> dict[str, np.ndarray]:
        """Wald's test of each outcome. One row also has an estimate and its t."""
        weights, random = self.weights(hypothesis.rows), self.model.random
        estimates, size = self.outcomes.T @ weights, weights.shape[1]
        df: float = self.model.degrees_of_freedom(hypothesis)
        covariances = [self.variance[:, None, None] * (weights.T @ weights)]
        if random.repeated and self.outcomes.shape[1] > 1:  # the shared covariance is not each outcome's own
            enlarged = bias_reduced(weights, self.span, random)
            df = max(wishart_df(enlarged, self.span, random) - size + 1, 1)
            covariances = [self._cluster_robust(enlarged) * (df + size - 1) / df]  # Hotelling's T² as an F
        elif hypothesis.within and random.repeated:  # people change in their own ways
            correction = len(random.visits) / max(len(random.visits) - 1, 1) * (len(weights) - 1)
            covariances.append(self._cluster_robust(weights) * correction / self.model.residual_df)
        inverses = np.linalg.pinv(covariances, hermitian=True)
        f = np.einsum("oi,coij,oj->co", estimates, inverses, estimates).min(axis=0) / size
        found = {"F": f, "df": np.full(len(f), df), "p": stats.f.sf(f, size, df)}
        if size > 1:
            return found
        estimate, se = estimates[:, 0], np.sqrt(np.max(covariances, axis=0)[:, 0, 0])
        return found | {"estimate": estimate, "se": se, "t": estimate / se}

    def _cluster_robust(self, weights: np.ndarray) -> np.ndarray:
        scores = np.stack([self.model.random.by_person @ (own[:, None] * self.residuals) for own in weights.T])
        return np.einsum("ipo,jpo->oij", scores, scores)
