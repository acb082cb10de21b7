"""Formulas, contrasts and mixed models, against statsmodels and in simulations without an effect."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from null_rates import (
    ALL,
    LONGITUDINAL,
    PAIR,
    as_regions,
    build_model,
    regional_rates,
    simulate_values,
    simulate_visits,
)
from scipy import stats

from bids_app.errors import UsageError
from bids_app.stats.contrasts import contrast_table
from bids_app.stats.terms import parse_terms

DX = "C(dx, Treatment('CN'))"


def study(seed, people, visits):
    rng = np.random.default_rng(seed)
    frame = simulate_visits(rng, people, visits)
    return frame.assign(y=simulate_values(rng, frame, 1)[:, 0] - (frame["dx"] == "AD") * (0.05 + 0.01 * frame["years"]))


def fitted(frame, formula, contrasts, values=None):
    values = as_regions(frame[["y"]].to_numpy()) if values is None else values
    return contrast_table(values, build_model(frame, formula, contrasts))


def test_pairs_omnibus_tests_slopes_and_powers_equal_statsmodels():
    frame = study(0, 200, 1)
    contrasts = {"dx": [PAIR], " dx": [ALL], "age": [()], "I(age**2)": [()]}
    table = fitted(frame, "dx + age + I(age**2) + sex + site", contrasts)
    pair, omnibus, slope, power = table.itertuples()
    theirs = smf.ols(f"y ~ {DX} + age + I(age**2) + sex + site", frame).fit()
    name = f"{DX}[T.AD]"
    assert (pair.estimate, pair.ci_low, pair.ci_high) == pytest.approx(
        (theirs.params[name], *theirs.conf_int().loc[name])
    )
    assert (pair.p, pair.cohens_d) == pytest.approx((theirs.pvalues[name], theirs.params[name] / theirs.scale**0.5))
    reduced = smf.ols("y ~ age + I(age**2) + sex + site", frame).fit()
    assert (omnibus.F, omnibus.p, omnibus.df_effect) == pytest.approx(theirs.compare_f_test(reduced))
    assert omnibus.partial_eta2 == pytest.approx(1 - theirs.ssr / reduced.ssr)
    assert (power.contrast, power.t) == ("slope on I(age ** 2)", pytest.approx(theirs.tvalues["I(age ** 2)"]))
    centred = smf.ols(
        "y ~ dx + age + I(age**2) + sex + site", frame.assign(age=frame["age"] - frame["age"].mean())
    ).fit()
    assert (slope.estimate, slope.se) == pytest.approx((centred.params["age"], centred.bse["age"]), rel=1e-4)


def test_interactions_of_categories_and_splines_equal_statsmodels():
    frame = study(1, 200, 1)
    table = fitted(frame, "dx * sex + bs(age, df=4) + site", {"dx:sex": [PAIR, ("M", "F")], "bs(age, df=4)": [()]})
    theirs = smf.ols(f"y ~ {DX} * sex + bs(age, df=4) + site", frame).fit()
    assert table["t"][0] == pytest.approx(theirs.tvalues[f"{DX}[T.AD]:sex[T.M]"])
    assert table["p"][1] == pytest.approx(theirs.compare_f_test(smf.ols("y ~ dx * sex + site", frame).fit())[1])


def test_a_computed_term_in_an_interaction_does_not_depend_on_the_reference_level():
    frame = study(1, 100, 1).assign(y=lambda table: table["y"] + 0.01 * table["age"] * (table["sex"] == "M"))
    plain, centred = (fitted(frame, f"sex * {age}", {age: [()]}) for age in ("age", "center(age)"))
    assert np.allclose(plain[["estimate", "se"]], centred[["estimate", "se"]])
    ours, swapped = (
        fitted(own, "sex * bs(age, df=4)", {"bs(age, df=4)": [()]})["F"][0]
        for own in (frame, frame.replace({"sex": {"F": "W"}}))
    )
    assert ours == pytest.approx(swapped)


def test_years_that_count_from_long_before_give_the_same_effect_size():
    frame = study(0, 60, 4)
    ours, late = (fitted(frame.assign(years=frame["years"] + start), "dx * years", {"dx": [PAIR]}) for start in (0, 20))
    assert np.allclose(ours[["t", "cohens_d"]], late[["t", "cohens_d"]], rtol=1e-3)


@pytest.mark.parametrize(("seed", "visits"), [(0, 4), (1, 5), (2, 2)])
def test_mixed_models_equal_statsmodels(seed, visits):
    frame = study(seed, 100, visits)
    baseline, _, _, change, _ = fitted(frame, *LONGITUDINAL).itertuples()
    formula, random = f"y ~ {DX} * years + scale(age) + I(scale(age)**2) + sex + site", "years" if visits > 2 else "1"
    theirs = smf.mixedlm(formula, frame.assign(y=frame["y"] * 10), groups="person", re_formula=random).fit()
    assert change.model == ("mixed_slope" if visits > 2 else "mixed")
    for ours, name in ((baseline, f"{DX}[T.AD]"), (change, f"{DX}[T.AD]:years")):
        assert 10 * ours.estimate == pytest.approx(theirs.params[name], abs=0.01 * theirs.bse[name])
    assert 10 * baseline.se == pytest.approx(theirs.bse[f"{DX}[T.AD]"], rel=0.01)
    assert 0.98 < 10 * change.se / theirs.bse[f"{DX}[T.AD]:years"] < 1.2  # it is at least the cluster-robust one
    sd = (theirs.scale + theirs.cov_re.iloc[0, 0]) ** 0.5
    assert baseline.cohens_d == pytest.approx(theirs.params[f"{DX}[T.AD]"] / sd, rel=0.01)
    assert change.df < (frame.groupby("person").size() > 1).sum()


def test_the_cluster_robust_error_equals_statsmodels():
    rng, (person, years) = np.random.default_rng(0), np.divmod(np.arange(120), 2)
    frame = pd.DataFrame(
        {"person": person, "years": 1.0 * years, "dx": np.where(person < 12, "AD", "CN"), "icv": np.nan}
    )
    frame["y"] = rng.normal(0, 5, 60)[person] + rng.normal(size=120) * np.where(person < 12, 4, 1)
    theirs = smf.ols(f"y ~ {DX} * years", frame).fit(cov_type="cluster", cov_kwds={"groups": person})
    assert fitted(frame, "dx * years", {"dx:years": [PAIR, ()]})["se"][0] == pytest.approx(theirs.bse.iloc[-1])


@pytest.mark.parametrize(("studies", "regions", "people", "visits"), [(4, 500, 240, 1), (8, 150, 150, 4)])
def test_false_positives_are_five_percent_with_unbalanced_sites_dropout_and_own_slopes(
    studies, regions, people, visits
):
    rates = regional_rates(studies, regions, people, visits)
    assert rates["p"].between(0.035, 0.065).all(), rates
    assert rates.loc["dx: AD minus CN", "p_unadjusted"] > 0.08


@pytest.mark.parametrize("people", [30, 120])
def test_the_interval_of_d_covers_the_truth_and_agrees_with_p(people):
    rng = np.random.default_rng(0)
    frame = simulate_visits(rng, people, 1)
    values = simulate_values(rng, frame, 2000) - 0.1 * (frame[["dx"]] == "AD").to_numpy()
    table, truth = fitted(frame, "dx + site", {"dx": [PAIR]}, as_regions(values)), -0.1 / np.hypot(0.1, 0.02)
    assert ((table["cohens_d_low"] < truth) & (truth < table["cohens_d_high"])).mean() == pytest.approx(0.95, abs=0.015)
    assert ((table["cohens_d_high"] < 0) == ((table["p"] < 0.05) & (table["t"] < 0))).mean() > 0.99


@pytest.mark.parametrize("trap", ["faster ageing within people", "own slopes without dates"])
def test_covariates_that_change_keep_false_positives_near_five_percent(trap):
    rng, regions, (person, year) = np.random.default_rng(0), 300, np.divmod(np.arange(480), 4)
    frame = pd.DataFrame({"person": person, "effect": person % 2.0, "years": np.nan, "icv": np.nan})
    baseline = rng.normal(70, 6, 120)[person] + 5 * frame["effect"].to_numpy()
    values = rng.normal(0, 0.05, (120, regions))[person] + rng.normal(0, 0.01, (480, regions))
    if trap == "own slopes without dates":
        values += rng.normal(0, 0.02, (120, regions))[person] * year[:, None]
        frame = frame.assign(effect=1.0 * year, age=baseline)
    else:
        values -= (0.005 * baseline + 0.015 * year)[:, None]
        frame = frame.assign(age=baseline + year)
    assert 0.02 < (fitted(frame, "effect + age", {"effect": [()]}, as_regions(values))["p"] < 0.05).mean() < 0.08


def test_copies_of_a_scan_and_redundant_covariates_change_nothing():
    frame = study(0, 90, 1).assign(scanner=lambda table: "model " + table["site"])
    once = fitted(frame, "dx + site", {"dx": [PAIR]})
    thrice = fitted(pd.concat([frame] * 3, ignore_index=True), "dx + site + scanner", {"dx": [PAIR]})
    assert np.allclose(once[["p", "se", "t_unadjusted"]], thrice[["p", "se", "t_unadjusted"]])
    a, b = (frame.loc[frame["dx"] == level, "y"] for level in PAIR)
    assert once["p_unadjusted"][0] == pytest.approx(stats.ttest_ind(a, b).pvalue)


def test_a_region_that_one_group_lacks_or_that_does_not_vary_has_no_test():
    frame = study(0, 90, 3)
    values = as_regions(
        np.c_[frame["y"].where(frame["dx"] != "AD"), np.ones(len(frame)), frame["y"] * np.nan, frame["y"]]
    )
    assert fitted(frame, "dx + site", {"dx": [PAIR]}, values)["p"].notna().tolist() == [False, False, False, True]


@pytest.mark.parametrize(
    "formula",
    [
        "I(open('made', 'w'))",
        "{__import__('os').getcwd()}",
        "I(age.__class__)",
        "np.save('made', age)",
        "C(age, open('made', 'w'))",
        "bs(age, df=open('made', 'w'))",
        "I([age for age in age])",
        "I(age[0])",
        "log(age, _context=age)",
        "I((lambda: age)())",
    ],
)
def test_a_formula_holds_no_other_code(formula, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UsageError, match="formula"):
        parse_terms(formula, str)
    assert not list(tmp_path.iterdir())


def test_a_columns_name_and_levels_are_only_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, frame = "open('made', 'w') + 1", study(0, 60, 1)
    odd = frame.rename(columns={"age": name}).assign(sex=frame["sex"].replace("F", name))
    ours = fitted(odd, f"sex + `{name}` + I(`{name}`**2)", {f"`{name}`": [()]})
    assert ours["t"][0] == pytest.approx(fitted(frame, "sex + age + I(age**2)", {"age": [()]})["t"][0])
    assert not list(tmp_path.iterdir())
