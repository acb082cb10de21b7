"""`--norms`: each scan against the study's own controls."""

import numpy as np
import pandas as pd
from scipy import stats

from bids_app.errors import UsageError
from bids_app.group.layouts import by_region
from bids_app.group.study import Study
from bids_app.group.variables import Variables
from bids_app.io.cells import SEX_COLUMNS, choose_level
from bids_app.schema.lesions import LOG_OFFSETS
from bids_app.settings import NormSettings
from bids_app.stats.norms import MIN_CONTROLS, MIN_LEVEL_CONTROLS, normative_scores


def centile_table(study: Study, settings: NormSettings) -> tuple[pd.DataFrame, list[str]]:
    """With warnings. Each control gives the norms their first scan."""
    columns = Variables(study)
    group, age = columns.levels(columns.name(settings.column)), columns.numbers(columns.name("age"))
    stays = age.groupby(study.people).transform("nunique") == 1  # so it is the age at the first visit
    age = age + study.scans["years"].fillna(0) * (stays & (age.groupby(study.people).transform("count") > 1))
    sex = next((columns.levels(name) for name in SEX_COLUMNS if name in study.cells), None)
    categories = {"sex": sex, "site": columns.site(settings.site_column)}
    variables = pd.DataFrame({"age": age} | {name: own for name, own in categories.items() if own is not None})
    known = study.included & variables.notna().all(axis=1)
    controls = known & (group == choose_level(settings.level, group))
    fitted = controls & study.usable.notna().any(axis=1)
    fitted &= ~study.people.where(fitted).duplicated()
    if fitted.sum() < MIN_CONTROLS:
        raise UsageError(
            f"--norms needs {MIN_CONTROLS} controls with an age, sex and site, and there are {fitted.sum()}"
        )
    values, logged = study.usable.copy(), study.usable.columns.isin(LOG_OFFSETS, level="measure")
    values.loc[:, logged] = np.exp(values.loc[:, logged])  # the norms choose their own transform of positive values
    z = normative_scores(values, variables.assign(icv=study.head_size), study.people, fitted)

    warnings = [*columns.notes.values()]
    warnings += [f"There is no {name} column, so the norms ignore it." for name in categories if name not in variables]
    outside = known & ~age.between(low := age[fitted].min(), high := age[fitted].max())
    causes = {
        f"outside the controls' ages of {low:.4g} to {high:.4g}": outside,
        "for want of an age, sex or site": study.included & ~known,
        f"for want of values, or of {MIN_LEVEL_CONTROLS} controls of that site and sex": known
        & ~outside
        & z.isna().all(axis=1),
    }
    warnings += [
        f"Centiles are n/a {cause}: {', '.join(own.index[own])}." for cause, own in causes.items() if own.any()
    ]
    scans = study.scans[["participant_id", "session_id"]].assign(control=controls).reset_index()
    centiles = pd.DataFrame(100 * stats.norm.cdf(z), z.index, z.columns)
    return by_region({"value": study.values, "z": z, "centile": centiles}, scans), warnings
