"""The group level's lesion tables: volumes, touched regions, and the model beside the raters."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from bids_app.group.pipelines import Pipelines
from bids_app.group.roster import Roster
from bids_app.io.results import read_results
from bids_app.schema import outputs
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
        if "rater_summary" not in self.tables:
            return None
        if "rater_variability" not in self.tables:
            return "With one rater a scan, the raters' variability is unknown."
        within = self.tables["rater_variability"].set_index("measure")["within"]
        parts = {"within": within.index[within], "outside": within.index[~within]}
        told = (f"{word} the raters' variability for {', '.join(own)}" for word, own in parts.items() if len(own))
        return f"The model lies {', and '.join(told)}."


def collect_lesions(settings: GroupSettings) -> LesionStudy | None:
    """None when no FLAIR scan was processed."""
    output_dir, roster = settings.output_dir, Roster(settings, "FLAIR")
    if not roster.processed:
        return None
    rows, warnings, pipelines = [], [], Pipelines("FLAIR")
    found: dict[str, dict[str, pd.DataFrame]] = {outputs.LESION_REGIONS: {}, outputs.RATER_SCORES: {}}
    for scan in roster.scans.values():
        name, results = scan.prefix.name, read_results(output_dir, scan.prefix, "FLAIR")
        row = {"scan": name, "participant_id": scan.subject, "session_id": scan.session}
        if cause := roster.why_outdated(scan.prefix, results.status if results else None):
            rows.append(row | {"state": "outdated", "reason": cause})
            continue
        if not results or (volumes := results.table(outputs.LESION_VOLUMES)) is None:
            state, reason = "failed", (results and results.status.error) or "its results are unfinished or damaged"
            if scan.prefix not in roster.processed:
                state, reason = "missing", "no participant-level output"
            rows.append(row | {"state": state, "reason": reason})
            continue
        rows.append(row | {"state": results.status.state, "reason": results.status.reason})
        rows[-1] |= dict(zip(volumes["measure"], volumes["value"], strict=True))
        pipelines.add(name, results.status)
        for ending, tables in found.items():
            if (table := results.table(ending)) is not None:
                tables[name] = table
    if left_out := [str(row["scan"]) for row in rows if "volume_ml" not in row]:
        warnings.append(
            f"These FLAIR scans are failed, missing or outdated, and are in no statistic: {', '.join(left_out)}."
        )
    warnings += pipelines.check(settings.allow_mixed_versions)
    study = {"lesions": pd.DataFrame(rows)}
    if found[outputs.LESION_REGIONS]:
        study["lesion_regions"] = _stacked(found[outputs.LESION_REGIONS])
    if scored := found[outputs.RATER_SCORES]:
        labelled = settings.analysis
        chosen = [scan.prefix.name for scan in roster.scans.values() if labelled.covers(scan.subject, scan.session)]
        study["rater_scores"] = scores = _stacked(scored)
        study |= _rater_tables(scores if labelled.name else scores[scores["scan"].isin(chosen)])
        if len({(*table["rater"], table["reference"][0]) for table in scored.values()}) > 1:
            warnings.append("The scans have different raters, so the summary's rows are of different scans.")
        if unscored := [row["scan"] for row in rows if "volume_ml" in row and row["scan"] not in scored]:
            warnings.append(f"These scans have no scores against the raters: {', '.join(map(str, unscored))}.")
    return LesionStudy(study, list(pipelines.provenance.values()), warnings)


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["scan"]).reset_index("scan").reset_index(drop=True)


def _rater_tables(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    tables = {"rater_summary": raters.summarise(scores)} if len(scores) else {}
    if scores["rater"].nunique() > 1:
        tables |= {"rater_tests": raters.pairwise_tests(scores), "rater_variability": raters.variability(scores)}
    return tables
