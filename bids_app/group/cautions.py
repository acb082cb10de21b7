"""What a reader of a contrast must be told."""

from collections.abc import Iterator

import pandas as pd

from bids_app.group.collect import Study
from bids_app.group.design import Design
from bids_app.io.sheets import MAX_CODES

MIN_CROSSING_PEOPLE = 4


def contrast_cautions(study: Study, design: Design, excluded: pd.Series, table: pd.DataFrame) -> Iterator[str]:
    used = excluded.isna()
    for reason, scans in excluded.groupby(excluded):
        if reason.startswith("no "):
            yield f"Left out of the contrast, with {reason}: {', '.join(scans.index)}."
    for name, column in design.covariates.select_dtypes("number").items():
        if 2 < column.nunique() <= MAX_CODES and set(column.dropna()) <= set(range(MAX_CODES + 1)):
            yield f"{name} is fitted as a number. If it holds categories, list its Levels in participants.json."
    if design.site is None:
        yield "There is no site column, so the model ignores site. Name it with --site-column."
    if design.groups is not None:
        yield from _about_groups(design, design.groups, excluded)
    icv = study.values.reindex(columns=[("ICV", "volume")]).iloc[:, 0][used].groupby(design.people).count()
    if (icv == 0).any() and (table["measure"] == "volume").any():
        yield f"{(icv == 0).sum()} people have no ICV, and are left out of the adjusted models of volume."
    if unfitted := table["estimate"].isna().sum():
        yield f"{unfitted} of {len(table)} rows have no adjusted estimate: too few people, or values that do not vary."


def _about_groups(design: Design, groups: pd.Series, excluded: pd.Series) -> Iterator[str]:
    used = excluded.isna()
    if others := groups[excluded == "in neither group"].value_counts().to_dict():
        yield f"Scans at other levels of {groups.name} are left out: {others}."
    if changing := (groups[used].groupby(design.people).nunique() > 1).sum():
        yield (
            f"{changing} people change group between visits. The unadjusted test keeps them in their first group, "
            "and is n/a if that leaves one empty; the adjusted model uses every visit."
        )
    if design.site is not None and design.site.name in design.nuisance:
        counts = design.people[used].groupby([design.site, groups]).nunique().unstack(fill_value=0)
        if (crossing := counts.min(axis=1).sum()) < MIN_CROSSING_PEOPLE:
            yield f"{groups.name} and site are nearly confounded: the adjusted effect rests on {crossing} people."
