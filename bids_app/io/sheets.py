"""Users' tables, as spreadsheets save them. Every cell is read as text."""

import csv
import io
import re
from collections.abc import Container
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes

from bids_app.errors import InvalidDatasetError, UnusableScanError
from bids_app.io.placeholders import require_content

SEPARATORS = "\t;,|"
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that Excel writes
EMPTY = {"", "n/a", "na", "n.a.", "nan", "null", "-", ".", "?", "#n/a", "#null!", "#value!", "#div/0!", "#ref!"}


def read_sheet(path: Path, key: str, keep: Container[str] = ()) -> pd.DataFrame:
    """Stripped cells by line number, None where empty unless they are in `keep`. Column names are in lower case.

    The header is the first row that has `key`. `attrs["headings"]` has each name as it was typed.
    """
    try:
        require_content(path)
        text = str(from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=10).best() or "")
        for separator in SEPARATORS:
            reader = csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=separator != "\t")
            rows = {line: cells for line, row in enumerate(reader, 1) if any(cells := [cell.strip() for cell in row])}
            for line in list(rows):
                if key in (header := list(map(_column_name, typed := rows.pop(line)))):
                    table = _table(path, header, rows, key, keep)
                    table.attrs["headings"] = {name: own for name, own in zip(header, typed, strict=True) if name}
                    return table
    except UnusableScanError as error:
        raise InvalidDatasetError(f"{path}: {error}") from None
    except (OSError, csv.Error) as error:
        raise InvalidDatasetError(f"{path}: cannot be read ({error})") from None
    raise InvalidDatasetError(f"{path}: a row must name the columns, one of them {key}. Save the table as UTF-8 text")


def _column_name(typed: str) -> str:
    return re.sub(r"^(participant|session|acq)[ .-]?(id|time)$", r"\1_\2", typed.lower())


def _table(path: Path, header: list[str], rows: dict[int, list[str]], key: str, keep: Container[str]) -> pd.DataFrame:
    named = {index: name for index, name in enumerate(header) if name}
    if repeated := sorted({name for name in named.values() if header.count(name) > 1}):
        raise InvalidDatasetError(f"{path}: more than one column is named {', '.join(repeated)}")
    records = {}
    for line, cells in rows.items():
        if any("\n" in cell and cell.count("sub-") for cell in cells):
            raise InvalidDatasetError(f"{path}, line {line}: an unclosed quotation mark joins several rows")
        if len(cells) <= max(named) or any(cell for index, cell in enumerate(cells) if index not in named):
            raise InvalidDatasetError(
                f"{path}, line {line}: its {len(cells)} cells do not line up with the {len(named)} named columns"
            )
        if cells[header.index(key)].lower() in EMPTY:
            raise InvalidDatasetError(f"{path}, line {line}: the row has no {key}")
        known = [cell if cell in keep or cell.lower() not in EMPTY else None for cell in cells]
        records[line] = [known[index] for index in named]
    return pd.DataFrame(list(records.values()), index=list(records), columns=list(named.values()), dtype=object)


def entity(label: str, key: str) -> str:
    """A label with its `sub-` or `ses-`, however it was typed."""
    return f"{key}-{re.sub(f'^{key}-', '', label, flags=re.IGNORECASE)}"
