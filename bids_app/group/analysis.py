"""Every statistic of a group run, computed before anything is written."""

from dataclasses import dataclass

import pandas as pd

from bids_app.group import reliability, sites
from bids_app.group.cautions import contrast_cautions
from bids_app.group.collect import Study
from bids_app.group.design import Design, exclusion_reasons, require_separable
from bids_app.stats.contrasts import contrast_table

TABLES = ("contrast", "sites", "site_variance", "agreement", "rescan", "exclusions")


@dataclass(frozen=True)
class Analysis:
    study: Study
    design: Design
    excluded: pd.Series  # the reason, or None
    harmonised: pd.DataFrame | None
    tables: dict[str, pd.DataFrame]  # those of TABLES that the study allows
    warnings: list[str]


def analyse(study: Study, design: Design) -> Analysis:
    excluded, warnings = exclusion_reasons(study, design), list(study.warnings)
    tables = {
        "agreement": reliability.freesurfer_agreement(study, design),
        "rescan": reliability.rescan_agreement(study),
        "exclusions": _count_exclusions(design, excluded),
    }
    if design.contrast:
        tables["contrast"] = _contrast(study, design, excluded)
        warnings += contrast_cautions(study, design, excluded, tables["contrast"])
    harmonised = None
    if design.site is not None:
        tables["sites"] = sites.site_summary(study, design.site)
    if design.site is not None and design.site[study.included].nunique() > 1:
        harmonised, notes = sites.harmonise(study, design.site, design)
        warnings += notes
        versions = {"raw": study.values.where(study.included, axis=0), "harmonised": harmonised}
        shares = {
            name: sites.site_variance(values, design.site, design)
            for name, values in versions.items()
            if values is not None
        }
        tables["site_variance"] = pd.DataFrame(shares).reset_index()
    return Analysis(study, design, excluded, harmonised, {k: v for k, v in tables.items() if v is not None}, warnings)


def _contrast(study: Study, design: Design, excluded: pd.Series) -> pd.DataFrame:
    """The runs of a session are one visit, with their mean."""
    require_separable(design, excluded)
    used = excluded.isna()
    keys = [design.people, study.scans["session_id"].fillna("")]
    visit = used.groupby(keys, sort=False).ngroup()[used]
    effect, nuisance, people = (
        table[used].groupby(visit).first() for table in (design.effect, design.nuisance, design.people)
    )
    values = study.values[used].groupby(visit).mean()
    return contrast_table(values, effect, nuisance, people, two_groups=design.groups is not None)


def _count_exclusions(design: Design, excluded: pd.Series) -> pd.DataFrame:
    """Scans by site, group and outcome."""
    columns = {"site": design.site, "group": design.groups, "outcome": excluded.fillna("included")}
    known = pd.DataFrame({name: column for name, column in columns.items() if column is not None})
    return known.groupby(list(known.columns), dropna=False).size().rename("n_scans").reset_index()
