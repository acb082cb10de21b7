"""Gathering the participant level's outputs into one row a scan. Of an image, only the header is used."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.errors import InvalidDatasetError, NothingMatchedError
from bids_app.group import acquisitions
from bids_app.group.lesions import LesionStudy, flair_name
from bids_app.group.pipelines import Pipelines
from bids_app.group.roster import Roster, expected_scans, named_scan
from bids_app.group.study import Study, exclusions, is_flair
from bids_app.group.timeline import VISIT, visit_years
from bids_app.group.wmh import Session, pooled_sessions
from bids_app.io.lesions import regions_with_lesion
from bids_app.io.participants import read_participants
from bids_app.io.ratings import RatingSheet, find_ratings, read_rating_sheets, read_ratings
from bids_app.io.results import Results, read_results
from bids_app.io.status import find_prefixes, status_path
from bids_app.io.tables import read_numbers
from bids_app.schema import labels, outputs
from bids_app.schema.lesions import KINDS, WMH_REGIONS
from bids_app.settings import MAX_THICKNESS_VOXEL_MM, GroupSettings, Unlike

UNREADABLE = (OSError, ValueError, IndexError)
SCAN_COLUMNS = ["participant_id", "session_id", "state", "reason", "rating", "version", "pipeline", "voxel_mm"]


def collect(
    settings: GroupSettings,
    site_columns: Collection[str] = ("site",),
    wmh: LesionStudy | None = None,
    kept_ratings: Path | None = None,
) -> Study:
    """`kept_ratings` are those with which an analysis was saved."""
    if not settings.bids_dir.is_dir():
        raise InvalidDatasetError(f"{settings.bids_dir}: no such folder")
    participants, roster = read_participants(settings.bids_dir, site_columns), Roster(settings, "T1w")
    flairs = [named_scan(settings.bids_dir, own.prefix, "FLAIR") for own in wmh.results.values()] if wmh else []
    expected, warnings = expected_scans(settings, roster, participants, flairs)
    output_dir, prefixes = settings.output_dir, {scan.prefix.name: scan.prefix for scan in expected}

    records, quality, lesioned, coarse, pipelines = dict[str, dict[str, Any]](), {}, {}, [], Pipelines("T1w")
    values, freesurfer = _Columns(), _Columns()
    for scan in expected:
        name, prefix = scan.prefix.name, scan.prefix
        record: dict[str, object] = {"participant_id": scan.subject, "session_id": scan.session, "state": "done"}
        records[name] = record
        if prefix not in roster.processed:
            record |= {"state": "missing", "reason": "no participant-level output"}
            continue
        results = read_results(output_dir, prefix)
        status = results.status if results else None
        if cause := roster.why_outdated(prefix, status):
            record |= {"state": "outdated", "reason": cause}
        elif status and not status.measured:
            record |= {"state": status.state, "reason": status.error or "its run has not finished"}
        elif not status and status_path(output_dir, prefix).exists():
            record |= {"state": "failed", "reason": "its status record is damaged"}
        elif cause := _read_measurements(output_dir / prefix, results, values, freesurfer, warnings):
            record |= {"state": "failed", "reason": cause}
        else:
            record |= {"voxel_mm": acquisitions.voxel_mm(roster, prefix, output_dir)}
        if status and name in values.rows:
            quality[name] = status.quality
            coarse += [name for flag in status.flags if flag.code == "coarse_voxels"]
            if status.flags and (regions := regions_with_lesion(output_dir, prefix)) != []:
                lesioned[name] = regions or list(labels.REGIONS)  # one that was not placed may lie anywhere
            record |= {
                "state": status.state,
                "reason": status.reason,
                "version": status.provenance["version"],
                "pipeline": pipelines.add(name, status),
            }

    scans = _table(records)
    warnings += _outdated(scans, roster, settings) + pipelines.check(settings.allow_mixed_versions)
    if pipelines.scans and len(unknown := scans.index[(scans["state"] == "done") & scans["pipeline"].isna()]):
        warnings.append(f"These scans have no status record, so their version is unknown: {', '.join(unknown)}.")
    ratings = (sheet := collect_ratings(settings, scans.index, warnings, kept_ratings)).ratings
    present = [not roster.why_outdated(prefix, None) or prefix not in roster.processed for prefix in prefixes.values()]
    if wmh:
        sessions, notes = pooled_sessions(wmh, ratings)
        usable = exclusions(scans.assign(rating=scans.index.map(ratings.get)), _unlike(scans, coarse)).isna()
        for name, session in _hosts(sessions, scans[usable]).items():
            values.add(name, session.values)
            if session.has_tumour:
                lesioned[name] = [*lesioned.get(name, ()), *WMH_REGIONS]
            if name in session.prefixes:
                prefixes[name], records[name] = session.prefixes[name], session.rows[0]
                present.append(True)
        scans, warnings = _table(records), warnings + notes
    described = [participants.describe(row["participant_id"], row["session_id"]) or {} for row in records.values()]
    cells = pd.DataFrame(described, scans.index, participants.columns, dtype=object)
    years, notes = visit_years(scans[present], cells, participants, settings.bids_dir)
    scans = scans.astype({"voxel_mm": float}).assign(
        rating=scans.index.map(ratings.get),
        scanner=scans.index.map(acquisitions.scanners(roster).get),
        years=years,
    )
    scans = scans.iloc[np.lexsort([scans["years"], scans["participant_id"].factorize()[0]])]
    index = scans.index
    return Study(
        scans,
        prefixes,
        cells.reindex(index),
        participants,
        sheet,
        pd.DataFrame.from_dict(quality, orient="index", dtype=float).reindex(index),
        values.table(index),
        freesurfer.table(index),
        pipelines,
        _unlike(scans, coarse),
        lesioned,
        warnings + notes,
    )


def _table(records: dict[str, dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(records.values()), pd.Index(list(records), str, name="scan"), SCAN_COLUMNS, dtype=object)


def _unlike(scans: pd.DataFrame, flagged_coarse: list[str]) -> dict[Unlike, pd.Series]:
    names, t1w = scans.index.to_series(), ~is_flair(scans)
    return {
        "enhanced": t1w & names.str.contains(acquisitions.ENHANCED, case=False),
        "coarse": t1w & (names.isin(flagged_coarse) | (scans["voxel_mm"].astype(float) > MAX_THICKNESS_VOXEL_MM)),
    }


def _hosts(sessions: dict[tuple, Session], t1ws: pd.DataFrame) -> dict[str, Session]:
    """The rows that hold each session's white-matter lesions: those of its T1w scans, or else its first FLAIR's."""
    names = defaultdict(list)
    for name, *visit in t1ws[VISIT].itertuples():
        names[tuple(visit)].append(name)
    return {name: own for visit, own in sessions.items() for name in names[visit] or list(own.prefixes)[:1]}


def _outdated(scans: pd.DataFrame, roster: Roster, settings: GroupSettings) -> list[str]:
    reasons = scans.loc[scans["state"] == "outdated", "reason"]
    warnings = [f"Left out, since {reason}: {', '.join(own.index)}." for reason, own in reasons.groupby(reasons)]
    if len(reasons) == len(roster.processed) > 0:
        raise NothingMatchedError(
            f"{settings.output_dir}: no result is of a scan now in {settings.bids_dir}. {' '.join(warnings)} "
            "Run the participant level again"
        )
    return warnings


def collect_ratings(
    settings: GroupSettings, scans: Collection[str], warnings: list[str], kept: Path | None = None
) -> RatingSheet:
    """They may also name scans that this run leaves out. Those of the `kept` file replace all but a `fail`."""
    paths, notes = find_ratings(settings.folder, settings.ratings)
    known = {*scans}
    for record in ("T1w", *(kind.record for kind in KINDS.values())) if paths or kept else ():
        found = [prefix.name for prefix in find_prefixes(settings.output_dir, suffix=record)]
        known.update(found if record == "T1w" else map(flair_name, found))
    sheet = read_rating_sheets(paths, known)
    if kept:
        own, notes = read_ratings(kept, known), notes + find_ratings(settings.folder, kept)[1]
        failed = {name: rating for name, rating in sheet.ratings.items() if rating == "fail"}
        sheet = replace(sheet, ratings=sheet.ratings | own | failed)
    unknown = [name for name in sheet.ratings if name not in known]
    warnings += notes + [f"The ratings name {name}, which is no scan of this study." for name in unknown]
    return sheet


class _Columns:
    """Rows of numbers that may each have their own columns, kept as arrays to save memory."""

    def __init__(self) -> None:
        self.places: dict[tuple[str, str], int] = {}
        self.rows: dict[str, np.ndarray] = {}

    def add(self, name: str, numbers: dict[tuple[str, str], float]) -> None:
        places = [self.places.setdefault(key, len(self.places)) for key in numbers]
        had = self.rows.get(name, ())
        self.rows[name] = np.append(had, np.full(len(self.places) - len(had), np.nan))
        self.rows[name][places] = list(numbers.values())

    def table(self, index: pd.Index) -> pd.DataFrame:
        data = np.full((len(index), len(self.places)), np.nan)
        for name, row in self.rows.items():
            data[index.get_loc(name), : len(row)] = np.where(np.isfinite(row), row, np.nan)
        return pd.DataFrame(data, index, pd.MultiIndex.from_tuples(list(self.places), names=["region", "measure"]))


def _read_measurements(
    prefix: Path, results: Results | None, values: _Columns, freesurfer: _Columns, warnings: list[str]
) -> str | None:
    """Add a scan's numbers, or return why they cannot be read."""
    path, agreement = (Path(f"{prefix}_{ending}") for ending in (outputs.MORPH, outputs.FREESURFER_AGREEMENT))
    try:
        ours = {key: value for key, (value,) in read_numbers(path).items()}
    except UNREADABLE:
        ours = {}
    if not ours:
        return f"{path.name} is missing, empty or damaged"
    if agreement.exists() and (not results or results.is_current(outputs.FREESURFER_AGREEMENT, "freesurfer")):
        try:
            compared = read_numbers(agreement, ("value", "freesurfer"))
            freesurfer.add(prefix.name, {key: pair[key[1] not in ("dice", "hd95")] for key, pair in compared.items()})
        except UNREADABLE:
            warnings.append(f"{agreement.name} is damaged, so that comparison is left out.")
    values.add(prefix.name, ours)
    return None
