"""A few regions against time or age, as the model has them."""

import numpy as np
import pandas as pd
from scipy import stats

from bids_app.io.cells import is_age
from bids_app.stats.contrasts import ALPHA, fit_regions
from bids_app.stats.linear import Hypothesis
from bids_app.stats.model import YEARS, Model

REGIONS = {
    ("Cortex", "thickness"): "Mean thickness (mm)",
    ("Left-Hippocampus", "volume"): "Left hippocampus (mm³)",
    ("Right-Hippocampus", "volume"): "Right hippocampus (mm³)",
    ("Left-Lateral-Ventricle", "volume"): "Left lateral ventricle (mm³)",
    ("WMH", "log_volume"): "White-matter lesions, ln(mL + 0.1)",
}
POINTS = 12
MAX_GROUPS = 8
COLUMNS = ["region", "measure", "group", "axis", "at", "estimate", "ci_low", "ci_high"]


def axes_of(model: Model) -> tuple[str | None, str | None]:
    """The model's years or age, and the first column whose levels it compares."""
    numbers = model.variables.select_dtypes("number")
    times = [name for name in (YEARS, *filter(is_age, numbers)) if name in numbers and numbers[name].nunique() > 1]
    groups = [name for effect in model.effects for name in effect.groups]
    return next(iter(times), None), next(
        (name for name in groups if model.variables[name].nunique() <= MAX_GROUPS), None
    )


def trajectory_table(values: pd.DataFrame, model: Model) -> pd.DataFrame | None:
    """Each group's mean over its own span of the axis, had it the whole study's mix of sites and covariates."""
    (axis, column), keys = axes_of(model), [key for key in REGIONS if key in values]
    if not (axis and keys):
        return None
    spans = model.variables[axis].groupby(model.variables[column] if column else lambda _: "all")
    points = {
        (group, at): Hypothesis(model.mean_row({axis: at} | ({column: group} if column else {}))[None])
        for group, own in spans
        for at in np.linspace(own.min(), own.max(), POINTS)
    }
    rows = []
    for fitted, fit in fit_regions(values[keys], model):
        for (group, at), point in points.items():
            if df := fit.model.degrees_of_freedom(point):
                found, reach = fit.test(point), stats.t.ppf(1 - ALPHA / 2, df)
                for key, mean, se in zip(fitted, found["estimate"], found["se"], strict=True):
                    rows.append((*key, group, axis, at, mean, mean - reach * se, mean + reach * se))
    return pd.DataFrame(rows, columns=COLUMNS) if rows else None
