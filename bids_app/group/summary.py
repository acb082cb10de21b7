"""The statistics of the whole study, which no subset changes."""

from dataclasses import dataclass, replace

import pandas as pd

from bids_app.group import reliability, sites
from bids_app.group.cautions import study_cautions
from bids_app.group.change import change_table
from bids_app.group.design import Design, build_design
from bids_app.group.study import Study
from bids_app.settings import AnalysisSettings

TABLES = ("sites", "site_variance", "agreement", "rescan", "exclusions", "change", "centiles")


@dataclass(frozen=True)
class Summary:
    study: Study
    design: Design  # of the unnamed analysis: its site, its groups, and what harmonisation keeps
    harmonised: pd.DataFrame | None
    tables: dict[str, pd.DataFrame]  # those of TABLES that the study allows
    warnings: list[str]


def summarise(study: Study, settings: AnalysisSettings) -> Summary:
    study = replace(study, include=settings.include)
    design = build_design(study, settings)
    warnings = [*study.warnings, *study_cautions(study), *design.notes]
    tables = {
        "agreement": reliability.freesurfer_agreement(study, design),
        "rescan": reliability.rescan_agreement(study),
        "exclusions": design.count_exclusions(),
        "change": change_table(study, design.site),
    }
    harmonised = None
    if design.site is not None:
        tables["sites"] = sites.site_summary(study, design.site)
    if design.site is not None and design.site[study.included].nunique() > 1:
        harmonised, notes = sites.harmonise(study, design.site, design)
        warnings += notes
        shares = {
            name: sites.site_variance(study, values, design.site, design)
            for name, values in {"raw": study.usable, "harmonised": harmonised}.items()
            if values is not None
        }
        tables["site_variance"] = pd.DataFrame(shares).reset_index()
    return Summary(study, design, harmonised, {name: own for name, own in tables.items() if own is not None}, warnings)
