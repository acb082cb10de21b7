"""What a reader of the results must be told."""

from collections.abc import Iterator

import pandas as pd

from bids_app.group.design import NEITHER, Design
from bids_app.group.study import REASONS, Study
from bids_app.io.cells import MAX_CODES
from bids_app.stats.model import needs_head_size

MIN_CROSSING_PEOPLE = 4


def study_cautions(study: Study) -> Iterator[str]:
    for kind, reason in REASONS.items():
        if len(names := study.excluded.index[study.excluded == reason]):
            yield f"Left out of the statistics for {reason}, unless you add --include {kind}: {', '.join(names)}."
    if len(names := study.other_borders.index[study.other_borders]):
        yield (
            f"Only some scans have surfaces, which move the parcels' borders, so the statistics leave out the parcels "
            f"and lobes of {', '.join(names)}. If --no-surfaces is the cause, run the participant level without it."
        )
    if study.lesioned and "lesioned" not in study.include:
        yield (
            f"A lesion touches {study.touched[study.included].sum(axis=None)} values of {', '.join(study.lesioned)}. "
            "They are left out of the statistics, unless you add --include lesioned."
        )


def contrast_cautions(study: Study, design: Design, table: pd.DataFrame) -> Iterator[str]:
    used = design.excluded.isna()
    yield from (*study_cautions(study), *design.notes)
    for reason, scans in design.excluded.groupby(design.excluded):
        if reason.startswith("no "):
            yield f"Left out of the contrast, with {reason}: {', '.join(scans.index)}."
    for name, column in design.variables.select_dtypes("number").items():
        coded = 2 < column.nunique() <= MAX_CODES and set(column.dropna()) <= set(range(MAX_CODES + 1))
        if coded and name != "years":
            yield f"{name} is fitted as a number. If it holds categories, list its Levels in participants.json."
    if design.site is None:
        yield "There is no site column, so the model ignores site. Name it with --site-column."
    if design.groups is not None:
        yield from _about_groups(study, design, design.groups)
    headless = study.people[used & study.head_size.isna()].nunique()
    if headless and any(map(needs_head_size, study.values.columns)):
        yield f"{headless} people have no ICV, and are left out of the adjusted models of volume and area."
    if unfitted := table["p"].isna().sum():
        yield f"{unfitted} of {len(table)} rows have no adjusted test: too few people, or values that do not vary."


def _about_groups(study: Study, design: Design, groups: pd.Series) -> Iterator[str]:
    used = design.excluded.isna()
    if others := groups[design.excluded == NEITHER].value_counts().to_dict():
        yield f"Scans at other levels of {groups.name} are left out: {others}."
    if changing := (groups[used].groupby(study.people).nunique() > 1).sum():
        yield (
            f"{changing} people change group between visits. The unadjusted test keeps them in their first group, "
            "and is n/a if that leaves one empty; the adjusted model uses every visit."
        )
    if design.site is not None and design.site.name != groups.name and design.site[used].nunique() > 1:
        counts = study.people[used].groupby([design.site, groups]).nunique().unstack(fill_value=0)
        if (crossing := (counts.sum(axis=1) - counts.max(axis=1)).sum()) < MIN_CROSSING_PEOPLE:
            yield f"{groups.name} and site are nearly confounded: the adjusted effect rests on {crossing} people."
