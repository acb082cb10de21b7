"""Writing tables, and reading ours back."""

import re
from pathlib import Path
from typing import TextIO

import pandas as pd

from bids_app.io.atomic import atomic

MISSING = "n/a"
FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,]+(?:[eE][+-]?\d+)?$)")


def write_table(table: pd.DataFrame, path: Path, missing: str = MISSING) -> None:
    """TSV or CSV, by extension."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        print_table(table, file, missing, "," if path.suffix == ".csv" else "\t")


def print_table(table: pd.DataFrame, file: TextIO, missing: str = MISSING, separator: str = "\t") -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = {
        name: table[name].astype("category").map(_inert, na_action="ignore")
        for name in table.select_dtypes(exclude=["number", "bool"])
    }
    inert = table.assign(**text).rename(columns=_inert)
    inert.to_csv(file, sep=separator, index=False, na_rep=missing, float_format="%.8g")


def read_own_table(path: Path, text: tuple[str, ...] = ()) -> pd.DataFrame:
    """A table that `write_table` wrote. The `text` columns stay text even if they look like numbers."""
    return pd.read_csv(path, sep="\t", na_values=[MISSING], keep_default_na=False, dtype=dict.fromkeys(text, str))


def read_numbers(path: Path, columns: tuple[str, ...] = ("value",)) -> dict[tuple[str, str], list[float]]:
    """Columns of one of our long tables by region and measure; quicker than pandas for thousands of small files."""
    header, *rows = (line.split("\t") for line in path.read_text(encoding="utf-8-sig").splitlines() if line)
    region, measure, *wanted = (header.index(name) for name in ("region", "measure", *columns))
    return {
        (row[region], row[measure]): [float("nan" if row[i] in (MISSING, "") else row[i]) for i in wanted]
        for row in rows
    }


def _inert(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell
