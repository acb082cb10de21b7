"""Agreement with FreeSurfer, and between repeat scans. Regions are never pooled."""

import pandas as pd

from bids_app.group.acquisitions import acquisition_names
from bids_app.group.design import Design
from bids_app.group.study import Study
from bids_app.schema.lesions import LOG_OFFSETS
from bids_app.stats.agreement import agreement


def freesurfer_agreement(study: Study, design: Design) -> pd.DataFrame | None:
    """Over everyone, then within each site and group, with each person's first compared scan."""
    theirs = study.freesurfer[study.included].dropna(how="all")
    theirs = theirs[~study.people[theirs.index].duplicated()]
    if theirs.empty:
        return None
    strata = {("all", "all"): theirs}
    for column in (design.site, design.groups):
        if column is not None:
            strata |= {(str(column.name), level): rows for level, rows in theirs.groupby(column)}
    shared = study.values.columns.intersection(theirs.columns, sort=False)
    tables = {}
    for stratum, rows in strata.items():
        overlap = rows.drop(columns=shared)
        means = pd.DataFrame({"n": overlap.count(), "mean": overlap.mean()})
        tables[stratum] = pd.concat([agreement(study.values.loc[rows.index, shared], rows[shared]), means])
    return pd.concat(tables, names=["by", "level"]).query("n > 0").reset_index()


def rescan_agreement(study: Study) -> pd.DataFrame | None:
    """One pair a person: two acquisitions of one session, or the first scans of the first two sessions."""
    scans = study.scans[study.included & ~study.flair_only].fillna({"session_id": ""})
    values = study.usable.drop(columns=list(LOG_OFFSETS), level="measure", errors="ignore")  # they are the session's
    scans = scans[~acquisition_names(scans.index).duplicated()]
    visit = ["participant_id", "session_id"]
    repeated = scans[scans.duplicated(visit, keep=False)]
    candidates = {"same session": repeated, "next session": scans.drop_duplicates(visit)}
    tables = {}
    for kind, rows in candidates.items():
        order = rows.groupby("participant_id").cumcount()
        first, second = (
            values.loc[rows.index[order == n]].set_axis(rows["participant_id"][order == n]) for n in (0, 1)
        )
        if len(second):
            tables[kind] = agreement(second, first.loc[second.index])
    return pd.concat(tables, names=["interval"]).query("n > 0").reset_index() if tables else None
