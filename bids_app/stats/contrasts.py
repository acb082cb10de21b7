"""A model's effects in every region, adjusted first and then as plain tests."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from bids_app.stats.linear import Fit, Hypothesis
from bids_app.stats.model import YEARS, Effect, Model, needs_head_size
from bids_app.stats.unadjusted import compare_groups, correlate

ALPHA = 0.05
COLUMNS = [
    *("estimate", "ci_low", "ci_high", "cohens_d", "cohens_d_low", "cohens_d_high", "r", "partial_eta2"),
    *("p", "p_fdr", "t", "F", "se", "df_effect", "df", "model", "n_people", "n_visits"),
]
DESCRIPTIVE = ("n", "n_a", "n_b", "mean_a", "mean_b")


def contrast_table(values: pd.DataFrame, model: Model) -> pd.DataFrame:
    """A row for each effect and each (region, measure) column of `values`, which has a row a visit."""
    rows: dict[Effect, dict[tuple[str, str], dict[str, object]]] = defaultdict(dict)
    for keys, fit in fit_regions(values, model):
        for effect, hypothesis in zip(model.effects, model.hypotheses, strict=True):
            if fit.model.degrees_of_freedom(hypothesis):
                found = measure_effect(fit, effect, hypothesis)
                for place, key in enumerate(keys):
                    rows[effect][key] = {name: own[place] for name, own in found.items()} | {"model": fit.model.kind}
    known = values.notna()
    known.loc[model.visits["icv"].isna(), list(map(needs_head_size, values.columns))] = False
    counts = {"n_people": known.groupby(model.visits["person"]).any().sum(), "n_visits": known.sum()}
    tables = {}
    for effect, hypothesis in zip(model.effects, model.hypotheses, strict=True):
        table = pd.DataFrame([rows[effect].get(key, {}) for key in values.columns], values.columns, COLUMNS)
        table = table.assign(**counts, p_fdr=table["p"].astype(float).groupby("measure").transform(fdr))
        tables[str(effect)] = table[_columns(effect, hypothesis)].join(_unadjusted(values, effect, model))
    table = pd.concat(tables, names=["contrast"])
    return table[sorted(table, key=lambda name: [*COLUMNS, name].index(name))].reset_index()


def fit_regions(values: pd.DataFrame, model: Model) -> Iterator[tuple[list[tuple[str, str]], Fit]]:
    """Regions that lack the same visits share a design. With repeat visits, each has its own random effects."""
    alike = defaultdict(list)
    for key, column in values.items():
        head_size = needs_head_size(key)
        alike[head_size, model.usable(column.to_numpy()[:, None], head_size=head_size).tobytes()].append(key)
    for (head_size, pattern), keys in alike.items():
        if (rows := np.frombuffer(pattern, bool)).any() and (linear := model.linear(rows, head_size=head_size)).df > 0:
            outcomes = values[keys].to_numpy()[rows]
            places = np.flatnonzero(linear.varies(outcomes))
            for own in places[:, None] if linear.random.repeated or not len(places) else [places]:
                yield [keys[place] for place in own], Fit(linear, outcomes[:, own])


def measure_effect(fit: Fit, effect: Effect, hypothesis: Hypothesis) -> dict[str, np.ndarray]:
    """The test, with 95% limits and effect sizes."""
    found, size = fit.test(hypothesis), len(hypothesis.rows)
    df, people = found["df"], fit.model.degrees_of_freedom(hypothesis)  # a robust test has fewer than the model
    if size > 1:
        return found | {"df_effect": np.full(len(df), size), "partial_eta2": 1 - people / (size * found["F"] + people)}
    estimate, se, t, reach = found["estimate"], found["se"], found["t"], stats.t.ppf(1 - ALPHA / 2, df[0])
    found |= {"ci_low": estimate - reach * se, "ci_high": estimate + reach * se}
    if not effect.groups:
        return found | {"r": t / np.sqrt(t**2 + people)}
    # The limits of t's noncentrality, by its normal approximation.
    centre, margin = t * (1 - 1 / (4 * df)), stats.norm.ppf(1 - ALPHA / 2) * np.sqrt(1 + t**2 / (2 * df))
    low, high = ((centre + side * margin) * se / fit.sd for side in (-1, 1))
    return found | {"cohens_d": estimate / fit.sd, "cohens_d_low": low, "cohens_d_high": high}


def effect_size(effect: Effect, hypothesis: Hypothesis) -> str:
    """The column that gives it."""
    return "partial_eta2" if len(hypothesis.rows) > 1 else "cohens_d" if effect.groups else "r"


def fdr(p: pd.Series) -> pd.Series:
    """Benjamini and Hochberg's adjusted p values, over those that exist."""
    known = p.dropna()
    return pd.Series(stats.false_discovery_control(known), known.index).reindex(p.index)


def _columns(effect: Effect, hypothesis: Hypothesis) -> list[str]:
    size = effect_size(effect, hypothesis)
    own = ["F", "df_effect"] if size == "partial_eta2" else ["estimate", "ci_low", "ci_high", "t", "se"]
    own += [size, f"{size}_low", f"{size}_high", "p", "p_fdr", "df", "model", "n_people", "n_visits"]
    return [name for name in COLUMNS if name in own]


def _unadjusted(values: pd.DataFrame, effect: Effect, model: Model) -> pd.DataFrame:
    """Only a pair of groups, or a number that differs between people, has a plain test."""
    (factor, *others), (levels, *_), people = effect.term, effect.levels, model.visits["person"]
    if others or factor.computed or len(levels) > 2 or (effect.columns == [YEARS] and YEARS in model.varying):
        return pd.DataFrame(index=values.columns)
    column = model.variables[factor.columns[0]]
    if levels:
        table = compare_groups(values, (column == levels[0]).astype(float).where(column.isin(levels)), people)
    else:
        table = correlate(values, column, people)
    return table.rename(columns=lambda name: name if name in DESCRIPTIVE else f"{name}_unadjusted")
