"""What a dataset's tables say about its people and their sessions."""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_app.errors import InvalidDatasetError
from bids_app.io.cells import NUMBER, SEX_COLUMNS, SEXES
from bids_app.io.sheets import entity, read_sheet

KEYS = ["participant_id", "session_id"]
LEVEL_OR_MISSING = ("NA", "-")


@dataclass(frozen=True)
class Row:
    origin: str  # file and line
    subject: str
    session: str | None
    cells: dict[str, str]
    blank: frozenset[str] = frozenset()  # the columns in which it has n/a


@dataclass(frozen=True)
class Participants:
    rows: dict[tuple[str, str], Row]  # by subject and session in lower case; the session may be ""
    columns: list[str]
    levels: dict[str, set[str]]  # by column, as participants.json lists them

    def describe(self, subject: str, session: str | None) -> dict[str, str] | None:
        """A session's cells override the person's, even with n/a. None when no row matches."""
        person, visit = self._rows(subject, session)
        if not (person and visit):
            return row.cells if (row := person or visit) else None
        return {name: cell for name, cell in person.cells.items() if name not in visit.blank} | visit.cells

    def origin(self, subject: str, session: str | None, column: str) -> str | None:
        """The file and line of a cell."""
        return next((row.origin for row in self._rows(subject, session)[::-1] if row and column in row.cells), None)

    def _rows(self, subject: str, session: str | None) -> list[Row | None]:
        return [self.rows.get((subject.casefold(), name.casefold())) for name in ("", session or "")]


def read_participants(
    bids_dir: Path, site_columns: Collection[str] = ("site",), subjects: Collection[str] = ()
) -> Participants:
    """participants.tsv and the sessions tables, of these subjects or of all, as far as they exist."""
    keys = {bids_dir / name: "participant_id" for name in ("participants.tsv", "sessions.tsv")}
    for subject in subjects or ["sub-*"]:
        keys |= dict.fromkeys(sorted(bids_dir.glob(f"{subject}/sub-*_sessions.tsv")), "session_id")
    sheets = {
        path: read_sheet(path, key, LEVEL_OR_MISSING)
        for path, key in keys.items()
        if path.exists() or path.is_symlink()
    }
    levels, values = _levels(bids_dir / "participants.json"), defaultdict[str, set[str]](set)
    for sheet in sheets.values():
        for name, cells in zip(sheet.columns, sheet.to_numpy().T, strict=True):
            values[name].update(filter(None, cells))
    meanings = {name: _meanings(name, own, levels.get(name, set()), site_columns) for name, own in values.items()}
    rows: dict[tuple[str, str], Row] = {}
    for path, sheet in sheets.items():
        for row in _rows(path, sheet, meanings):
            identity = row.subject.casefold(), (row.session or "").casefold()
            earlier = rows.get(identity, row)
            if any(earlier.cells.get(name, cell) != cell for name, cell in row.cells.items()):
                raise InvalidDatasetError(
                    f"{earlier.origin} and {row.origin} both describe {row.subject}, and they differ"
                )
            rows[identity] = Row(earlier.origin, row.subject, row.session, earlier.cells | row.cells, row.blank)
    return Participants(rows, [name for name in values if name not in KEYS], levels)


def read_scan_times(bids_dir: Path, subject: str, session: str) -> tuple[str, str] | None:
    """The first `acq_time` that a scans table has for the session, a T1w's if there is one; and its file and line."""
    tables = {
        Path(subject, session, f"{subject}_{session}_scans.tsv"): "",
        Path(subject, f"{subject}_scans.tsv"): session,
    }
    for path, folder in tables.items():
        if (bids_dir / path).exists() and "acq_time" in (sheet := read_sheet(bids_dir / path, "filename")):
            dated = [
                ("_T1w." not in name, line, time)
                for line, name, time in zip(sheet.index, sheet["filename"], sheet["acq_time"], strict=True)
                if time and (not folder or name.startswith(f"{folder}/"))
            ]
            if dated:
                _, line, time = min(dated)
                return time, f"{path.name}, line {line}"
    return None


def _meanings(name: str, cells: set[str], listed: set[str], site_columns: Collection[str]) -> dict[str, str | None]:
    """The cells of a column that stand for another, or for none."""
    levels = set(listed)
    if "+" in cells:
        levels.add("-")
    if name in site_columns and any(not re.fullmatch(NUMBER, cell) for cell in cells - {*LEVEL_OR_MISSING}):
        levels.add("NA")
    meanings: dict[str, str | None] = {cell: None for cell in LEVEL_OR_MISSING if cell not in levels}
    sexes = {cell: SEXES[cell.casefold()] for cell in cells if name in SEX_COLUMNS and cell.casefold() in SEXES}
    return meanings | (sexes if len(set(sexes.values())) < len(sexes) else {})


def _rows(path: Path, sheet: pd.DataFrame, meanings: dict[str, dict[str, str | None]]) -> Iterator[Row]:
    for line, values in zip(sheet.index, sheet.to_numpy(), strict=True):
        pairs = zip(sheet.columns, values, strict=True)
        cells = {name: meant for name, cell in pairs if (meant := meanings[name].get(cell, cell))}
        subject, session = entity(cells.pop("participant_id", path.parent.name), "sub"), cells.pop("session_id", None)
        blank = frozenset(sheet) - cells.keys()
        yield Row(f"{path.name}, line {line}", subject, session and entity(session, "ses"), cells, blank)


def _levels(path: Path) -> dict[str, set[str]]:
    try:
        described = json.loads(path.read_bytes()) if path.exists() else {}
        return {
            name.lower(): set(entry["Levels"])
            for name, entry in described.items()
            if isinstance(entry, dict) and "Levels" in entry
        }
    except (ValueError, AttributeError, TypeError) as error:
        raise InvalidDatasetError(f"{path}: not a JSON object ({error})") from None
