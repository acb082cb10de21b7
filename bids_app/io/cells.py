"""The columns of users' tables as numbers, levels or dates. A column's index names each row in messages."""

import re
import unicodedata
from collections.abc import Iterable

import pandas as pd

from bids_app.errors import InvalidDatasetError, UsageError

MAX_CODES = 12
MAX_AGE = 122
NUMBER = r"[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?"
CAPPED_AGE = r"\d+ ?\+"  # BIDS has hidden the oldest ages as 89+
MISSING_CODE = r"-[14]|-?(?:7{2,}|8{2,}|9{2,}[78]?)|-[789]"
YEAR_LAST = r"^(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})\b(.*)"
SEXES = {"m": "M", "male": "M", "f": "F", "female": "F", "o": "O", "other": "O"}
SEX_COLUMNS = ("sex", "gender")


def is_age(name: object) -> bool:
    return "age" in re.split(r"[^a-z]+", str(name))


def looks_numeric(column: pd.Series) -> bool:
    """Whether it is meant as numbers: most cells are, or it has many values such as `70 years`."""
    cells = column.dropna().astype(str)
    return bool(cells.str.fullmatch(NUMBER).mean() > 0.5 or cells[cells.str.match(r"\d")].nunique() > MAX_CODES)


def capped_ages(column: pd.Series) -> pd.Series:
    cells = column.dropna().astype(str)
    return cells[cells.str.fullmatch(CAPPED_AGE) & is_age(column.name)]


def to_numbers(column: pd.Series) -> pd.Series:
    """Decimal points or decimal commas."""
    cells = column.dropna().astype(str).str.replace("\N{MINUS SIGN}", "-")
    cells.update(capped_ages(column).str.rstrip(" +"))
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
    if len(codes := cells[_missing_codes(numbers)]):
        raise InvalidDatasetError(f"column {column.name} has {_listed(codes)}. If that means missing, write n/a")
    return numbers.reindex(column.index)


def _missing_codes(numbers: pd.Series) -> pd.Series:
    """Numbers such as 999 and -9 that are unlike the rest of their column, and impossible ages."""
    age = is_age(numbers.name)
    suspect = numbers.map("{:.12g}".format).astype(str).str.fullmatch(MISSING_CODE)
    suspect |= age and (numbers > MAX_AGE) & (numbers > 1.5 * numbers.median())  # some ages are in months
    others = numbers[~suspect]
    far = ((numbers - others.mean()).abs() > 5 * others.std()) & ~numbers.between(0, min(2 * others.max(), 99))
    negative = (numbers < (0 if age else -6)) & (others >= 0).all()
    return (suspect & (far | negative)) | (numbers.name == "age") & (numbers < 0)


def to_levels(column: pd.Series) -> pd.Series:
    """Cells that differ only as AD, ad and AD. do, or as 1 and 1.0, are one level, spelt as it is most often."""
    column = column.map(lambda cell: re.sub(r"^(-?\d+)[.,]0+$", r"\1", str(cell)), na_action="ignore")
    spelling: dict[str, str] = {}
    for cell in column.value_counts().index:
        spelling.setdefault(_folded(cell), cell)
    return column.map(lambda cell: spelling[_folded(cell)], na_action="ignore").astype(object)


def to_dates(column: pd.Series) -> pd.Series:
    """Whether the day or the month comes first is settled by the whole column."""
    cells = column.dropna().astype(str)
    year_last = cells.str.match(YEAR_LAST)
    whole = year_last | (cells.str.contains(r"\d{4}") & cells.str.contains(r"\D|\d{8}") & (cells.str.len() > 7))
    readings = [_dates(cells.where(whole), day_first) for day_first in (True, False)]
    if cells[year_last].str.match(r"\d+\.").all():  # dates with full stops begin with the day
        del readings[1]
    best = max(readings, key=pd.Series.count)
    if len(wrong := cells[best.isna()]):
        raise InvalidDatasetError(f"column {column.name} has {_listed(wrong)}. Write every date as 2021-02-04")
    if readings[-1].notna().all() and len(doubtful := cells[readings[-1] != best]):
        raise InvalidDatasetError(
            f"column {column.name} has {_listed(doubtful)}, where the day or the month may come first. "
            "Write every date as 2021-02-04"
        )
    return best.reindex(column.index)


def _dates(cells: pd.Series, day_first: bool) -> pd.Series:
    def year_first(found: re.Match[str]) -> str:
        first, _, second, year, time = found.groups()
        century = "" if len(year) == 4 else "20" if year < "69" else "19"  # as in POSIX
        day, month = (first, second) if day_first else (second, first)
        return f"{century}{year}-{month:0>2}-{day:0>2}{time}" if int(month) <= 12 else ""

    return pd.to_datetime(cells.str.replace(YEAR_LAST, year_first, regex=True), "coerce", format="mixed", utc=True)


def choose(wanted: str, existing: Iterable[str], what: str) -> str:
    """The existing name that `wanted` means, in any letter case."""
    names = {_folded(name): name for name in existing}
    if _folded(wanted) not in names:
        raise UsageError(f"there is no {what} {wanted!r}. There are: {', '.join(sorted(names.values())) or 'none'}")
    return names[_folded(wanted)]


def choose_level(wanted: str, column: pd.Series) -> str:
    """Of a column from `to_levels`. A sex may be given in any of BIDS's spellings."""
    levels, [wanted] = column.dropna().unique(), to_levels(pd.Series([wanted]))
    if column.name in SEX_COLUMNS and (sex := SEXES.get(wanted.casefold())):
        wanted = next((level for level in levels if SEXES.get(level.casefold()) == sex), wanted)
    return choose(wanted, levels, f"{column.name} level")


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).strip().casefold().removesuffix(".")


def _listed(cells: pd.Series) -> str:
    return ", ".join(f"{cell!r} for {row}" for row, cell in cells.head(10).items()) + (
        " and more" if len(cells) > 10 else ""
    )
