"""Agreement between two measurements of the same scans, for each column on its own."""

import numpy as np
import pandas as pd

MIN_PAIRS = 3  # for a correlation


def agreement(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Pearson r, ICC(A,1) (McGraw and Wong 1996), Bland-Altman limits of first minus second, and absolute error."""
    difference = first - second
    mean = (first + second) / 2
    n = difference.count()
    between, error = 2 * mean.var(), difference.var() / 2
    systematic = n * difference.mean() ** 2 / 2
    a, b = mean + difference / 2, mean - difference / 2
    return pd.DataFrame(
        {
            "n": n,
            "r": ((between - error) / 2 / (a.std() * b.std())).where(n >= MIN_PAIRS),
            "icc": ((between - error) / (between + error + 2 * (systematic - error) / n)).where(n >= MIN_PAIRS),
            "bias": difference.mean(),
            "limit_low": difference.mean() - 1.96 * difference.std(),
            "limit_high": difference.mean() + 1.96 * difference.std(),
            "mean_abs_error": difference.abs().mean(),
            "mean_abs_percent": (100 * difference.abs() / mean).mean(),
        }
    ).replace([np.inf, -np.inf], np.nan)
