"""Users' tables, as spreadsheets save them. Every cell is read as text."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from bids_app.errors import InvalidDatasetError, UnusableScanError, UsageError
from bids_app.io.placeholders import require_content

SEPARATORS = "\t;,|"
EMPTY = {"", "n/a", "na", "n.a.", "nan", "null", "-", ".", "?", "#n/a", "#null!", "#value!", "#div/0!", "#ref!"}
MAX_CODES = 12
NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"


def read_sheet(path: Path, key: str) -> pd.DataFrame:
    """Stripped cells, None where empty, indexed by line number. Column names are in lower case."""
    try:
        require_content(path)
        text = path.read_text(encoding="utf-8-sig")
        for separator in SEPARATORS:
            reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=separator != "\t")
            rows = {line: cells for line, row in enumerate(reader, 1) if any(cells := [cell.strip() for cell in row])}
            header = [name.lower() for name in rows.pop(min(rows))] if rows else []
            if key in header:
                return _table(path, header, rows, key)
    except UnusableScanError as error:
        raise InvalidDatasetError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InvalidDatasetError(f"{path}: the text is not UTF-8. Save it as UTF-8") from None
    except (OSError, csv.Error) as error:
        raise InvalidDatasetError(f"{path}: cannot be read ({error})") from None
    raise InvalidDatasetError(f"{path}: the first row must name the columns, one of them {key}, in UTF-8 text")


def _table(path: Path, header: list[str], rows: dict[int, list[str]], key: str) -> pd.DataFrame:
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
        records[line] = {name: None if cells[index].lower() in EMPTY else cells[index] for index, name in named.items()}
        if records[line][key] is None:
            raise InvalidDatasetError(f"{path}, line {line}: the row has no {key}")
    return pd.DataFrame(list(records.values()), index=list(records), columns=list(named.values()), dtype=object)


def entity(label: str, key: str) -> str:
    """A label with its `sub-` or `ses-`, however it was typed."""
    return f"{key}-{re.sub(f'^{key}-', '', label, flags=re.IGNORECASE)}"


def looks_numeric(column: pd.Series) -> bool:
    """Whether it is meant as numbers: most cells are, or it has many values such as `70 years`."""
    cells = column.dropna().astype(str)
    return bool(cells.str.fullmatch(NUMBER).mean() > 0.5 or cells[cells.str.match(r"\d")].nunique() > MAX_CODES)


def to_numbers(column: pd.Series) -> pd.Series:
    """Decimal points or decimal commas. The index names each row in messages."""
    cells = column.dropna().astype(str).str.replace("\N{MINUS SIGN}", "-")
    if len(wrong := cells[~cells.str.fullmatch(NUMBER)]):
        raise InvalidDatasetError(
            f"column {column.name} must hold numbers or n/a, but has {_listed(wrong)}. "
            "If it holds categories, list its Levels in participants.json"
        )
    commas = cells[cells.str.contains(",")]
    thousands = commas[commas.str.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}")]
    if len(thousands) and (len(thousands) == len(commas) or cells.str.contains(".", regex=False).any()):
        raise InvalidDatasetError(
            f"column {column.name} has {_listed(thousands)}, where the comma may mark decimals or thousands. "
            "Use a decimal point and no thousands separator"
        )
    if len(commas) and len(dotted := cells[cells.str.fullmatch(r"[+-]?[1-9]\d{0,2}\.\d{3}")]):
        raise InvalidDatasetError(
            f"column {column.name} has decimal commas and also {_listed(dotted)}. Use one decimal mark"
        )
    numbers = cells.str.replace(",", ".").astype(float)
    nines = cells.str.fullmatch(r"-9+|999+")
    others = numbers[~nines]
    if len(codes := cells[nines & ((numbers - others.mean()).abs() > 5 * others.std())]):
        raise InvalidDatasetError(f"column {column.name} has {_listed(codes)}. If that means missing, write n/a")
    return numbers.reindex(column.index)


def to_levels(column: pd.Series) -> pd.Series:
    """Cells that differ only in letter case, or as 1 and 1.0 do, are one level, spelt as it is most often."""
    column = column.map(lambda cell: re.sub(r"^(-?\d+)[.,]0+$", r"\1", cell), na_action="ignore")
    spelling: dict[str, str] = {}
    for cell in column.value_counts().index:
        spelling.setdefault(cell.casefold(), cell)
    return column.map(lambda cell: spelling[cell.casefold()], na_action="ignore")


def choose(wanted: str, existing: Iterable[str], what: str) -> str:
    """The existing name that `wanted` means, in any letter case."""
    names = {name.casefold(): name for name in existing}
    if wanted.strip().casefold() not in names:
        raise UsageError(f"there is no {what} {wanted!r}. There are: {', '.join(sorted(names.values())) or 'none'}")
    return names[wanted.strip().casefold()]


def _listed(cells: pd.Series) -> str:
    return ", ".join(f"{cell!r} for {row}" for row, cell in cells.head(10).items()) + (
        " and more" if len(cells) > 10 else ""
    )
