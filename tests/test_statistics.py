import numpy as np
import pandas as pd
import pytest
from neuroCombat import neuroCombat
from scipy import stats

from bids_app.stats.agreement import agreement
from bids_app.stats.combat import fit_combat
from bids_app.stats.overlap import dice, hd95


def test_combat_equals_neurocombat():
    rng = np.random.default_rng(0)
    sites, age = rng.integers(3, size=90), rng.uniform(20, 80, 90)
    values = 2.5 - 0.005 * age[:, None] + rng.normal(0, 0.1, (3, 30))[sites]
    values += rng.normal(0, 0.1, values.shape) * (1 + sites[:, None] / 2)
    theirs = neuroCombat(values.T, pd.DataFrame({"site": sites, "age": age}), "site", continuous_cols=["age"])["data"].T
    assert np.allclose(fit_combat(values, sites, age[:, None]).apply(values, sites, age[:, None]), theirs, atol=1e-4)


def test_agreement_equals_the_textbook_definitions():
    rng = np.random.default_rng(0)
    a = rng.normal(size=30)
    b = 0.8 * a + 0.4 + rng.normal(0, 0.3, 30)
    row = agreement(pd.DataFrame({"x": [*a, 9.0]}), pd.DataFrame({"x": [*b, np.nan]})).iloc[0]
    both = np.c_[a, b]
    rows, raters = 2 * both.mean(axis=1).var(ddof=1), 30 * both.mean(axis=0).var(ddof=1)
    error = (both.var() * 60 - 29 * rows - raters) / 29
    assert row["n"] == 30
    assert row["r"] == pytest.approx(stats.pearsonr(a, b).statistic)
    assert row["icc"] == pytest.approx((rows - error) / (rows + error + 2 * (raters - error) / 30))
    assert row["limit_high"] == pytest.approx((a - b).mean() + 1.96 * (a - b).std(ddof=1))


def test_overlap_of_shifted_cubes():
    first = np.zeros((30, 30, 30), bool)
    first[5:15, 5:15, 5:15] = True
    second = np.roll(first, 2, axis=0)
    assert dice(first, second) == pytest.approx(0.8)
    assert hd95(first, second, np.array([1.5, 1, 1])) == pytest.approx(3)
    assert dice(first, first & False) == 0
    assert np.isnan(hd95(first, first & False, np.ones(3)))
