"""The group page's other tables, shorter than their files and with plain headings."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bids_app.group.lesions import LesionStudy, column_name
from bids_app.group.sites import SITE_MEASURES
from bids_app.reports import lesion, names, tables
from bids_app.reports.links import address
from bids_app.reports.study_methods import exclusion
from bids_app.reports.tables import Table
from bids_app.schema.lesions import WMH_REGIONS

KEYS = {"region": "Region", "measure": "Measure", "n": "People"}
AGREEMENT = {
    "bias": "Mean difference",
    "limit_low": "Lower 95% limit",
    "limit_high": "Upper 95% limit",
    "mean_abs_percent": "Mean error (%)",
    "r": "Pearson's r",
    "icc": "ICC",
}
SCORE = {"measure": "Score"}
HEADINGS = {
    "sites": {"site": "Site", "n_people": "People", "n_scans": "Scans"}
    | {name: names.quality(name) for name in (*SITE_MEASURES, "mean_thickness")},
    "site_variance": KEYS | {"raw": "As measured", "harmonised": "After ComBat"},
    "agreement": {"region": "Region", "level": "Among"} | KEYS | {"mean": "Mean"} | AGREEMENT,
    "rescan": {"region": "Region", "interval": "Second scan"} | KEYS | AGREEMENT,
    "exclusions": {"site": "Site", "group": "Group", "outcome": "Outcome", "n_scans": "Scans"},
    "lesions": {"scan": "Scan", "state": "State"}
    | {name: names.measure(name) for name in ("volume_ml", "largest_component_ml", "components")}
    | {column_name(region): f"{region.removesuffix('-WMH')} (mL)" for region in WMH_REGIONS[1:]}
    | {"rating": "Rating"},
    "rater_summary": SCORE
    | {"rater": "Rater", "n": "Scans", "mean": "Mean", "sd": "SD", "min": "Lowest", "q1": "First quartile"}
    | {"median": "Median", "q3": "Third quartile", "max": "Highest"},
    "rater_variability": SCORE
    | {"model_mean": "Model's mean", "lowest_rater_mean": "Lowest rater's", "highest_rater_mean": "Highest rater's"}
    | {"within": "Within"},
    "rater_tests": SCORE
    | {"first": "First", "second": "Second", "n": "Scans", "mean_difference": "First minus second", "p": "p"},
}
# The columns whose cells are codes.
WORDS = {
    "measure": lambda name: lesion.SCORES.get(name) or names.measure(name),
    "state": names.STATES.get,
    "outcome": exclusion,
}


def study_tables(frames: Mapping[str, pd.DataFrame]) -> dict[str, Table]:
    found = {}
    for name, frame in frames.items():
        if name == "agreement":  # strata only for the whole cortex
            frame = frame.query("by == 'all' or region == 'Cortex'")
        if name in HEADINGS and len(frame):
            plain = {own: frame[own].map(words, na_action="ignore") for own, words in WORDS.items() if own in frame}
            found[name] = tables.from_frame(frame.assign(**plain), HEADINGS[name])
    return found


def lesion_tables(study: LesionStudy, output_dir: Path) -> dict[str, Table]:
    """Each scan's name leads to its report."""
    found, rows = study_tables(study.tables), study.tables["lesions"][["participant_id", "scan"]].to_numpy()
    first, *others = found["lesions"].columns
    first = replace(first, links=[address(output_dir, subject, scan, study.kind) for subject, scan in rows])
    return found | {"lesions": Table([first, *others])}
