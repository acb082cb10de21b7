"""The ratings that the group report saves."""

from pathlib import Path

from bids_app.errors import InvalidDatasetError
from bids_app.io.sheets import read_sheet

RATINGS = ("pass", "doubt", "fail")


def read_ratings(path: Path, *, required: bool) -> dict[str, str]:
    if not (required or path.exists()):
        return {}
    sheet = read_sheet(path, "scan")
    if "rating" not in sheet:
        raise InvalidDatasetError(f"{path}: there is no rating column")
    ratings: dict[str, str] = {}
    for line, scan, rating in sheet[["scan", "rating"]].dropna().itertuples():
        if rating.lower() not in RATINGS:
            raise InvalidDatasetError(f"{path}, line {line}: the rating {rating!r} is none of {', '.join(RATINGS)}")
        if ratings.setdefault(scan, rating.lower()) != rating.lower():
            raise InvalidDatasetError(f"{path}, line {line}: {scan} already has another rating")
    return ratings
