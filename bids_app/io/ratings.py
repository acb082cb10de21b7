"""The ratings that the group report saves, with whatever users have added to them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bids_app.errors import InvalidDatasetError
from bids_app.io.sheets import EMPTY, entity, read_sheet

RATINGS, UNRATED = ("pass", "doubt", "fail"), "unrated"
DEFAULT_NAME = "ratings.tsv"
NUMBERED = r"( ?\(\d+\)|[- ]\d\d?)?"  # what browsers add to the name of a second download
ALIKE = re.compile(r"(?![.~]).*rating.*\.([ct]sv|txt|xlsx?|ods)", re.IGNORECASE)  # but no spreadsheet's lock file

Row = dict[str, str]  # by the columns' names in lower case


@dataclass(frozen=True)
class RatingSheet:
    paths: Sequence[Path] = ()
    modified: float = 0  # when the newest was, in seconds since 1970
    columns: dict[str, str] = field(default_factory=dict)  # each as it was typed
    rows: dict[str, list[Row]] = field(default_factory=dict)  # by the scan, session or person that they name
    ratings: dict[str, str] = field(default_factory=dict)  # by scan, also of scans outside this run


class _Everything:
    def __contains__(self, cell: object) -> bool:
        return True


def find_ratings(folder: Path, named: Path | None) -> tuple[list[Path], list[str]]:
    """The named file, or else the folder's with a browser's numbered copies; and warnings about files like them."""
    usual = named or folder / DEFAULT_NAME
    numbered = re.compile(re.escape(usual.stem) + NUMBERED + re.escape(usual.suffix), re.IGNORECASE)
    beside = sorted(path for path in usual.parent.glob("*") if not path.is_dir())
    copies = [path for path in beside if numbered.fullmatch(path.name)]
    paths, alike = ([named], copies) if named else (copies, [own for own in beside if ALIKE.fullmatch(own.name)])
    warnings = [f"{path} is not read. If it has ratings, give it as --ratings." for path in alike if path not in paths]
    if paths and paths != [usual]:
        warnings.append(f"The ratings are those of {' and '.join(path.name for path in paths)}.")
    return paths, warnings


def read_ratings(path: Path, scans: Collection[str]) -> dict[str, str]:
    return read_rating_sheets([path], scans).ratings


def read_rating_sheets(paths: Sequence[Path], scans: Collection[str]) -> RatingSheet:
    """A row may name a scan, its file, or a person or session for all their scans that have no rating of their own.

    Several files are read as one, unless they contradict each other.
    """
    spelling, sheets = {name.casefold(): name for name in scans}, {}
    for path in paths:
        sheets[path] = read_sheet(path, "scan", _Everything())
        if "rating" not in sheets[path]:
            raise InvalidDatasetError(f"{path}: there is no rating column")
    times = {path: path.stat().st_mtime for path in paths}
    columns, rows, rated = dict[str, str](), dict[str, list[Row]](), dict[str, tuple[str, Path]]()
    for path in sorted(paths, key=times.__getitem__):
        columns |= sheets[path].attrs["headings"]
        own: dict[str, list[Row]] = {}
        for line, row in sheets[path].to_dict("index").items():
            name, rating = _scan_name(row["scan"], spelling), row["rating"].lower()
            filled = {column: cell for column, cell in row.items() if cell}
            own.setdefault(name, []).append(rows.get(name, [{}])[0] | filled)
            if rating in EMPTY:
                continue
            if rating not in (*RATINGS, UNRATED):
                known = ", ".join(RATINGS)
                raise InvalidDatasetError(f"{path}, line {line}: the rating {row['rating']!r} is none of {known}")
            if (earlier := rated.setdefault(name, (rating, path)))[0] != rating:
                where = f" in {earlier[1].name}. Keep only the file that is right" * (earlier[1] != path)
                raise InvalidDatasetError(f"{path}, line {line}: {name} already has another rating{where}")
        rows |= own
    ratings = _by_scan({name: rating for name, (rating, _) in rated.items()}, spelling)
    return RatingSheet(paths, max(times.values(), default=0), columns, rows, ratings)


def _scan_name(typed: str, spelling: dict[str, str]) -> str:
    name = entity(re.sub(r"^.*/|(_T1w|_UNIT1)?(\.nii(\.gz)?)?$", "", typed, flags=re.IGNORECASE), "sub")
    return spelling.get(name.casefold(), name)


def _by_scan(ratings: dict[str, str], spelling: dict[str, str]) -> dict[str, str]:
    for name in sorted(ratings.keys() - spelling.values(), key=len, reverse=True):
        start = f"{name.casefold()}_"
        if within := [scan for key, scan in spelling.items() if key.startswith(start)]:
            ratings = dict.fromkeys(within, ratings.pop(name)) | ratings
    return {name: rating for name, rating in ratings.items() if rating != UNRATED}
