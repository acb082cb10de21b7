"""The scans that the group page offers for rating, worst first."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import pandas as pd

from bids_app.group.analysis import Analysis
from bids_app.group.lesions import LesionStudy, flair_name
from bids_app.group.study import Study
from bids_app.group.summary import Summary
from bids_app.group.timeline import VISIT
from bids_app.io.cells import to_levels
from bids_app.io.ratings import DEFAULT_NAME, RatingSheet
from bids_app.io.results import read_results
from bids_app.io.tables import FORMULA
from bids_app.reports import advice, names
from bids_app.reports.links import address
from bids_app.reports.methods import paragraph
from bids_app.reports.page import data_uri
from bids_app.reports.tables import number
from bids_app.reports.viewer import LESIONS
from bids_app.schema import outputs
from bids_app.schema.lesions import KINDS
from bids_app.settings import Lesion

Row = dict[str, Any]

EMBEDDED_BYTES = 75_000_000  # of pictures: those of about 2,500 scans. The rest are linked
SIGNS = {"score": -1, "cnr": -1, "template_overlap": -1, "asymmetry": 0}  # the bad side; thin cortex is no sign
ODD = 2  # robust SDs
GROUP_COLUMNS = ("group", "dx", "diagnosis")  # where no analysis names one


def oddness(study: Study) -> pd.DataFrame:
    """Each scan's largest robust z score among the signs of a bad scan and, if it is odd, that sign in words."""
    signs = study.quality.reindex(columns=list(SIGNS))
    medians = signs.median()
    spread = 1.4826 * (signs - medians).abs().median()
    z = (signs - medians) / spread.where(spread > 0)
    worse = pd.DataFrame({name: side * z[name] if side else z[name].abs() for name, side in SIGNS.items()})
    largest, words = worse.max(axis=1), {}
    for scan, name in worse[largest >= ODD].idxmax(axis=1).items():
        words[scan] = (
            f"{names.quality(name)} is {number(signs.loc[scan, name])}: {largest[scan]:.1f} SD "
            f"{'above' if z.loc[scan, name] > 0 else 'below'} the study's median of {number(medians[name])}."
        )
    return pd.DataFrame({"oddness": largest, "odd": pd.Series(words, dtype=object)}, signs.index)


def scan_list(
    summary: Summary | None, analyses: Sequence[Analysis], lesions: Sequence[LesionStudy], output_dir: Path
) -> list[Row]:
    described = _described(summary, analyses) if summary else []
    rows = [row for row in described if not row["scan"].endswith("_FLAIR")] + _flairs(lesions, described)
    rows = [{name: cell for name, cell in row.items() if pd.notna(cell)} for row in rows]
    rows.sort(key=lambda row: ([*names.STATES].index(row["state"]), -row.get("oddness", -math.inf)))
    for row in rows:
        subject, session, kind = (row.pop(name, None) for name in (*VISIT, "lesion"))
        prefix = Path(subject, session or "", "anat", row["scan"].removesuffix("_FLAIR"))
        if "reason" in row:
            row["reason"] = advice.sentence(row["reason"])
        row["report"] = address(output_dir, subject, prefix.name, kind)
        row["pictures"] = [quote(own.as_posix()) for own in _pictures(output_dir, prefix, kind, row["state"])]
    return rows


def _described(summary: Summary, analyses: Sequence[Analysis]) -> list[Row]:
    study, designs = summary.study, [summary.design, *(analysis.design for analysis in analyses)]
    groups = [own.groups for own in designs]
    groups += [to_levels(study.cells[own]) for own in GROUP_COLUMNS if own in study.cells]
    table = study.scans[[*VISIT, "state", "reason"]].join(oddness(study))
    table = table.assign(site=summary.design.site, group=next((own for own in groups if own is not None), None))
    table = table.assign(score=study.quality.get("score"), thickness=study.mean_thickness, kind="T1w")
    return table.round(2).reset_index().to_dict("records")


def _flairs(lesions: Sequence[LesionStudy], described: list[Row]) -> list[Row]:
    """A scan with both kinds is rated by its white-matter lesions, which are in the models."""
    rows, visits = dict[str, Row](), {_visit(row): row for row in described}
    for study in sorted(lesions, key=lambda own: own.kind == "wmh"):
        for row in study.tables["lesions"].to_dict("records"):
            if (name := flair_name(row["scan"])) in rows and row["state"] == "missing":
                continue
            found = [rows.get(name, {}).get("finding")]
            if pd.notna(ml := row.get("volume_ml")):
                found.append(f"{LESIONS[study.kind][0]}: {f'{ml:.1f} mL' if ml else 'none found'}.")
            rows[name] = {key: row.get(key) for key in (*VISIT, "state", "reason")}
            rows[name] |= {key: visits.get(_visit(row), {}).get(key) for key in ("site", "group")}
            rows[name] |= {"scan": name, "kind": "FLAIR", "lesion": study.kind, "finding": paragraph(*found) or None}
    return list(rows.values())


def _visit(row: Row) -> tuple[str, ...]:
    return tuple(row[name] for name in VISIT if pd.notna(row[name]))


def embedded_pictures(rows: Sequence[Row], output_dir: Path) -> Iterator[list[str]]:
    """Each row's pictures in turn, which are only their addresses once the page is full."""
    room = EMBEDDED_BYTES
    for row in rows:
        contents = [(output_dir / unquote(name)).read_bytes() for name in row["pictures"]] if room > 0 else []
        room -= sum(map(len, contents))
        yield list(map(data_uri, contents)) or row["pictures"]


def filed_ratings(sheet: RatingSheet, used: dict[str, str], named: Path | None) -> dict[str, Any]:
    """What the page needs to show the ratings that the statistics `used`, and to save their file whole."""
    notes = {name: note for name, rows in sheet.rows.items() if (note := rows[0].get("note"))}
    return {
        "ratings": sheet.ratings | used,
        "elsewhere": {name: own for name, own in used.items() if sheet.ratings.get(name) != own},
        "notes": {
            name: note[1:] if note[0] == "'" and FORMULA.match(note[1:]) else note for name, note in notes.items()
        },
        "modified": 1000 * sheet.modified,
        "name": named.name if named and named.suffix == ".tsv" else DEFAULT_NAME,
        "columns": list(
            (sheet.columns | {own: sheet.columns.get(own, own) for own in ("scan", "rating", "note")}).items()
        ),
        "rows": list(sheet.rows.items()),
        "formula": FORMULA.pattern,
    }


def _pictures(output_dir: Path, prefix: Path, kind: Lesion | None, state: str) -> list[Path]:
    """The slices, and the regions whose borders go over them. A failed scan may have slices with its mask.

    Results from before 0.4.0 have their outlines in one picture.
    """
    record, suffix, tag = (KINDS[kind].record, "FLAIR", KINDS[kind].tag) if kind else ("T1w", "T1w", "")
    if state == "failed" and (results := read_results(output_dir, prefix, record)) and results.figures(".layers"):
        choices = [["mask"]]
    else:
        choices = [["thumbnail", "borders"], ["lesion" if kind else "outlines"]] * (state in ("done", "flagged"))
    found = ([outputs.output_path(prefix, outputs.figure(tag + name, suffix)) for name in own] for own in choices)
    return next((paths for paths in found if all((output_dir / path).exists() for path in paths)), [])
