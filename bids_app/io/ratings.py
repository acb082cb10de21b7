"""The ratings that the group report saves."""

import re
from collections.abc import Collection
from pathlib import Path

from bids_app.errors import InvalidDatasetError
from bids_app.io.sheets import entity, read_sheet

RATINGS = ("pass", "doubt", "fail")


def read_ratings(path: Path, scans: Collection[str]) -> dict[str, str]:
    """By scan. A row may name a scan, its file, or a person or session for all their scans that have no row."""
    sheet = read_sheet(path, "scan")
    if "rating" not in sheet:
        raise InvalidDatasetError(f"{path}: there is no rating column")
    spelling = {name.casefold(): name for name in scans}
    ratings: dict[str, str] = {}
    for line, typed, rating in sheet[["scan", "rating"]].dropna().itertuples():
        name = entity(re.sub(r"^.*/|_(T1w|UNIT1)(\.nii(\.gz)?)?$", "", typed, flags=re.IGNORECASE), "sub")
        name = spelling.get(name.casefold(), name)
        if rating.lower() not in RATINGS:
            raise InvalidDatasetError(f"{path}, line {line}: the rating {rating!r} is none of {', '.join(RATINGS)}")
        if ratings.setdefault(name, rating.lower()) != rating.lower():
            raise InvalidDatasetError(f"{path}, line {line}: {name} already has another rating")
    for name in sorted(ratings.keys() - spelling.values(), key=len, reverse=True):
        start = f"{name.casefold()}_"
        if within := [scan for key, scan in spelling.items() if key.startswith(start)]:
            ratings = dict.fromkeys(within, ratings.pop(name)) | ratings
    return ratings
