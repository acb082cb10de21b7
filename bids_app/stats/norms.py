"""Scores against controls: a Box-Cox transform, a smooth mean and a changing spread, after Cole and Green (1992).

Unlike theirs, the transform is the same at every age, and the scores allow for the error of the fit.
"""

from collections import defaultdict

import numpy as np
import pandas as pd
from formulaic import model_matrix
from scipy import special, stats

from bids_app.stats.linear import basis, design_matrix
from bids_app.stats.model import needs_head_size

FOLDS = 10
MIN_CONTROLS = 20
MIN_LEVEL_CONTROLS = 3  # of a site or a sex
POWERS = np.arange(-1, 4.5, 0.5)
SPREAD_PRIOR = 10  # controls' worth of belief that the spread is the same everywhere


def normative_scores(
    values: pd.DataFrame, variables: pd.DataFrame, people: pd.Series, controls: pd.Series
) -> pd.DataFrame:
    """z for each scan and (region, measure). `variables` has `age`, `icv` and categories.

    `controls` marks one scan a person. All of a control's scans are scored by a model that never saw that person.
    """
    columns = defaultdict(list)
    for key, column in values.items():
        head_size = needs_head_size(key)
        known = column.notna() & variables.drop(columns=[] if head_size else "icv").notna().all(axis=1)
        columns[head_size, known.to_numpy().tobytes()].append(key)
    order = variables[controls].sort_values([*variables.select_dtypes(exclude="number"), "age"]).index
    fold = people.map(pd.Series(np.arange(len(order)) % FOLDS, people[order])).fillna(FOLDS)
    scores = values * np.nan
    for (head_size, pattern), keys in columns.items():
        known = pd.Series(np.frombuffer(pattern, bool), values.index)
        for _, levels in variables.select_dtypes(exclude="number").items():
            known = known & ((controls & known).groupby(levels).transform("sum") >= MIN_LEVEL_CONTROLS)
        ages = variables["age"][known & controls]
        if len(ages) >= MIN_CONTROLS:
            rows = known & variables["age"].between(ages.min(), ages.max())
            scores.loc[rows, keys] = _cross_validated(
                values.loc[rows, keys].to_numpy(), variables[rows], controls[rows], fold[rows], head_size
            )
    return scores


def _cross_validated(
    values: np.ndarray, variables: pd.DataFrame, controls: pd.Series, fold: pd.Series, head_size: bool
) -> np.ndarray:
    ages = variables[["age"]][controls]
    knots = min(3 if len(ages) < 200 else 5, ages["age"].nunique())
    curve = model_matrix(f"0 + cr(age, df={knots})" if knots > 2 else "age", ages, context={}).model_spec
    curves = np.asarray(curve.get_model_matrix(variables[["age"]]))
    curves = basis(curves - curves.mean(axis=0)) * np.sqrt(len(curves))
    spread = np.column_stack([design_matrix(variables.select_dtypes(exclude="number")), curves])
    mean = basis(np.column_stack([spread, *[np.log(variables["icv"])] * head_size]))
    scores = np.full(values.shape, np.nan)
    varies = np.ptp(values[controls], axis=0) > 0
    for own in fold.unique():
        scored, fitted = (fold == own).to_numpy(), (controls & (fold != own)).to_numpy()
        scores[np.ix_(scored, varies)] = _score(values[:, varies], mean, spread, fitted, scored)
    return scores


def _score(
    values: np.ndarray, mean: np.ndarray, spread: np.ndarray, fitted: np.ndarray, scored: np.ndarray
) -> np.ndarray:
    inverse = np.linalg.pinv(mean[fitted], 1e-8)
    df = fitted.sum() - round(np.trace(inverse @ mean[fitted]))
    positive = values.clip(0) + 0.01 * np.abs(values[fitted]).mean(axis=0) + 1e-12  # a volume may be 0
    positive /= stats.gmean(positive[fitted])  # so that the powers' residuals can be compared

    def left(power: float | np.ndarray, rows: np.ndarray) -> np.ndarray:
        return special.boxcox(positive[rows], power) - mean[rows] @ (inverse @ special.boxcox(positive[fitted], power))

    # Absolute residuals, so that a few failed scans do not choose the power.
    power = POWERS[np.argmin([np.abs(left(power, fitted)).sum(axis=0) for power in POWERS], axis=0)]
    leverage = ((mean @ (inverse @ inverse.T)) * mean).sum(axis=1)[:, None]
    squares = left(power, fitted) ** 2 / np.maximum(1 - leverage[fitted], 1e-6) + 1e-30
    variance, controls = _variance(squares, spread[fitted], spread[scored])
    t = left(power, scored) / np.sqrt(variance * (1 + leverage[scored]))
    z = np.sign(t) * stats.norm.isf(stats.t.sf(np.abs(t), controls * df / fitted.sum()).clip(1e-300))
    estimable = np.isclose(mean[scored] @ (inverse @ mean[fitted]), mean[scored], atol=1e-6).all(axis=1)
    return np.where(estimable[:, None], z, np.nan)


def _variance(squares: np.ndarray, spread: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At the `wanted` rows, by a gamma regression with a ridge, with the number of controls that it is worth.

    That number is the posterior's, so it allows for what the ridge holds back as well as for the noise.
    """
    penalty = np.diag(np.r_[0, np.full(spread.shape[1] - 1, SPREAD_PRIOR)])
    step = np.linalg.inv(spread.T @ spread + penalty)
    coefficients = np.zeros((spread.shape[1], squares.shape[1]))
    coefficients[0] = np.log(squares.mean(axis=0))
    for _ in range(12):
        slope = spread.T @ (squares * np.exp(-spread @ coefficients) - 1) - penalty @ coefficients
        coefficients += (step @ slope).clip(-1, 1)
    return np.exp(wanted @ coefficients), 1 / (wanted @ step * wanted).sum(axis=1, keepdims=True)
