"""The group level's lesion tables: volumes, touched regions, and the model beside the raters."""

from dataclasses import dataclass, replace

import pandas as pd

from bids_app.group.acquisitions import voxel_mm
from bids_app.group.pipelines import Pipelines
from bids_app.group.roster import Roster
from bids_app.io.results import Results, read_results
from bids_app.schema.lesions import KINDS
from bids_app.settings import GroupSettings, Lesion
from bids_app.stats import raters

TABLES = ("lesions", "lesion_regions", "rater_scores", "rater_summary", "rater_tests", "rater_variability")


@dataclass(frozen=True)
class LesionStudy:
    tables: dict[str, pd.DataFrame]  # those of TABLES that the study allows
    pipelines: Pipelines
    warnings: list[str]
    kind: Lesion
    results: dict[str, Results]  # of the measured scans, by name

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

    def rated(self, ratings: dict[str, str]) -> "LesionStudy":
        """With each scan's rating in its table."""
        table = self.tables["lesions"]
        table = table.assign(rating=table["scan"].map(flair_name).map(ratings.get).astype(object))
        return replace(self, tables=self.tables | {"lesions": table})


def flair_name(scan: str) -> str:
    return f"{scan}_FLAIR"


def file_name(kind: Lesion, table: str) -> str:
    """Of one of `TABLES`."""
    tag = KINDS[kind].tag
    return f"{tag}_{table}".removesuffix("_lesions") if tag else table


def column_name(region: str) -> str:
    """Of a region's volume in the table `lesions`."""
    return f"{region.removesuffix('-WMH').lower()}_ml" if region.endswith("-WMH") else "volume_ml"


def collect_lesions(settings: GroupSettings, kind: Lesion = "glioma") -> LesionStudy | None:
    """None when no FLAIR scan was processed for this kind."""
    output_dir, names = settings.output_dir, KINDS[kind]
    if not (roster := Roster(settings, "FLAIR", names.record)).processed:
        return None
    rows, warnings, pipelines, measured = [], [], Pipelines("FLAIR"), {}
    found: dict[str, dict[str, pd.DataFrame]] = {names.regions: {}, names.scores: {}}
    for scan in roster.scans.values():
        name, results = scan.prefix.name, read_results(output_dir, scan.prefix, names.record)
        row: dict[str, object] = {"scan": name, "participant_id": scan.subject, "session_id": scan.session}
        rows.append(row)
        if cause := roster.why_outdated(scan.prefix, results.status if results else None):
            row |= {"state": "outdated", "reason": cause}
        elif scan.prefix not in roster.processed:
            row |= {"state": "missing", "reason": "no participant-level output"}
        elif not results or (volumes := results.table(names.volumes)) is None:
            cause = (results and results.status.error) or "its results are unfinished or damaged"
            row |= {"state": "failed", "reason": cause}
        else:
            measured[name] = results
            pipelines.add(name, results.status)
            for ending, tables in found.items():
                if (table := results.table(ending)) is not None:
                    tables[name] = table
            row |= {"state": results.status.state, "reason": results.status.reason}
            row |= _volumes(volumes, found[names.regions].get(name) if kind == "wmh" else None)
            row["voxel_mm"] = voxel_mm(roster, scan.prefix, output_dir, names.brain_mask)
    if left_out := [str(row["scan"]) for row in rows if row["scan"] not in measured]:
        warnings.append(
            f"These FLAIR scans are failed, missing or outdated, and are in no statistic: {', '.join(left_out)}."
        )
    warnings += pipelines.check(settings.allow_mixed_versions)
    study = {"lesions": pd.DataFrame(rows)}
    if found[names.regions]:
        study["lesion_regions"] = _stacked(found[names.regions])
    if scored := found[names.scores]:
        labelled = settings.analysis
        chosen = [scan.prefix.name for scan in roster.scans.values() if labelled.covers(scan.subject, scan.session)]
        study["rater_scores"] = scores = _stacked(scored)
        study |= _rater_tables(scores if labelled.name else scores[scores["scan"].isin(chosen)])
        if len({(*table["rater"], table["reference"][0]) for table in scored.values()}) > 1:
            warnings.append("The scans have different raters, so the summary's rows are of different scans.")
        if unscored := [name for name in measured if name not in scored]:
            warnings.append(f"These scans have no scores against the raters: {', '.join(unscored)}.")
    return LesionStudy(study, pipelines, warnings, kind, measured)


def _volumes(volumes: pd.DataFrame, lobes: pd.DataFrame | None) -> dict[str, float]:
    """With several T1w scans, a lobe's volume is their mean."""
    values = {
        column_name(region) if measure == "volume_ml" else measure: value
        for region, measure, value in volumes.itertuples(index=False)
    }
    if lobes is not None:
        values |= lobes.groupby("region", sort=False)["lesion_ml"].mean().rename(column_name).to_dict()
    return values


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """An empty table's columns have no type."""
    return pd.concat(tables, names=["scan"]).reset_index("scan").reset_index(drop=True).infer_objects()


def _rater_tables(scores: pd.DataFrame) -> dict[str, pd.DataFrame]:
    tables = {"rater_summary": raters.summarise(scores)} if len(scores) else {}
    if scores["rater"].nunique() > 1:
        tables |= {"rater_tests": raters.pairwise_tests(scores), "rater_variability": raters.variability(scores)}
    return tables
