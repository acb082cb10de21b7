"""What a dataset's tables say about its people and their sessions."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bids_app.errors import InvalidDatasetError
from bids_app.io.sheets import entity, read_sheet

KEYS = ["participant_id", "session_id"]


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
        person, visit = (self.rows.get((subject.casefold(), name.casefold())) for name in ("", session or ""))
        if not (person and visit):
            return row.cells if (row := person or visit) else None
        return {name: cell for name, cell in person.cells.items() if name not in visit.blank} | visit.cells


def read_participants(bids_dir: Path) -> Participants:
    """participants.tsv and the sessions tables, as far as they exist."""
    sheets = [
        (path, "participant_id") for path in (bids_dir / "participants.tsv", bids_dir / "sessions.tsv") if path.exists()
    ]
    sheets += [(path, "session_id") for path in sorted(bids_dir.glob("sub-*/sub-*_sessions.tsv"))]
    rows: dict[tuple[str, str], Row] = {}
    columns: dict[str, None] = {}
    for path, key in sheets:
        sheet = read_sheet(path, key)
        columns |= dict.fromkeys(name for name in sheet.columns if name not in KEYS)
        for row in _rows(path, sheet):
            identity = row.subject.casefold(), (row.session or "").casefold()
            earlier = rows.get(identity, row)
            if any(earlier.cells.get(name, cell) != cell for name, cell in row.cells.items()):
                raise InvalidDatasetError(
                    f"{earlier.origin} and {row.origin} both describe {row.subject}, and they differ"
                )
            rows[identity] = Row(earlier.origin, row.subject, row.session, earlier.cells | row.cells, row.blank)
    return Participants(rows, list(columns), _levels(bids_dir / "participants.json"))


def _rows(path: Path, sheet: pd.DataFrame) -> list[Row]:
    rows = []
    for line, values in zip(sheet.index, sheet.to_numpy(), strict=True):
        cells = {name: cell for name, cell in zip(sheet.columns, values, strict=True) if cell is not None}
        subject, session = entity(cells.pop("participant_id", path.parent.name), "sub"), cells.pop("session_id", None)
        rows.append(
            Row(
                f"{path.name}, line {line}",
                subject,
                session and entity(session, "ses"),
                cells,
                frozenset(sheet) - cells.keys(),
            )
        )
    return rows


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
