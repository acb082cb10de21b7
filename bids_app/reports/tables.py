"""Tables as the pages show them: text cells under plain headings. `scripts/tables.js` searches and sorts them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

import pandas as pd

from bids_app.reports import names


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    kind: Literal["number", "text", "centile"] = "number"  # a centile's cell is the key to its value
    group: str = ""  # a heading above those of several columns
    links: Sequence[str | None] = ()


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    regions: Sequence[str] = ()  # of each row, by FreeSurfer's name
    marks: Mapping[str, str] = field(default_factory=dict)  # a word of warning, by region
    strong: Sequence[bool] = ()  # the rows to stress

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    @property
    def groups(self) -> list[tuple[str, int]]:
        """Each with its number of columns."""
        return [(group, len(list(own))) for group, own in groupby(column.group for column in self.columns)]


def number(value: Any, decimals: int | None = None, *, signed: bool = False) -> str:
    """Without `decimals`, three significant digits."""
    if pd.isna(value) or math.isinf(value):
        return "n/a"
    if decimals is None:
        decimals = 0 if value == int(value) else min(max(2 - int(f"{value:.2e}".partition("e")[2]), 0), 6)
    return f"{value:{'+' * signed}z,.{decimals}f}".replace("-", "−")


def measured(value: Any, measure: str, *, extra: int = 0, signed: bool = False) -> str:
    """With its measure's decimals, and `extra` more."""
    return number(value, names.MEASURES[measure][2] + extra if measure in names.MEASURES else None, signed=signed)


def percent(change: Any, base: Any) -> str:
    return "n/a" if pd.isna(change) or not base else f"{number(100 * change / base, 1, signed=True)}%"


def p_value(value: Any) -> str:
    """It never rounds to 0.05."""
    if pd.isna(value):
        return "n/a"
    return f"{value:.1e}" if 0 < value < 0.001 else f"{value:.{5 if round(value, 3) == 0.05 else 3}f}"


def numbers(heading: str, values: Iterable[Any], decimals: int | None = None, *, signed: bool = False) -> Column:
    return Column(heading, [number(value, decimals, signed=signed) for value in values])


def texts(heading: str, values: Iterable[Any]) -> Column:
    return Column(heading, ["" if pd.isna(value) else str(value) for value in values], "text")


def region_column(regions: Iterable[str]) -> Column:
    return texts("Region", map(names.region, regions))


def measure_column(measures: Iterable[str]) -> Column:
    return texts("Measure", map(names.measure, measures))


def from_frame(frame: pd.DataFrame, headings: Mapping[str, str]) -> Table:
    """Those of these columns that have values, in this order."""
    columns = [
        _column(heading, frame[name])
        for name, heading in headings.items()
        if name in frame and (frame.empty or frame[name].notna().any())
    ]
    return Table(columns, list(frame["region"]) if "region" in frame and "region" in headings else ())


def _column(heading: str, values: pd.Series) -> Column:
    if values.name == "region":
        return texts(heading, map(names.region, values))
    if values.dtype == bool:
        return texts(heading, values.map({True: "yes", False: "no"}))
    if values.name in ("p", "p_fwe"):
        return Column(heading, list(map(p_value, values)))
    if str(values.name).endswith("_ml"):
        return numbers(heading, values, 2)
    return numbers(heading, values) if pd.api.types.is_numeric_dtype(values) else texts(heading, values)
