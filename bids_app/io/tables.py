"""Writing tables, and reading ours back."""

import re
from pathlib import Path

import pandas as pd

from bids_app.io.atomic import atomic

MISSING = "n/a"
FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.,]+(?:[eE][+-]?\d+)?$)")


def write_table(table: pd.DataFrame, path: Path, missing: str = MISSING) -> None:
    """TSV or CSV, by extension. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = {
        name: table[name].astype("category").map(_inert, na_action="ignore")
        for name in table.select_dtypes(exclude=["number", "bool"])
    }
    with atomic(path) as partial:
        table.assign(**text).rename(columns=_inert).to_csv(
            partial, sep="," if path.suffix == ".csv" else "\t", index=False, na_rep=missing, float_format="%.8g"
        )


def read_own_table(path: Path) -> pd.DataFrame:
    """A table that `write_table` wrote."""
    return pd.read_csv(path, sep="\t", na_values=[MISSING], keep_default_na=False)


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
