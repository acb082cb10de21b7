"""Writing tables, and reading ours back."""

import csv
import math
import re
from pathlib import Path
from typing import TextIO

import pandas as pd

from bids_app.io.atomic import atomic

MISSING = "n/a"
CELLS_AT_ONCE = 1_000_000
FORMULA = re.compile(r"[=@\t\r]|[+-](?!$|[\d.,]+(?:[eE][+-]?\d+)?$)")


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
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")  # to_csv formats floats slowly
    writer.writerow(inert.columns)
    rows = CELLS_AT_ONCE // (len(inert.columns) + 1) + 1
    for start in range(0, len(inert), rows):
        part = inert.iloc[start : start + rows]
        writer.writerows(zip(*(_cells(column, missing) for _, column in part.items()), strict=True))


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


def _cells(column: pd.Series, missing: str) -> list[object]:
    if column.dtype == float or column.dtype == "float32":
        return [missing if math.isnan(value) else f"{value:.8g}" for value in column.tolist()]
    return list(column.to_numpy(object, copy=True, na_value=missing))


def _inert(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell
