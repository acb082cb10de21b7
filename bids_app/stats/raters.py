"""Scoring lesion masks against a reference, and comparing the model with the raters across scans."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import ndimage, stats

from bids_app.stats.overlap import hd95
from bids_app.volume import Volume, bounding_box

MODEL = "model"
MISSED_MM = 374.0  # the HD95 when just one mask is empty: the diagonal of a BraTS image
# Measure: whether higher is better.
MEASURES = {"dice": True, "jaccard": True, "tpf": True, "fpf": False, "hd95": False, "abs_volume_error_ml": False}
BY_LESION = {"lesion_f1": True}  # only for kinds with many lesions


def score_mask(mask: Volume, reference: Volume, *, by_lesion: bool = False) -> dict[str, float]:
    """Two empty masks agree fully. Fractions are of the reference's volume, and NaN when it has none."""
    ours, theirs, both = (int(data.sum()) for data in (mask.data, reference.data, mask.data & reference.data))
    if ours and theirs:
        box = bounding_box(mask.data | reference.data)
        distance = hd95(mask.data[box], reference.data[box], mask.grid.spacing)
    else:
        distance = MISSED_MM if ours or theirs else 0.0
    ml = mask.grid.voxel_volume / 1000
    return {
        "dice": 2 * both / (ours + theirs) if ours or theirs else 1.0,
        "jaccard": both / (ours + theirs - both) if ours or theirs else 1.0,
        "tpf": both / theirs if theirs else np.nan,
        "fpf": (ours - both) / theirs if theirs else np.nan,
        "hd95": distance,
        "volume_ml": ours * ml,
        "reference_ml": theirs * ml,
        "volume_error_ml": (ours - theirs) * ml,
        "abs_volume_error_ml": abs(ours - theirs) * ml,
    } | ({"lesion_f1": lesion_f1(mask.data, reference.data)} if by_lesion else {})


def lesion_f1(mask: np.ndarray, reference: np.ndarray) -> float:
    """As in the WMH challenge (Kuijf et al. 2019): a lesion is found, or true, if the other mask touches it."""
    if not (mask & reference).any():
        return float(not (mask.any() or reference.any()))
    box, shares = bounding_box(mask | reference), []
    for own in (mask, reference):
        lesions, count = ndimage.label(own[box], np.ones((3, 3, 3)))
        shares.append(len(np.unique(lesions[mask[box] & reference[box]])) / count)
    return float(stats.hmean(shares))


def measures_of(scores: pd.DataFrame) -> dict[str, bool]:
    return {name: higher for name, higher in (MEASURES | BY_LESION).items() if name in scores}


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """The paper's first table. `scores` has a row for each scan and rater, the model among them."""
    names = {"count": "n", "std": "sd", "50%": "median", "25%": "q1", "75%": "q3"}
    by_rater = scores.groupby("rater", sort=False)
    tables = {
        name: by_rater[name].describe().rename(columns=names) for name in (*measures_of(scores), "volume_error_ml")
    }
    return pd.concat(tables, names=["measure"])[["n", "mean", "sd", "max", "min", "median", "q1", "q3"]].reset_index()


def pairwise_tests(scores: pd.DataFrame) -> pd.DataFrame:
    """The paper's second table, with Wilcoxon's signed-rank test: its χ² test does not apply to paired scores."""
    rows = []
    for measure in measures_of(scores):
        wide = scores.pivot(index="scan", columns="rater", values=measure)
        for first, second in combinations(scores["rater"].unique(), 2):
            differences = (wide[first] - wide[second]).dropna()
            p = stats.wilcoxon(differences).pvalue if differences.any() else 1.0 if len(differences) else np.nan
            rows.append((measure, first, second, len(differences), differences.mean(), p))
    return pd.DataFrame(rows, columns=["measure", "first", "second", "n", "mean_difference", "p"])


def variability(scores: pd.DataFrame) -> pd.DataFrame:
    """The model lies within it when its mean is no worse than some rater's, on that rater's scans."""
    rows = []
    for measure, higher_is_better in measures_of(scores).items():
        wide = scores.pivot(index="scan", columns="rater", values=measure)
        raters = wide.drop(columns=MODEL).dropna(how="all")
        lead = raters.rsub(wide[MODEL], axis=0).mean() * (1 if higher_is_better else -1)
        if lead.notna().any():
            means = raters.mean()
            rows.append((measure, wide.loc[raters.index, MODEL].mean(), means.min(), means.max(), (lead >= 0).any()))
    return pd.DataFrame(rows, columns=["measure", "model_mean", "lowest_rater_mean", "highest_rater_mean", "within"])
