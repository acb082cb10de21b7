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


@dataclass(frozen=True)
class Participants:
    rows: dict[tuple[str, str], Row]  # by subject and session in lower case; the session may be ""
    columns: list[str]
    categorical: set[str]  # columns for which participants.json lists levels

    def describe(self, subject: str, session: str | None) -> dict[str, str] | None:
        """A session's cells override the person's. None when no row matches."""
        found = [self.rows.get((subject.casefold(), name.casefold())) for name in ("", session or "")]
        return {name: cell for row in found if row for name, cell in row.cells.items()} if any(found) else None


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
            rows[identity] = Row(earlier.origin, row.subject, row.session, earlier.cells | row.cells)
    return Participants(rows, list(columns), _categorical(bids_dir / "participants.json"))


def _rows(path: Path, sheet: pd.DataFrame) -> list[Row]:
    rows = []
    for line, values in zip(sheet.index, sheet.to_numpy(), strict=True):
        cells = {name: cell for name, cell in zip(sheet.columns, values, strict=True) if cell is not None}
        subject, session = entity(cells.pop("participant_id", path.parent.name), "sub"), cells.pop("session_id", None)
        rows.append(Row(f"{path.name}, line {line}", subject, session and entity(session, "ses"), cells))
    return rows


def _categorical(path: Path) -> set[str]:
    try:
        described = json.loads(path.read_bytes()) if path.exists() else {}
        return {name.lower() for name, entry in described.items() if isinstance(entry, dict) and "Levels" in entry}
    except (ValueError, AttributeError) as error:
        raise InvalidDatasetError(f"{path}: not a JSON object ({error})") from None
