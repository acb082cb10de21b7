"""The group level's lesion tables: volumes, touched regions, and the model beside the raters."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bids_app.errors import UsageError
from bids_app.io import lesions as names
from bids_app.io.filters import read_filter
from bids_app.io.scan import Scan
from bids_app.io.status import find_prefixes, read_status, status_path
from bids_app.settings import GroupSettings
from bids_app.stats import raters

TABLES = ("lesions", "lesion_regions", "rater_scores", "rater_summary", "rater_tests", "rater_variability")


@dataclass(frozen=True)
class LesionStudy:
    tables: dict[str, pd.DataFrame]  # those of TABLES that the study allows
    pipelines: list[dict[str, Any]]
    warnings: list[str]

    @property
    def verdict(self) -> str | None:
        if "rater_scores" not in self.tables:
            return None
        if "rater_variability" not in self.tables:
            return "With one rater a scan, the raters' variability is unknown."
        within = self.tables["rater_variability"].set_index("measure")["within"]
        parts = {"within": within.index[within], "outside": within.index[~within]}
        told = (f"{word} the raters' variability for {', '.join(own)}" for word, own in parts.items() if len(own))
        return f"The model lies {', and '.join(told)}."


def collect_lesions(settings: GroupSettings) -> LesionStudy | None:
    """None when no FLAIR scan was processed."""
    passes, output_dir = read_filter(settings.filter_file), settings.output_dir
    scans = [
        Scan(settings.bids_dir, Path(f"{prefix}_FLAIR.nii.gz")) for prefix in find_prefixes(output_dir, suffix="FLAIR")
    ]
    if not (scans := [scan for scan in scans if settings.covers(scan.subject, scan.session) and passes(scan)]):
        return None
    rows, pipelines, warnings = [], [], []
    found: dict[str, dict[str, pd.DataFrame]] = {names.REGIONS: {}, names.SCORES: {}}
    for scan in scans:
        name, status = scan.prefix.name, read_status(status_path(output_dir, scan.prefix, "FLAIR"))
        row = {"scan": name, "participant_id": scan.subject, "session_id": scan.session}
        if not status or (volumes := names.vouched_table(output_dir, scan.prefix, names.VOLUMES)) is None:
            reason = (status and status.error) or "its results are unfinished or damaged"
            rows.append(row | {"state": "failed", "reason": reason})
            warnings.append(f"The FLAIR of {name} is in no statistic: {reason}.")
            continue
        rows.append(row | {"state": status.state, "reason": " ".join(status.flags) or None})
        rows[-1] |= dict(zip(volumes["measure"], volumes["value"], strict=True))
        if (
            pipeline := {key: status.provenance[key] for key in ("version", "models", "normalisation", "recipe")}
        ) not in pipelines:
            pipelines.append(pipeline)
        for ending, tables in found.items():
            if (table := names.vouched_table(output_dir, scan.prefix, ending)) is not None:
                tables[name] = table
    if len(pipelines) > 1:
        warnings.append("The FLAIR scans were segmented with different versions or models.")
        if not settings.allow_mixed_versions:
            raise UsageError(f"{warnings[-1]} Run the participant level again on all, or add --allow-mixed-versions")
    study = {"lesions": pd.DataFrame(rows)}
    if found[names.REGIONS]:
        study["lesion_regions"] = _stacked(found[names.REGIONS])
    if scored := found[names.SCORES]:
        study |= _rater_tables(_stacked(scored))
        if unscored := [row["scan"] for row in rows if row["scan"] not in scored]:
            warnings.append(f"These scans have no scores against the raters: {', '.join(map(str, unscored))}.")
    return LesionStudy(study, pipelines, warnings)


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["scan"]).reset_index("scan").reset_index(drop=True)


def _rater_tables(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    tables = {"rater_scores": scores, "rater_summary": raters.summarise(scores)}
    if scores["rater"].nunique() > 1:
        tables |= {"rater_tests": raters.pairwise_tests(scores), "rater_variability": raters.variability(scores)}
    return tables
