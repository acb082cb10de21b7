"""The paper's tables and tests. Each person counts once, with the mean of their scans. Intervals are of 95%."""

import numpy as np
import pandas as pd
from scipy import stats

from bids_app.settings import Contrast
from bids_app.stats.agreement import agreement
from bids_app.stats.unadjusted import compare_groups

PLAIN, AUGMENTED, DEFAULT = "paper-unaugmented", "paper", "default"
CONDITION = ["network", "form"]


def by_person(scores: pd.DataFrame, measure: str) -> pd.DataFrame:
    """A row a person and a column a condition."""
    return scores.groupby(["participant_id", *CONDITION], sort=False)[measure].mean().unstack(CONDITION, sort=False)


def mean_with_interval(values: pd.DataFrame, name: str) -> pd.DataFrame:
    """A row for each column."""
    margin = values.sem() * stats.t.ppf(0.975, values.count() - 1)
    return pd.DataFrame(
        {name: values.mean(), f"{name}_low": values.mean() - margin, f"{name}_high": values.mean() + margin}
    )


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """Mean Dice, and the agreement of mean thickness with FreeSurfer's."""
    overlaps = [mean_with_interval(by_person(scores, name), name) for name in scores.filter(like="dice_")]
    thickness = agreement(by_person(scores, "thickness"), by_person(scores, "freesurfer_thickness"))
    z, margin = np.arctanh(thickness["r"]), stats.norm.ppf(0.975) / np.sqrt((thickness["n"] - 3).clip(lower=0))
    thickness = thickness.assign(r_low=np.tanh(z - margin), r_high=np.tanh(z + margin))
    thickness = thickness[["n", "r", "r_low", "r_high", "bias", "mean_abs_error"]].add_prefix("thickness_")
    return pd.concat([*overlaps, thickness], axis=1).assign(n=scores["participant_id"].nunique()).reset_index()


def paired_tests(scores: pd.DataFrame) -> pd.DataFrame:
    """Paired t-tests on Dice: each form against none, augmentation against none, and both against neither."""
    tests: dict[tuple[str, ...], pd.Series] = {}
    for measure in scores.filter(like="dice_"):
        values = by_person(scores, measure).dropna(axis=1, how="all")
        pairs = [((network, form), (network, "none")) for network, form in values if form != "none"]
        pairs += [((AUGMENTED, form), (PLAIN, form)) for form in values[AUGMENTED]]
        pairs += [((AUGMENTED, "wm"), (PLAIN, "none"))]
        tests |= {(measure, *first, *second): values[first] - values[second] for first, second in pairs}
    changes = pd.DataFrame(tests).rename_axis(columns=["measure", *CONDITION, "against_network", "against_form"])
    n, t = changes.count(), changes.mean() / changes.sem().where(changes.nunique() > 1)
    table = mean_with_interval(changes, "change").assign(t=t, p=2 * stats.t.sf(t.abs(), n - 1))
    return n.to_frame("n").join(table).reset_index()


def preindicator_effect(scores: pd.DataFrame, network: str) -> pd.DataFrame:
    """The change in cortex Dice under the paper's form, and white matter's SD over the training set's."""
    overlap = by_person(scores, "dice_cortex")[network]
    ratio = by_person(scores, "wm_sd_ratio")[network, "wm"]
    return pd.DataFrame({"change": overlap["wm"] - overlap["none"], "wm_sd_ratio": ratio})


def dice_by_wm_sd(scores: pd.DataFrame) -> pd.DataFrame:
    sides: dict[tuple[str, str], pd.Series] = {}
    for network in (PLAIN, AUGMENTED):
        change, ratio = (own for _, own in preindicator_effect(scores, network).items())
        sides |= {(network, "lower"): change.where(ratio < 1), (network, "higher"): change.where(ratio >= 1)}
    changes = pd.DataFrame(sides).rename_axis(columns=["network", "wm_sd"])
    return changes.count().to_frame("n").join(mean_with_interval(changes, "change")).reset_index()


def contrast(scores: pd.DataFrame, groups: Contrast) -> pd.DataFrame:
    """Student's t and Cohen's d of mean thickness between two diagnoses, for each condition."""
    thickness = scores.set_index(["scan", *CONDITION])["thickness"].unstack(CONDITION, sort=False)
    scans = scores.drop_duplicates("scan").set_index("scan")
    effect = scans["group"].map(groups.codes)
    return compare_groups(thickness, effect, scans["participant_id"]).reset_index()
