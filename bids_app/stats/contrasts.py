"""An effect in every region: unadjusted as in Park et al., then adjusted."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from bids_app.stats.linear import LinearModel, design_matrix, is_estimable

ICV = ("ICV", "volume")
TWO_GROUP_COLUMNS = ["n_a", "n_b", "mean_a", "mean_b", "t", "p", "cohens_d", "cohens_d_low", "cohens_d_high"]
SLOPE_COLUMNS = ["n", "r", "t", "p"]
ADJUSTED_COLUMNS = [
    "model",
    "n_people",
    "n_visits",
    "estimate",
    "se",
    "ci_low",
    "ci_high",
    "df",
    "t_adjusted",
    "p_adjusted",
]


def contrast_table(
    values: pd.DataFrame, effect: pd.Series, nuisance: pd.DataFrame, people: pd.Series, *, two_groups: bool
) -> pd.DataFrame:
    """A row for each (region, measure) column of `values`, which has a row a visit.

    With `two_groups`, the effect is 1 for A and 0 for B.
    """
    unadjusted = compare_groups(values, effect, people) if two_groups else _correlate(values, effect, people)
    table = pd.concat([unadjusted, _adjust(values, effect, nuisance, people)], axis=1).reset_index()
    tested = table.dropna(subset="p_adjusted").groupby("measure")["p_adjusted"]
    return table.assign(p_fdr=tested.transform(lambda p: multipletests(p, method="fdr_bh")[1]))


def compare_groups(values: pd.DataFrame, effect: pd.Series, people: pd.Series) -> pd.DataFrame:
    """Each person counts once, with the mean of their scans. Whoever changes group stays in their first."""
    first = effect == effect.groupby(people).transform("first")
    a, b = (values[first & (effect == level)].groupby(people).mean() for level in (1, 0))
    n_a, n_b = a.count(), b.count()
    df = (n_a + n_b - 2).where((n_a > 1) & (n_b > 1))
    pooled_sd = np.sqrt(((n_a - 1) * a.var() + (n_b - 1) * b.var()) / df)
    d = (a.mean() - b.mean()) / pooled_sd.where(pooled_sd > 0)
    t = d / np.sqrt(1 / n_a + 1 / n_b)
    margin = stats.norm.ppf(0.975) * np.sqrt(1 / n_a + 1 / n_b + d**2 / (2 * (n_a + n_b)))  # Hedges and Olkin
    columns = n_a, n_b, a.mean(), b.mean(), t, 2 * stats.t.sf(t.abs(), df), d, d - margin, d + margin
    return pd.DataFrame(dict(zip(TWO_GROUP_COLUMNS, columns, strict=True)))


def _correlate(values: pd.DataFrame, effect: pd.Series, people: pd.Series) -> pd.DataFrame:
    y = values.groupby(people).mean()
    x = (values * 0).add(effect, axis=0).groupby(people).mean()
    n = y.count()
    r = ((x - x.mean()) * (y - y.mean())).sum() / ((n - 1) * x.std() * y.std()).where(
        lambda spread: (spread > 0) & (n > 2)
    )
    t = r * np.sqrt((n - 2) / (1 - r**2))
    return pd.DataFrame(dict(zip(SLOPE_COLUMNS, (n, r, t, 2 * stats.t.sf(t.abs(), n - 2)), strict=True)))


def _adjust(values: pd.DataFrame, effect: pd.Series, nuisance: pd.DataFrame, people: pd.Series) -> pd.DataFrame:
    # A head has one size: differences between its scans are noise, and must not set ICV's slope.
    icv = values[ICV].groupby(people).transform("mean") if ICV in values else pd.Series(np.nan, values.index)
    nuisance = _with_person_means(nuisance, people)
    models: dict[Hashable, LinearModel | None] = {}
    rows: list[dict[str, Any]] = []
    for key, column in values.items():
        with_icv = key[1] == "volume" and key != ICV
        used = (column.notna() & (icv.notna() | (not with_icv))).to_numpy()
        identity = with_icv, used.tobytes()
        if identity not in models:
            if len(models) > 8:  # regions that lack the same scans share a model; the rest should not pile up
                models.clear()
            variables = nuisance.assign(ICV=icv) if with_icv else nuisance
            models[identity] = _model(effect[used].to_numpy(), design_matrix(variables[used]), people[used].to_numpy())
        row: dict[str, Any] = {"n_people": people[used].nunique(), "n_visits": used.sum()}
        if (model := models[identity]) and column[used].nunique() > 1:
            fit = model.fit(column[used].to_numpy())
            margin, t = stats.t.ppf(0.975, fit.df) * fit.se, fit.value / fit.se
            row |= {"model": "mixed" if model.mixed else "ols", "estimate": fit.value, "se": fit.se, "df": fit.df}
            row |= {"ci_low": fit.value - margin, "ci_high": fit.value + margin}
            row |= {"t_adjusted": t, "p_adjusted": 2 * stats.t.sf(abs(t), fit.df)}
        rows.append(row)
    return pd.DataFrame(rows, values.columns, ADJUSTED_COLUMNS)


def _with_person_means(nuisance: pd.DataFrame, people: pd.Series) -> pd.DataFrame:
    """A covariate such as age gets one slope within people and another between them (Mundlak 1978)."""
    numbers = nuisance.select_dtypes("number")
    varying = [name for name in numbers if numbers[name].groupby(people).nunique().max() > 1]
    return nuisance.assign(**{f"{name}, mean": numbers[name].groupby(people).transform("mean") for name in varying})


def _model(effect: np.ndarray, nuisance: np.ndarray, people: np.ndarray) -> LinearModel | None:
    model = LinearModel(effect, nuisance, people) if is_estimable(effect, nuisance) else None
    return model if model and model.df > 0 else None
