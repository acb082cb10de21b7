import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from neuroCombat import neuroCombat
from scipy import stats

from bids_app.stats.agreement import agreement
from bids_app.stats.combat import fit_combat
from bids_app.stats.contrasts import contrast_table
from bids_app.stats.overlap import dice, hd95


def contrast(values, frame, covariates, two_groups=True):
    columns = pd.MultiIndex.from_product([range(values.shape[1]), ["thickness"]], names=["region", "measure"])
    table = pd.DataFrame(values, frame.index, columns)
    return contrast_table(table, frame["effect"], frame[covariates], frame["person"], two_groups=two_groups)


def unbalanced_study(rng, people, visits):
    site = rng.integers(12, size=people)
    frame = pd.DataFrame({"person": np.arange(people), "site": site.astype(str), "age": rng.uniform(55, 90, people)})
    frame["effect"] = (rng.random(people) < np.linspace(0.1, 0.9, 12)[site]).astype(float)
    return frame.loc[frame.index.repeat(rng.integers(1, visits + 1, people))].reset_index(drop=True)


@pytest.mark.parametrize("visits", [1, 4])
def test_false_positives_are_five_percent_with_diagnosis_unbalanced_across_sites(visits):
    rng = np.random.default_rng(0)
    frame, regions = unbalanced_study(rng, 240, visits), 1500
    values = rng.normal(0, 0.1, (12, regions))[frame["site"].astype(int)]
    values += rng.normal(0, 0.1, (240, regions))[frame["person"]] + rng.normal(0, 0.03, values.shape)
    table = contrast(values, frame, ["age", "site"])
    assert 0.035 < (table["p_adjusted"] < 0.05).mean() < 0.065
    assert (table["p"] < 0.05).mean() > 0.2
    assert (table["n_a"] + table["n_b"] == 240).all()


@pytest.mark.parametrize("seed", range(3))
def test_mixed_model_equals_statsmodels(seed):
    rng = np.random.default_rng(seed)
    frame = unbalanced_study(rng, 80, 3)
    frame["age"] += frame.groupby("person").cumcount()
    frame["y"] = rng.normal(0, 1, 80)[frame["person"]] + rng.normal(0, 0.5, len(frame)) - 0.05 * frame["age"]
    row = contrast(frame[["y"]].to_numpy(), frame, ["age", "site"]).iloc[0]
    frame["mean_age"] = frame.groupby("person")["age"].transform("mean")
    theirs = smf.mixedlm("y ~ effect + age + mean_age + site", frame, groups="person").fit(method="powell")
    assert row["model"] == "mixed"
    assert row["estimate"] == pytest.approx(theirs.params["effect"], abs=1e-3)
    assert row["se"] == pytest.approx(theirs.bse["effect"], rel=5e-3)
    assert row["df"] < 80


@pytest.mark.parametrize("trap", ["noisy ICV", "faster ageing within people", "own slopes"])
def test_repeat_visits_keep_false_positives_near_five_percent(trap):
    rng, regions = np.random.default_rng(0), 400
    person, year = np.divmod(np.arange(480), 4)
    frame = pd.DataFrame({"person": person, "effect": person % 2.0})
    baseline, size = (
        rng.normal(70, 6, 120)[person] + 5 * frame["effect"],
        rng.normal(1, 0.07, 120)[person] + 0.12 * frame["effect"],
    )
    noise = rng.normal(0, 0.05, (120, regions))[person] + rng.normal(0, 0.01, (480, regions))
    frame["age"], measure, covariates = baseline + year, "thickness", []
    if trap == "noisy ICV":
        values, measure = noise + size.to_numpy()[:, None], "volume"
    elif trap == "own slopes":
        values, frame["effect"] = noise + rng.normal(0, 0.02, (120, regions))[person] * year[:, None], 1.0 * year
    else:
        values, covariates = noise - (0.005 * baseline + 0.015 * year).to_numpy()[:, None], ["age"]
    table = pd.DataFrame(
        values, columns=pd.MultiIndex.from_product([map(str, range(regions)), [measure]], names=["region", "measure"])
    )
    table["ICV", "volume"] = size + rng.normal(0, 0.005, 480)
    result = contrast_table(table, frame["effect"], frame[covariates], frame["person"], two_groups=False)
    assert 0.02 < (result["p_adjusted"][:regions] < 0.05).mean() < 0.08


def test_copies_of_a_scan_add_no_evidence():
    rng = np.random.default_rng(0)
    frame = unbalanced_study(rng, 60, 1)
    values = rng.normal(size=(60, 5))
    once = contrast(values, frame, ["site"])
    thrice = contrast(np.tile(values, (3, 1)), pd.concat([frame] * 3, ignore_index=True), ["site"])
    assert np.allclose(once["t"], thrice["t"])
    assert np.allclose(once["p_adjusted"], thrice["p_adjusted"], rtol=0.01)


def test_a_redundant_covariate_changes_nothing():
    rng = np.random.default_rng(0)
    frame = unbalanced_study(rng, 90, 1).assign(scanner=lambda table: "model " + table["site"])
    values = rng.normal(size=(90, 3))
    assert np.allclose(contrast(values, frame, ["site"])["se"], contrast(values, frame, ["site", "scanner"])["se"])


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
