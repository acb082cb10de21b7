"""Gathering the participant level's outputs into one row a scan. No image is opened."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bids_app.errors import InvalidDatasetError
from bids_app.group.pipelines import Pipelines
from bids_app.group.roster import expected_scans
from bids_app.io.lesions import regions_with_lesion
from bids_app.io.participants import read_participants
from bids_app.io.ratings import read_ratings
from bids_app.io.results import Results, read_results
from bids_app.io.status import find_prefixes, status_path
from bids_app.io.tables import read_numbers
from bids_app.schema import outputs
from bids_app.settings import GroupSettings

UNREADABLE = (OSError, ValueError, IndexError)
SCAN_COLUMNS = ["participant_id", "session_id", "state", "reason", "rating", "version", "pipeline"]


@dataclass(frozen=True)
class Study:
    """Every table is indexed by scan name. Numeric tables have (region, measure) columns."""

    scans: pd.DataFrame  # SCAN_COLUMNS
    cells: pd.DataFrame  # the users' columns, as text
    levels: dict[str, set[str]]  # of those columns, as participants.json lists them
    ratings: dict[str, str]  # also of scans outside this run
    quality: pd.DataFrame
    values: pd.DataFrame
    freesurfer: pd.DataFrame  # its volumes and thickness, and our Dice and HD95 against it
    pipelines: dict[str, dict[str, Any]]  # provenance, by the `pipeline` column
    lesioned: dict[str, list[str]]  # the regions that a lesion touches, by scan
    warnings: list[str]

    @property
    def included(self) -> pd.Series:
        return self.scans["state"].isin(["done", "flagged"]) & (self.scans["rating"] != "fail")

    @property
    def mean_thickness(self) -> pd.Series:
        return self.values.reindex(columns=[("Cortex", "thickness")]).iloc[:, 0]


def collect(settings: GroupSettings) -> Study:
    if not (settings.bids_dir / "participants.tsv").is_file():
        raise InvalidDatasetError(f"{settings.bids_dir}: the group level needs a participants.tsv here")
    participants = read_participants(settings.bids_dir)
    processed = set(find_prefixes(settings.output_dir))
    expected, warnings = expected_scans(settings, processed, participants)

    records, quality, lesioned, pipelines = {}, {}, {}, Pipelines("T1w")
    values, freesurfer = _Columns(), _Columns()
    for name, scan in expected.items():
        record = records[name] = {"participant_id": scan.subject, "session_id": scan.session, "state": "done"}
        results = read_results(settings.output_dir, scan.prefix) if scan.prefix in processed else None
        status = results.status if results else None
        if scan.prefix not in processed:
            record |= {"state": "missing", "reason": "no participant-level output"}
        elif status and not status.measured:
            record |= {"state": status.state, "reason": status.error or "its run has not finished"}
        elif not status and status_path(settings.output_dir, scan.prefix).exists():
            record |= {"state": "failed", "reason": "its status record is damaged"}
        elif cause := _read_measurements(settings.output_dir / scan.prefix, results, values, freesurfer, warnings):
            record |= {"state": "failed", "reason": cause}
        elif status:
            quality[name] = status.quality
            if status.flags and (regions := regions_with_lesion(settings.output_dir, scan.prefix)):
                lesioned[name] = regions
            record |= {
                "state": status.state,
                "reason": status.reason,
                "version": status.provenance["version"],
                "pipeline": pipelines.add(name, status),
            }

    index = pd.Index(list(expected), name="scan")
    scans = pd.DataFrame(list(records.values()), index, SCAN_COLUMNS, dtype=object)
    ratings = read_ratings(
        settings.ratings or settings.output_dir / "group" / "ratings.tsv", required=bool(settings.ratings)
    )
    scans["rating"] = [ratings.get(name) for name in index]
    known = {*expected, *(prefix.name for prefix in processed)}
    warnings += [f"The ratings name {name}, which is no scan of this study." for name in ratings if name not in known]
    warnings += pipelines.check(settings.allow_mixed_versions)
    if pipelines.scans and len(unknown := index[(scans["state"] == "done") & scans["pipeline"].isna()]):
        warnings.append(f"These scans have no status record, so their version is unknown: {', '.join(unknown)}.")
    if lesioned:
        warnings.append(
            f"A lesion touches some regions of {', '.join(lesioned)}. Their values are marked, not left out."
        )
    described = [participants.describe(scan.subject, scan.session) or {} for scan in expected.values()]
    return Study(
        scans,
        pd.DataFrame(described, index, participants.columns, dtype=object),
        participants.levels,
        ratings,
        pd.DataFrame.from_dict(quality, orient="index", dtype=float).reindex(index),
        values.table(index),
        freesurfer.table(index),
        pipelines.provenance,
        lesioned,
        warnings,
    )


class _Columns:
    """Rows of numbers that may each have their own columns, kept as arrays to save memory."""

    def __init__(self) -> None:
        self.places: dict[tuple[str, str], int] = {}
        self.rows: dict[str, np.ndarray] = {}

    def add(self, name: str, numbers: dict[tuple[str, str], float]) -> None:
        places = [self.places.setdefault(key, len(self.places)) for key in numbers]
        self.rows[name] = np.full(len(self.places), np.nan)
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
    recorded = results and status_path(results.output_dir, results.prefix, "freesurfer").exists()
    if results.file(outputs.FREESURFER_AGREEMENT) if results and recorded else agreement.exists():
        try:
            compared = read_numbers(agreement, ("value", "freesurfer"))
            freesurfer.add(prefix.name, {key: pair[key[1] not in ("dice", "hd95")] for key, pair in compared.items()})
        except UNREADABLE:
            warnings.append(f"{agreement.name} is damaged, so that comparison is left out.")
    values.add(prefix.name, ours)
    return None
