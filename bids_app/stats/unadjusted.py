"""The plain tests of Park et al., which ignore site and every covariate."""

import numpy as np
import pandas as pd
from scipy import stats

TWO_GROUP_COLUMNS = ["n_a", "n_b", "mean_a", "mean_b", "t", "p", "cohens_d", "cohens_d_low", "cohens_d_high"]
SLOPE_COLUMNS = ["n", "r", "t", "p"]


def compare_groups(values: pd.DataFrame, effect: pd.Series, people: pd.Series) -> pd.DataFrame:
    """`effect` is 1 for A and 0 for B.

    Each person counts once, with the mean of their scans. Whoever changes group stays in their first.
    """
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


def correlate(values: pd.DataFrame, effect: pd.Series, people: pd.Series) -> pd.DataFrame:
    y = values.groupby(people).mean()
    x = (values * 0).add(effect, axis=0).groupby(people).mean()
    n = y.count()
    r = ((x - x.mean()) * (y - y.mean())).sum() / ((n - 1) * x.std() * y.std()).where(
        lambda spread: (spread > 0) & (n > 2)
    )
    t = r * np.sqrt((n - 2) / (1 - r**2))
    return pd.DataFrame(dict(zip(SLOPE_COLUMNS, (n, r, t, 2 * stats.t.sf(t.abs(), n - 2)), strict=True)))
