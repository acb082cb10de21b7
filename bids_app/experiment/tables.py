"""The paper's tables and tests. Each person counts once, with the mean of their scans."""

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


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    """Mean Dice, and the agreement of mean thickness with FreeSurfer's."""
    overlaps = pd.DataFrame({name: by_person(scores, name).mean() for name in scores.filter(like="dice_")})
    thickness = agreement(by_person(scores, "thickness"), by_person(scores, "freesurfer_thickness"))
    table = overlaps.join(thickness[["n", "r", "bias", "mean_abs_error"]].add_prefix("thickness_"))
    return table.assign(n=scores["participant_id"].nunique()).reset_index()


def paired_tests(scores: pd.DataFrame) -> pd.DataFrame:
    """Paired t-tests on Dice: each form against none, and augmentation against none."""
    rows = []
    for measure in scores.filter(like="dice_"):
        values = by_person(scores, measure)
        pairs = [((network, form), (network, "none")) for network, form in values if form != "none"]
        pairs += [((AUGMENTED, form), (PLAIN, form)) for form in values[AUGMENTED]]
        for first, second in pairs:
            change = (values[first] - values[second]).dropna()
            t, p = stats.ttest_1samp(change, 0) if change.nunique() > 1 else (None, None)
            rows.append((measure, *first, *second, len(change), change.mean(), t, p))
    columns = ["measure", *CONDITION, "against_network", "against_form", "n", "change", "t", "p"]
    return pd.DataFrame(rows, columns=columns)


def preindicator_effect(scores: pd.DataFrame, network: str) -> pd.DataFrame:
    """The change in cortex Dice under the paper's form, and white matter's SD over the training set's."""
    overlap = by_person(scores, "dice_cortex")[network]
    ratio = by_person(scores, "wm_sd_ratio")[network, "wm"]
    return pd.DataFrame({"change": overlap["wm"] - overlap["none"], "wm_sd_ratio": ratio})


def dice_by_wm_sd(scores: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for network in (PLAIN, AUGMENTED):
        change, ratio = preindicator_effect(scores, network).T.to_numpy()
        for name, chosen in (("lower", ratio < 1), ("higher", ratio >= 1)):
            rows.append((network, name, chosen.sum(), pd.Series(change[chosen]).mean()))
    return pd.DataFrame(rows, columns=["network", "wm_sd", "n", "change"])


def contrast(scores: pd.DataFrame, groups: Contrast) -> pd.DataFrame:
    """Student's t and Cohen's d of mean thickness between two diagnoses, for each condition."""
    thickness = scores.set_index(["scan", *CONDITION])["thickness"].unstack(CONDITION, sort=False)
    scans = scores.drop_duplicates("scan").set_index("scan")
    effect = scans["group"].map(groups.codes)
    return compare_groups(thickness, effect, scans["participant_id"]).reset_index()
