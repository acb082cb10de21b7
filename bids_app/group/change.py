"""Each person's yearly change."""

import numpy as np
import pandas as pd

from bids_app.group.layouts import by_region
from bids_app.group.study import Study
from bids_app.schema.lesions import LOG_OFFSETS

MIN_YEARS = 0.08  # a month: over less, a yearly rate is only noise


def change_table(study: Study, site: pd.Series | None) -> pd.DataFrame | None:
    """The least-squares line through a person's own visits. Nothing is borrowed from other people."""
    scans = study.scans.assign(site=site)[study.included & study.scans["years"].notna()]
    scans = scans[study.visits[scans.index].groupby(study.people).transform("nunique") > 1]
    if scans.empty:
        return None
    visits, values = scans.groupby(study.visits).first(), study.by_visit(study.usable.loc[scans.index])
    people, years = visits["participant_id"], (values * 0).add(visits["years"], axis=0)
    times, measured = years.groupby(people, sort=False), values.groupby(people, sort=False)
    x, y, span = years - times.transform("mean"), values - measured.transform("mean"), times.max() - times.min()
    slope = ((x * y).groupby(people, sort=False).sum() / (x * x).groupby(people, sort=False).sum()).where(
        span >= MIN_YEARS
    )
    first = measured.mean() - slope * (times.mean() - times.min())
    same = scans.groupby("participant_id", sort=False)[["site", "scanner"]].nunique().max(axis=1) <= 1
    share, logged = slope / first.where(first > 0), slope.columns.isin(LOG_OFFSETS, level="measure")
    share.loc[:, logged] = np.expm1(slope.loc[:, logged])
    numbers = {"change_per_year": slope, "percent_per_year": 100 * share}
    table = by_region(
        numbers | {"n_visits": measured.count(), "span_years": span}, same.reset_index(name="same_scanner")
    )
    return table.assign(same_scanner=table.pop("same_scanner"))
